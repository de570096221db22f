//! Upgrading to the same build, and uninstalling. The `matrix` suite upgrades from the last release.

use std::cell::Cell;

use sandglass_e2e::{Cluster, Component, NAMESPACE, Outcome};
use sandglass_e2e::{ensure, helm, installed_values, json, kubectl, unique, until};

#[tokio::test]
async fn an_upgrade_applies_the_crds_keeps_tokens_runs_and_pools_and_fails_no_call() {
    let cluster = Cluster::connect().await;
    let mcp = cluster.mcp();
    let earlier = mcp.bash("echo earlier").await.ok();
    let columns = "/spec/versions/0/additionalPrinterColumns";
    let outdate = json!([{"op": "remove", "path": columns}]).to_string();
    kubectl(&[
        "patch",
        "crd",
        "runners.sandglass.dev",
        "--type=json",
        "--patch",
        &outdate,
    ])
    .ok()
    .await;

    // Go gets no calls here, so its Pods show what becomes of a pool.
    cluster.warm("go", 1).await;
    let go_pods = async || {
        let pods = cluster.sandboxes_of("go").await;
        pods.into_iter()
            .map(|pod| (pod.metadata.uid, pod.metadata.deletion_timestamp))
            .collect::<Vec<_>>()
    };
    let warm = go_pods().await;

    let upgraded = Cell::new(false);
    let upgrade = async {
        helm(&["upgrade", NAMESPACE, "charts/sandglass", "--reuse-values"])
            .ok()
            .await;
        cluster
            .restart(&[Component::Gateway, Component::Operator])
            .await;
        upgraded.set(true);
    };
    // No keys and no retries. The pauses keep a call in flight whenever a server stops.
    let caller = async |keep_state: bool, code: &str| {
        let (conversation, mut count) = (unique("upgrade"), 0);
        while !upgraded.get() {
            count += 1;
            let arguments = json!({"language": "bash", "code": code, "conversation_id": conversation, "keep_state": keep_state});
            mcp.execute(arguments).await.printed(&format!("{count}\n"));
        }
        mcp.call(
            "end_session",
            json!({"language": "bash", "conversation_id": conversation}),
        )
        .await
        .ok();
        assert!(count > 1, "there was no load");
    };
    let one_shot = || caller(false, "echo >>log; sleep 2; wc -l <log");
    tokio::join!(
        upgrade,
        one_shot(),
        one_shot(),
        caller(true, "sleep 0.2; echo $((++count))")
    );

    let definition = kubectl(&["get", "crd", "runners.sandglass.dev", "--output=json"])
        .json()
        .await;
    assert!(definition.pointer(columns).is_some());
    assert_eq!(
        cluster.status_of(&earlier).await.stdout.as_deref(),
        Some("earlier\n")
    );
    cluster.warm("go", 1).await;
    let still_warm = go_pods().await;
    assert!(
        still_warm.iter().any(|pod| warm.contains(pod)),
        "{warm:?} became {still_warm:?}"
    );
}

#[tokio::test]
async fn an_uninstall_leaves_no_pod_and_keeps_tokens_and_workspaces() {
    let cluster = Cluster::connect().await;
    let (mcp, executions, conversation) = (cluster.mcp(), cluster.executions(), unique("chat"));
    let bash = |code| {
        mcp.execute(json!({"language": "bash", "code": code, "conversation_id": conversation}))
    };
    bash("echo kept >note").await.ok();
    let spec = json!({"language": "bash", "code": "echo up; sleep 300", "timeoutSeconds": 300, "streamOutput": true});
    let interrupted = executions.start(spec).await;
    executions.prints(&interrupted, "up").await;

    let reinstall = helm(&[
        "upgrade",
        "--install",
        NAMESPACE,
        "charts/sandglass",
        "--values",
        &installed_values(),
    ])
    .on_drop();
    cluster.uninstall().await;
    until("no Pod and no Runner is left", async || {
        let left = kubectl(&["get", "pods,runners"]).ok().await;
        ensure(left.is_empty(), left)
    })
    .await;
    // The doctor now tries the cluster, unless it is told where the release should be.
    let doctor = |flag: &str| kubectl(&["sandglass", "doctor", flag]);
    let named = doctor("--namespace=sandglass").run().await;
    named.failed_with("not installed");
    let report = doctor("--image=localhost/busybox:local").run().await;
    assert!(report.stderr.contains("ok    limits"), "{report:#?}");

    drop(reinstall);
    cluster.settled().await;
    bash("cat note").await.printed("kept\n");
    assert_eq!(
        executions.finished(&interrupted).await.outcome,
        Some(Outcome::Lost)
    );
}
