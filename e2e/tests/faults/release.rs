//! Upgrading and uninstalling.

use std::cell::Cell;

use sandglass_e2e::{Cluster, Component, NAMESPACE, Outcome, SANDBOX_NAMESPACE};
use sandglass_e2e::{ensure, helm, json, kubectl, unique, until};

#[tokio::test]
async fn an_upgrade_applies_the_crds_keeps_tokens_and_runs_and_fails_no_call() {
    let cluster = Cluster::connect().await;
    let mcp = cluster.mcp();
    let earlier = mcp.bash("echo earlier").await.ok();
    let columns = "/spec/versions/0/additionalPrinterColumns";
    let outdate = json!([{"op": "remove", "path": columns}]).to_string();
    kubectl(&["patch", "crd", "runners.sandglass.dev", "--type=json", "--patch", &outdate]).ok().await;

    let upgraded = Cell::new(false);
    let upgrade = async {
        helm(&["upgrade", NAMESPACE, "charts/sandglass", "--reuse-values"]).ok().await;
        cluster.restart(&[Component::Gateway, Component::Operator]).await;
        upgraded.set(true);
    };
    let load = async || {
        while !upgraded.get() {
            mcp.bash("sleep 2; echo served").await.printed("served\n");
        }
    };
    tokio::join!(upgrade, load(), load());

    let definition = kubectl(&["get", "crd", "runners.sandglass.dev", "--output=json"]).json().await;
    assert!(definition.pointer(columns).is_some());
    assert_eq!(cluster.status_of(&earlier).await.stdout.as_deref(), Some("earlier\n"));
}

#[tokio::test]
async fn finished_executions_expire_unless_they_ask_to_stay() {
    let cluster = Cluster::connect().await;
    let release = cluster.reconfigure(json!({"retention": {"executionSeconds": 2}})).await;
    let executions = cluster.executions();
    let kept = executions.start(json!({"language": "bash", "code": "true", "keepSeconds": 600})).await;
    executions.finished(&kept).await;
    let run = cluster.mcp().bash("true").await.ok();

    until("the later Execution has expired", async || {
        let found = executions.api.get_opt(run.execution()).await.unwrap();
        ensure(found.is_none(), found)
    })
    .await;
    executions.api.get(&kept).await.unwrap();
    release.restore().await;
}

/// Installs the release again when dropped.
struct Reinstall {
    values: String,
}

impl Drop for Reinstall {
    fn drop(&mut self) {
        helm(&["upgrade", "--install", NAMESPACE, "charts/sandglass", "--values", "-"])
            .stdin(&self.values)
            .clean_up();
    }
}

#[tokio::test]
async fn an_uninstall_leaves_no_pod_and_keeps_tokens_and_workspaces() {
    let cluster = Cluster::connect().await;
    let (mcp, executions, conversation) = (cluster.mcp(), cluster.executions(), unique("chat"));
    let bash = |code| mcp.execute(json!({"language": "bash", "code": code, "conversation_id": conversation}));
    bash("echo kept >note").await.ok();
    let spec = json!({"language": "bash", "code": "echo up; sleep 300", "timeoutSeconds": 300, "streamOutput": true});
    let interrupted = executions.start(spec).await;
    executions.prints(&interrupted, "up").await;

    let reinstall = Reinstall { values: helm(&["get", "values", NAMESPACE, "--output=json"]).ok().await };
    helm(&["uninstall", NAMESPACE]).ok().await;
    until("no Pod and no sandbox namespace is left", async || {
        let namespace = kubectl(&["get", "namespace", SANDBOX_NAMESPACE, "--ignore-not-found"]).ok().await;
        let left = namespace + &kubectl(&["get", "pods,runners"]).ok().await;
        ensure(left.is_empty(), left)
    })
    .await;

    drop(reinstall);
    cluster.settled().await;
    bash("cat note").await.printed("kept\n");
    assert_eq!(executions.finished(&interrupted).await.outcome, Some(Outcome::Lost));
}
