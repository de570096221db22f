//! An installation without a file store or a RuntimeClass, which keeps its Executions for two seconds.

use sandglass_e2e::{Cluster, Component, Outcome, ensure, json, kubectl, unique, until};

async fn cluster() -> Cluster {
    let cluster = Cluster::connect().await;
    let values = json!({
        "storage": {"type": "none"},
        "sessions": {"enabled": false},
        "sandbox": {"unsafeNoRuntimeClass": true},
        "limits": {"startTimeoutSeconds": 1},
        "retention": {"executionSeconds": 2},
    });
    cluster.configure(crate::without_pools(values)).await;
    cluster
}

#[tokio::test]
async fn doing_without_a_runtime_class_shows_in_the_status() {
    let spec = json!({"language": "bash", "code": "echo ran", "keepSeconds": 60});
    let status = cluster().await.executions().run(spec).await;
    assert_eq!(status.stdout.as_deref(), Some("ran\n"), "{status:#?}");
    let isolation = status.isolation.unwrap();
    assert_eq!(
        (isolation.runtime_class.as_str(), isolation.gvisor),
        ("unsafe: none", false)
    );
}

#[tokio::test]
async fn finished_executions_expire_unless_they_ask_to_stay() {
    let cluster = cluster().await;
    let executions = cluster.executions();
    let kept = executions
        .start(json!({"language": "bash", "code": "true", "keepSeconds": 600}))
        .await;
    executions.finished(&kept).await;
    let run = cluster.mcp().bash("true").await.ok();

    until("the later Execution has expired", async || {
        let found = executions.api.get_opt(run.execution()).await.unwrap();
        ensure(found.is_none(), found)
    })
    .await;
    executions.api.get(&kept).await.unwrap();
}

#[tokio::test]
async fn without_a_store_files_are_not_offered() {
    let (mcp, id) = (cluster().await.mcp(), unique("chat"));
    let tools = json!(mcp.tools().await).to_string();
    assert!(
        !tools.contains("upload_file") && !tools.contains("conversation_id"),
        "{tools}"
    );
    let upload = json!({"conversation_id": id, "filename": "f", "text": "1"});
    mcp.call("upload_file", upload)
        .await
        .refused("no file store");
    mcp.execute(json!({"language": "bash", "code": "true", "conversation_id": id}))
        .await
        .refused("file store");
    mcp.bash("echo 1 > f; cat f")
        .await
        .printed("1\n")
        .has("files", json!([]));
}

#[tokio::test]
async fn without_an_operator_a_call_is_answered_and_its_code_never_runs() {
    let cluster = cluster().await;
    let scale = |replicas: usize| {
        kubectl(&[
            "scale",
            "deployment/sandglass-operator",
            &format!("--replicas={replicas}"),
        ])
    };
    let undo = scale(cluster.pods_of(Component::Operator).await.len()).on_drop();
    scale(0).ok().await;
    cluster.settled().await;

    // A run this long leaves none of the call's minute, so it waits only for `startTimeoutSeconds`.
    let arguments = json!({"language": "bash", "code": "echo ran", "timeout_seconds": 60});
    let refused = cluster
        .mcp()
        .execute(arguments)
        .await
        .ended(Outcome::Unavailable)
        .says("operator")
        .says("did not run");

    drop(undo);
    let status = cluster.status_of(&refused).await;
    assert_eq!(
        (status.outcome, status.pod),
        (Some(Outcome::Cancelled), None)
    );
}
