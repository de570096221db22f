//! Limits on each caller, which hold for the gateway and for kubectl alike.
//! The allowances are in `e2e/cluster/values.yaml`.

use futures::future::join_all;
use kube::ResourceExt;
use sandglass_crds::names;
use sandglass_e2e::{Cluster, Outcome, json, until};

#[tokio::test]
async fn an_allowance_narrows_languages_memory_and_time() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.named_namespace("test-narrow").await;
    let (mcp, executions) = (
        cluster.scratch_caller(&namespace).await,
        cluster.executions_in(&namespace.name),
    );

    mcp.python("1").await.refused("may not use python");
    mcp.execute(json!({"language": "bash", "code": "true", "memory_mb": 512}))
        .await
        .refused("256");
    mcp.execute(json!({"language": "bash", "code": "true", "timeout_seconds": 6}))
        .await
        .refused("1 to 5");
    for spec in [
        json!({"language": "py", "code": "1"}),
        json!({"language": "bash", "code": "true", "memoryMb": 512}),
        json!({"language": "bash", "code": "true", "timeoutSeconds": 6}),
    ] {
        assert_eq!(executions.run(spec).await.outcome, Some(Outcome::Rejected));
    }

    let run = mcp.bash("echo allowed").await.printed("allowed\n");
    let caller = executions
        .api
        .get(run.execution())
        .await
        .unwrap()
        .spec
        .caller
        .unwrap();
    assert!(
        caller.starts_with("system:serviceaccount:test-narrow:"),
        "{caller}"
    );
}

#[tokio::test]
async fn the_rate_holds_over_all_replicas_and_says_when_to_retry() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.named_namespace("test-rate").await;
    let mcp = cluster.scratch_caller(&namespace).await;

    // Each call has a connection of its own, so they spread over both gateways.
    let runs = join_all((0..8).map(|_| mcp.bash("true"))).await;
    let refused: Vec<_> = runs.into_iter().filter(|run| run.is_error()).collect();
    assert_eq!(refused.len(), 6);
    for run in refused {
        run.ended(Outcome::Unavailable)
            .says("runsPerMinute")
            .says("etry");
    }
}

#[tokio::test]
async fn runs_past_the_concurrency_wait_and_those_past_the_queue_are_refused() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.named_namespace("test-serial").await;
    let executions = cluster.executions_in(&namespace.name);
    let spec = json!({"language": "bash", "code": "echo up; sleep 120", "timeoutSeconds": 120, "streamOutput": true});
    let holder = executions.start(spec).await;
    executions.prints(&holder, "up").await;

    let quick = json!({"language": "bash", "code": "true", "startTimeoutSeconds": 120});
    let waiting = [
        executions.start(quick.clone()).await,
        executions.start(quick.clone()).await,
    ];
    let refused = executions.run(quick).await;
    assert_eq!(refused.outcome, Some(Outcome::Unavailable), "{refused:#?}");
    assert!(refused.retry_after_seconds.is_some(), "{refused:#?}");

    // A later run of someone else's overtakes them, so it is not a lack of Pods that they wait for.
    cluster.mcp().bash("true").await.ok();
    for name in &waiting {
        assert_eq!(
            executions
                .api
                .get(name)
                .await
                .unwrap()
                .status
                .and_then(|status| status.pod),
            None
        );
    }
    executions.cancel(&holder).await;
    for name in &waiting {
        assert_eq!(executions.finished(name).await.outcome, Some(Outcome::Ok));
    }
}

#[tokio::test]
async fn a_caller_with_little_memory_gets_warm_pods_and_its_runs_and_sessions_share_a_total() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.named_namespace("test-memory").await;
    let executions = cluster.executions_in(&namespace.name);
    let session = |id: &str, action: &str| {
        executions.run(
            json!({"language": "bash", "code": "true", "session": action, "workspace": {"id": id}}),
        )
    };
    let quick =
        |seconds: u32| json!({"language": "bash", "code": "true", "startTimeoutSeconds": seconds});

    // No other caller has Pods of this size, and two of them are this one's total.
    let warm = until("there is a Pod of the caller's size", async || {
        let mut pods = cluster.sandboxes_of("bash").await;
        pods.retain(|pod| {
            pod.labels()[names::MEMORY_LABEL] == "200" && pod.metadata.deletion_timestamp.is_none()
        });
        if pods.is_empty() {
            Err("none".into())
        } else {
            Ok(pods)
        }
    })
    .await;
    let first = session("first", "Keep").await;
    let pod = warm
        .iter()
        .find(|pod| Some(pod.name_any()) == first.pod)
        .expect("a Pod from before the call");
    assert_eq!(
        json!(pod.spec)["containers"][0]["resources"]["limits"]["memory"],
        "200Mi"
    );

    let spec = json!({"language": "bash", "code": "echo up; sleep 120", "timeoutSeconds": 120, "streamOutput": true});
    let holder = executions.start(spec).await;
    executions.prints(&holder, "up").await;
    let patient = executions.start(quick(120)).await;
    let late = executions.run(quick(1)).await;
    assert_eq!(
        (late.outcome, late.retry_after_seconds.is_some()),
        (Some(Outcome::Unavailable), true)
    );
    assert!(
        late.message
            .as_ref()
            .unwrap()
            .contains("400 MiB (`totalMemoryMb`)"),
        "{late:#?}"
    );
    // A call in a session needs no further memory, and another caller has its own.
    assert_eq!(session("first", "Keep").await.outcome, Some(Outcome::Ok));
    cluster.mcp().bash("true").await.ok();
    assert_eq!(
        executions
            .api
            .get(&patient)
            .await
            .unwrap()
            .status
            .and_then(|status| status.pod),
        None
    );
    executions.cancel(&holder).await;
    assert_eq!(
        executions.finished(&patient).await.outcome,
        Some(Outcome::Ok)
    );

    // Idle sessions give nothing back, so this is refused long before its ten minutes are over.
    assert_eq!(session("second", "Keep").await.outcome, Some(Outcome::Ok));
    let refused = executions.run(quick(600)).await;
    assert_eq!(
        (refused.outcome, refused.retry_after_seconds),
        (Some(Outcome::Unavailable), None)
    );
    assert!(
        refused
            .message
            .as_ref()
            .unwrap()
            .contains("its sessions hold 400"),
        "{refused:#?}"
    );
    assert_eq!(session("second", "Reset").await.outcome, Some(Outcome::Ok));
    session("second", "End").await;
    assert_eq!(executions.run(quick(120)).await.outcome, Some(Outcome::Ok));
    session("first", "End").await;
}

#[tokio::test]
async fn one_callers_flood_does_not_starve_another() {
    let cluster = Cluster::connect().await;
    let (runner, namespace) = tokio::join!(
        cluster.scratch_runner("bash", |_| ()),
        cluster.scratch_namespace()
    );
    let (flooder, spec) = (
        cluster.executions_in(&namespace.name),
        json!({"language": runner.name, "code": "true"}),
    );
    let flood = join_all((0..30).map(|_| flooder.start(spec.clone()))).await;

    // In order of arrival, this would be served last.
    assert_eq!(
        cluster.executions().run(spec).await.outcome,
        Some(Outcome::Ok)
    );
    join_all(flood.iter().map(|name| flooder.cancel(name))).await;
    let ends = join_all(flood.iter().map(|name| flooder.finished(name))).await;
    let overtaken = ends.iter().filter(|status| status.pod.is_none()).count();
    assert!(
        overtaken >= 10,
        "only {overtaken} of the flood were still waiting"
    );
}
