//! What a drain does to each sandbox. The matrix has a row that drains a whole node.

use kube::ResourceExt;
use kube::api::{DeleteParams, EvictParams};
use sandglass_e2e::{Cluster, Outcome, SANDBOX_NAMESPACE, json, kubectl, unique};

use crate::pools::pool_of;

async fn evict(cluster: &Cluster, pod: &str) {
    let (pods, how) = (cluster.sandboxes(), EvictParams::default());
    pods.evict(pod, &how).await.expect("nothing forbids it");
}

#[tokio::test]
async fn a_run_finishes_in_its_evicted_pod_and_keeps_its_files() {
    let cluster = Cluster::connect().await;
    let executions = cluster.executions();
    let spec = json!({
        "language": "bash", "code": "echo up; sleep 4; echo kept >file",
        "streamOutput": true, "workspace": {"id": unique("drain")},
    });
    let name = executions.start(spec).await;
    let pod = executions.prints(&name, "up").await.pod.unwrap();
    evict(&cluster, &pod).await;

    let status = executions.finished(&name).await;
    assert_eq!(
        (status.outcome, status.files.len()),
        (Some(Outcome::Ok), 1),
        "{status:#?}"
    );
    cluster.sandbox_gone(&pod).await;
}

#[tokio::test]
async fn an_idle_pod_has_a_controller_and_does_not_use_its_grace_period() {
    let cluster = Cluster::connect().await;
    let runner = pool_of(&cluster, 1).await;
    let pod = cluster.sandboxes_of(&runner.name).await.remove(0);
    assert_eq!(pod.owner_references()[0].controller, Some(true));

    evict(&cluster, &pod.name_any()).await;
    cluster.sandbox_gone(&pod.name_any()).await;
}

/// A node that shuts down sends the signal, and deletes nothing.
#[tokio::test]
async fn an_idle_pod_that_gets_sigterm_leaves_its_pool() {
    let cluster = Cluster::connect().await;
    let runner = pool_of(&cluster, 1).await;
    let pod = cluster.sandboxes_of(&runner.name).await[0].name_any();

    // The exec can end with the sandbox, so its own status says nothing.
    kubectl(&["exec", "--namespace", SANDBOX_NAMESPACE, &pod])
        .args(["--", "bash", "-c", "kill -TERM 1"])
        .run()
        .await;
    cluster.sandbox_gone(&pod).await;
    let call = json!({"language": runner.name, "code": "echo served"});
    cluster.mcp().execute(call).await.printed("served\n");
}

#[tokio::test]
async fn an_idle_session_ends_and_its_next_call_starts_another() {
    let cluster = Cluster::connect().await;
    let (executions, workspace) = (cluster.executions(), json!({"id": unique("drain")}));
    let call = |code, action| json!({"language": "bash", "code": code, "session": action, "workspace": workspace});
    let pod = executions
        .run(call("echo kept >file", "Keep"))
        .await
        .pod
        .unwrap();
    evict(&cluster, &pod).await;
    cluster.sandbox_gone(&pod).await;

    let next = executions.run(call("cat file", "Keep")).await;
    executions.run(call("-", "End")).await;
    assert_eq!(next.stdout.as_deref(), Some("kept\n"), "{next:#?}");
    assert!(next.message.unwrap().contains("its Pod was gone"));
}

#[tokio::test]
async fn a_run_whose_pod_is_deleted_by_force_does_not_go_on() {
    let cluster = Cluster::connect().await;
    let executions = cluster.executions();
    let spec = json!({"language": "bash", "code": "echo up; sleep 25", "streamOutput": true});
    let name = executions.start(spec).await;
    let pod = executions.prints(&name, "up").await.pod.unwrap();
    let by_force = DeleteParams::default().grace_period(0);
    cluster.sandboxes().delete(&pod, &by_force).await.unwrap();
    assert_eq!(
        executions.finished(&name).await.outcome,
        Some(Outcome::Lost)
    );
}
