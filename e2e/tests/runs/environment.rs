//! `environment` reaches the program, and nothing else.

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use sandglass_crds::names;
use sandglass_e2e::{Cluster, Component, Outcome, SANDBOX_NAMESPACE, Value};
use sandglass_e2e::{ensure, json, kubectl, unique, until};

#[tokio::test]
async fn a_value_reaches_the_program_and_shows_nowhere_else() {
    let cluster = Cluster::connect().await;
    let (mcp, executions, mark, value) = (
        cluster.mcp(),
        cluster.executions(),
        unique("mark"),
        unique("secret"),
    );
    let code = format!("printenv API_KEY | tr a-z A-Z; sleep 3 # {mark}");
    let call =
        mcp.execute(json!({"language": "bash", "code": code, "environment": {"API_KEY": value}}));
    let pod_while_running = async {
        let name = executions.find(&mark).await.name_any();
        let pod = executions
            .reaches(&name, "has a Pod", |status| status.pod.is_some())
            .await
            .pod
            .unwrap();
        json!(cluster.sandboxes().get(&pod).await.unwrap()).to_string()
    };
    let (run, pod) = tokio::join!(call, pod_while_running);
    let run = run.printed(&format!("{}\n", value.to_uppercase()));

    let secrets: Api<Secret> = Api::namespaced(cluster.client.clone(), SANDBOX_NAMESPACE);
    let execution = executions.api.get(run.execution()).await.unwrap();
    let secret = names::environment_secret(&execution).unwrap();
    until("the run's Secret is gone", async || {
        ensure(secrets.get_opt(&secret).await.unwrap().is_none(), &secret)
    })
    .await;
    for (place, text) in [
        ("Pod", pod),
        ("Execution", json!(execution).to_string()),
        (
            "events",
            kubectl(&[
                "get",
                "events",
                "--all-namespaces",
                "--output=custom-columns=:message",
            ])
            .ok()
            .await,
        ),
        ("gateway's log", cluster.logs_of(Component::Gateway).await),
        ("operator's log", cluster.logs_of(Component::Operator).await),
    ] {
        assert!(!text.contains(&value), "the value is in the {place}");
    }
}

#[tokio::test]
async fn each_run_leaves_one_audit_line_without_its_code_or_output() {
    let (cluster, mark) = (Cluster::connect().await, unique("mark"));
    let code = format!("echo {mark}; exit 3");
    let run = cluster.mcp().bash(&code).await.ended(Outcome::Error);

    let hash = names::sha256_hex(code.as_bytes());
    let log = until("the audit line is written", async || {
        let log = cluster.logs_of(Component::Operator).await;
        ensure(log.contains(&hash), "no line has the code's hash").map(|()| log)
    })
    .await;
    let [line] = log
        .lines()
        .filter(|line| line.contains(&hash))
        .collect::<Vec<_>>()[..]
    else {
        panic!("more than one line has the code's hash");
    };
    serde_json::from_str::<Value>(line).unwrap();
    for word in [run.execution(), "default", "bash", "Error"] {
        assert!(
            line.contains(&format!("\"{word}\"")),
            "{word} is not in {line}"
        );
    }
    assert!(!log.contains(&mark) && !cluster.logs_of(Component::Gateway).await.contains(&mark));
}
