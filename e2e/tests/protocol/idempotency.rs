//! `idempotency_key`.

use futures::future::join_all;
use sandglass_e2e::{Cluster, Outcome, ensure, json, unique, until};

use crate::support::{Balancer, OwnGateway, Sleeper};

#[tokio::test]
async fn repeats_on_any_replica_share_one_run() {
    let (cluster, key) = (Cluster::connect().await, unique("key"));
    let balancer = Balancer::start(&cluster, false).await;
    let code = format!("echo $SECRET $SRANDOM | tee f # {key}");
    let mut arguments = json!({"language": "bash", "code": code, "idempotency_key": key, "environment": {"SECRET": "s"}});
    let mut runs = join_all((0..4).map(|_| balancer.mcp.execute(arguments.clone()))).await;
    runs.push(balancer.mcp.execute(arguments.clone()).await.ok());
    assert!(runs[0].stdout().starts_with("s "), "{:?}", runs[0]);
    assert!(runs.iter().all(|run| run.raw == runs[0].raw), "{runs:#?}");

    arguments["stdin"] = "other".into();
    balancer
        .mcp
        .execute(arguments)
        .await
        .ended(Outcome::Rejected)
        .says("other arguments");
    let made = cluster.executions().containing(&key).await;
    assert_eq!(
        made.iter()
            .map(|execution| execution.spec.keep_seconds)
            .collect::<Vec<_>>(),
        [Some(600)]
    );
}

#[tokio::test]
async fn calls_that_race_with_other_environments_never_get_each_others() {
    let (mcp, key) = (Cluster::connect().await.mcp(), unique("key"));
    let runs = join_all((0..6).map(|value| {
        let environment = json!({"VALUE": value.to_string()});
        mcp.execute(json!({"language": "bash", "code": format!("echo {value} $VALUE"), "idempotency_key": key, "environment": environment}))
    }));
    let (refused, ran): (Vec<_>, Vec<_>) = runs
        .await
        .into_iter()
        .enumerate()
        .partition(|(_, run)| run.is_error());
    let [(value, run)] = ran.try_into().unwrap();
    run.printed(&format!("{value} {value}\n"));
    refused
        .into_iter()
        .for_each(|(_, run)| drop(run.says("other arguments")));
}

#[tokio::test]
async fn a_keyed_run_outlives_its_connection() {
    let (cluster, sleeper) = (Cluster::connect().await, Sleeper::new());
    let gateway = OwnGateway::start(json!({})).await;
    let waiting = async |calls: u32| {
        until(&format!("{calls} calls wait"), async || {
            let metrics = gateway.metrics().await;
            ensure(
                metrics.contains(&format!("sandglass_gateway_runs_waiting {calls}")),
                metrics,
            )
        })
        .await;
    };
    let mut arguments = sleeper.arguments();
    arguments["idempotency_key"] = sleeper.mark.as_str().into();
    let name = tokio::select! {
        early = gateway.mcp.execute(arguments.clone()) => panic!("{early:?}"),
        name = sleeper.running(&cluster) => name,
    };
    until("the first call is over", async || {
        let metrics = gateway.metrics().await;
        ensure(
            metrics.contains(r#"tool_calls_total{tool="execute_code""#),
            metrics,
        )
    })
    .await;
    assert!(
        !cluster
            .executions()
            .api
            .get(&name)
            .await
            .unwrap()
            .spec
            .cancel
    );

    let (repeat, ()) = tokio::join!(gateway.mcp.execute(arguments), async {
        waiting(1).await;
        cluster.executions().cancel(&name).await;
    });
    repeat.ended(Outcome::Cancelled).has("execution", name);
}

#[tokio::test]
async fn unavailable_does_not_use_the_key_up() {
    let cluster = Cluster::connect().await;
    let broken = cluster.scratch_runner("bash", |spec| {
        (spec.image, spec.image_pull_policy) =
            ("localhost/absent:none".into(), Some("Never".into()));
    });
    let (broken, key) = (broken.await, unique("key"));
    let mcp = cluster.mcp();
    let call = |language: &str| {
        mcp.execute(json!({"language": language, "code": "echo ran", "idempotency_key": key}))
    };
    let refused = call(&broken.name).await.ended(Outcome::Unavailable);
    let ran = call("bash").await.printed("ran\n");
    call("bash").await.has("execution", ran.execution());

    let first = cluster.executions().api.get(refused.execution()).await;
    let annotations = first.unwrap().metadata.annotations.unwrap();
    assert!(annotations.contains_key(sandglass_crds::names::RETRIED_ANNOTATION));
}
