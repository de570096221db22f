//! The servers die while code runs.

use kube::ResourceExt;
use sandglass_e2e::{Cluster, Component, Outcome, json, unique};

#[tokio::test]
async fn a_run_survives_the_operators_death_and_runs_once() {
    let cluster = Cluster::connect().await;
    let (executions, workspace) = (cluster.executions(), json!({"id": unique("ledger")}));
    let code = "echo entry >>ledger; echo before; sleep 5; echo after";
    let spec = json!({"language": "bash", "code": code, "workspace": workspace, "streamOutput": true, "timeoutSeconds": 120});
    let name = executions.start(spec).await;
    let pod = executions.prints(&name, "before").await.pod;
    cluster.kill(Component::Operator).await;

    let status = executions.finished(&name).await;
    assert_eq!(status.outcome, Some(Outcome::Ok), "{status:#?}");
    assert_eq!(
        (status.stdout.as_deref(), &status.pod),
        (Some("before\nafter\n"), &pod)
    );
    let count = executions
        .run(json!({"language": "bash", "code": "wc -l <ledger", "workspace": workspace}))
        .await;
    assert_eq!(count.stdout.as_deref(), Some("1\n"), "{count:#?}");
    cluster.sandbox_gone(&pod.unwrap()).await;
}

#[tokio::test]
async fn an_upload_survives_a_runs_deletion_of_the_older_file_when_the_leader_changes() {
    let cluster = Cluster::connect().await;
    let (mcp, executions, id) = (cluster.mcp(), cluster.executions(), unique("chat"));
    let upload = async |text: &str| {
        mcp.call(
            "upload_file",
            json!({"conversation_id": id, "filename": "a.csv", "text": text}),
        )
        .await
        .ok();
    };
    upload("old").await;
    let code = format!("rm a.csv; sleep 300 # {id}");
    let run = mcp.execute(
        json!({"language": "bash", "code": code, "conversation_id": id, "timeout_seconds": 300}),
    );
    let (run, ()) = tokio::join!(run, async {
        let name = executions.find(&id).await.name_any();
        executions
            .reaches(&name, "has a Pod", |status| status.pod.is_some())
            .await;
        upload("new").await;
        cluster.restart(&[Component::Operator]).await;
        executions.cancel(&name).await;
    });
    let status = cluster.status_of(&run.ended(Outcome::Cancelled)).await;
    assert_eq!(status.plan.unwrap().workspace_version, Some(1));
    mcp.call(
        "read_file",
        json!({"conversation_id": id, "filename": "a.csv"}),
    )
    .await
    .has("text", "new");
}

#[tokio::test]
async fn a_new_operator_counts_the_memory_of_the_runs_and_sessions_that_it_takes_over() {
    let cluster = Cluster::connect().await;
    // Its allowance has room for two Pods.
    let namespace = cluster.named_namespace("test-memory").await;
    let executions = cluster.executions_in(&namespace.name);
    let session = |action: &str| {
        executions
            .run(json!({"language": "bash", "code": "true", "session": action, "workspace": {"id": "kept"}}))
    };
    assert_eq!(session("Keep").await.outcome, Some(Outcome::Ok));
    let spec = json!({"language": "bash", "code": "echo up; sleep 300", "timeoutSeconds": 300, "streamOutput": true});
    let holder = executions.start(spec).await;
    executions.prints(&holder, "up").await;
    cluster.restart(&[Component::Operator]).await;

    let third = executions
        .run(json!({"language": "bash", "code": "true", "startTimeoutSeconds": 2}))
        .await;
    executions.cancel(&holder).await;
    session("End").await;
    assert!(
        third
            .message
            .as_ref()
            .is_some_and(|message| message.contains("totalMemoryMb")),
        "{third:#?}"
    );
}

#[tokio::test]
async fn a_run_ends_and_its_pod_goes_when_the_gateway_dies() {
    let cluster = Cluster::connect().await;
    let (executions, mark) = (cluster.executions(), unique("mark"));
    let arguments =
        json!({"language": "bash", "code": format!("sleep 600 # {mark}"), "timeout_seconds": 5});
    let call = tokio::spawn(
        cluster
            .mcp()
            .post(
                "tools/call",
                json!({"name": "execute_code", "arguments": arguments}),
            )
            .send(),
    );
    let name = executions.find(&mark).await.name_any();
    executions
        .reaches(&name, "has a Pod", |status| status.pod.is_some())
        .await;
    cluster.kill(Component::Gateway).await;

    // Whether the gateway had time to cancel it does not matter, so long as nothing waits for it to.
    let status = executions.finished(&name).await;
    assert!(
        matches!(status.outcome, Some(Outcome::TimedOut | Outcome::Cancelled)),
        "{status:#?}"
    );
    cluster.sandbox_gone(&status.pod.unwrap()).await;
    call.abort();
}
