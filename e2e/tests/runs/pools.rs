//! Warm Pods are each used once, are replaced, and never serve a Runner that has changed.

use std::collections::BTreeSet;

use futures::future::join_all;
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch, PatchParams};
use sandglass_crds::{Pool, names};
use sandglass_e2e::{Cluster, SANDBOX_NAMESPACE, Scratch, ensure, json, kubectl, unique, until};

/// A Bash Runner with a full pool of a fixed size.
pub async fn pool_of(cluster: &Cluster, size: u32) -> Scratch {
    let pool = Pool {
        name: "plain".into(),
        min: size,
        max: size,
        ..Pool::default()
    };
    let runner = cluster
        .scratch_runner("bash", |spec| spec.pools = vec![pool])
        .await;
    cluster.warm(&runner.name, size).await;
    runner
}

#[tokio::test]
async fn thirty_calls_on_a_pool_of_three_get_a_pod_each_and_leave_none_over() {
    let cluster = Cluster::connect().await;
    // A caller of its own, so that the other tests' runs do not count against its allowance.
    let namespace = cluster.scratch_namespace().await;
    let (runner, mcp) = tokio::join!(pool_of(&cluster, 3), cluster.scratch_caller(&namespace));
    let executions = cluster.executions_in(&namespace.name);

    let pods = join_all((0..30).map(async |tag| {
        let code = format!("echo {tag} >>/tmp/seen; cat /tmp/seen");
        // A short timeout leaves the rest of the call's minute for waiting.
        let run = mcp
            .execute(json!({"language": runner.name, "code": code, "timeout_seconds": 5}))
            .await;
        executions
            .finished(run.printed(&format!("{tag}\n")).execution())
            .await
            .pod
            .unwrap()
    }));
    let used = BTreeSet::from_iter(pods.await);
    assert_eq!(used.len(), 30);

    until("only three unused Pods are left", async || {
        let left: Vec<_> = cluster
            .sandboxes_of(&runner.name)
            .await
            .iter()
            .map(ResourceExt::name_any)
            .collect();
        ensure(
            left.len() == 3 && !left.iter().any(|pod| used.contains(pod)),
            left,
        )
    })
    .await;
    let name = runner.name.clone();
    drop(runner);
    cluster.sandboxes_gone(&name).await;
}

#[tokio::test]
async fn a_warm_pod_serves_only_a_run_that_it_matches() {
    let cluster = Cluster::connect().await;
    let (runner, mcp) = (pool_of(&cluster, 1).await, cluster.mcp());

    // `/data` is half of the Pod's memory.
    let code = "df --block-size=1M --output=size /data | tail -n 1 | tr -dc 0-9";
    mcp.execute(json!({"language": runner.name, "code": code, "memory_mb": 600}))
        .await
        .printed("300");

    cluster.warm(&runner.name, 1).await;
    let change = Patch::Merge(json!({"spec": {"env": {"REVISION": "2"}}}));
    cluster
        .runners()
        .patch(&runner.name, &PatchParams::default(), &change)
        .await
        .unwrap();
    mcp.run(&runner.name, "echo $REVISION").await.printed("2\n");
}

#[tokio::test]
async fn a_run_gets_another_pod_when_the_warm_ones_were_just_deleted() {
    let cluster = Cluster::connect().await;
    let runner = pool_of(&cluster, 1).await;
    let doomed = cluster
        .sandboxes_of(&runner.name)
        .await
        .remove(0)
        .name_any();
    cluster
        .sandboxes()
        .delete(&doomed, &DeleteParams::default())
        .await
        .unwrap();

    let run = cluster
        .mcp()
        .run(&runner.name, "echo 2")
        .await
        .printed("2\n");
    assert_ne!(cluster.status_of(&run).await.pod, Some(doomed));
}

#[tokio::test]
async fn the_pod_of_a_run_that_lasts_is_marked_against_eviction() {
    let cluster = Cluster::connect().await;
    let executions = cluster.executions();
    let name = executions
        .start(json!({"language": "bash", "code": "sleep 600", "timeoutSeconds": 120}))
        .await;
    let pod = executions
        .reaches(&name, "has a Pod", |status| status.pod.is_some())
        .await
        .pod
        .unwrap();
    let uid = executions.api.get(&name).await.unwrap().uid();

    until("the Pod is marked", async || {
        let pod = cluster.sandboxes().get(&pod).await.unwrap();
        ensure(
            pod.labels()[names::STATE_LABEL] == names::CLAIMED,
            pod.labels(),
        )?;
        assert_eq!(pod.labels().get(names::EXECUTION_LABEL), uid.as_ref());
        assert_eq!(
            pod.annotations()["cluster-autoscaler.kubernetes.io/safe-to-evict"],
            "false"
        );
        Ok(())
    })
    .await;
    executions
        .api
        .delete(&name, &DeleteParams::default())
        .await
        .unwrap();
}

/// With any, a sandbox Pod stays in `Terminating`.
fn set_finalizers(pod: &str, finalizers: &[&str]) -> sandglass_e2e::Program {
    let patch = json!({"metadata": {"finalizers": finalizers}}).to_string();
    kubectl(&[
        "patch",
        "pod",
        pod,
        "--namespace",
        SANDBOX_NAMESPACE,
        "--type=merge",
        "--patch",
        &patch,
    ])
}

#[tokio::test]
async fn a_pod_that_will_not_go_holds_up_neither_the_result_nor_the_pool() {
    let cluster = Cluster::connect().await;
    let runner = pool_of(&cluster, 1).await;
    let stuck = cluster
        .sandboxes_of(&runner.name)
        .await
        .remove(0)
        .name_any();
    let _release = set_finalizers(&stuck, &[]).on_drop();
    set_finalizers(&stuck, &["sandglass.dev/test"]).ok().await;

    let run = cluster
        .mcp()
        .run(&runner.name, "echo bye")
        .await
        .printed("bye\n");
    assert_eq!(cluster.status_of(&run).await.pod.as_ref(), Some(&stuck));
    until("a new Pod stands beside the stuck one", async || {
        let pods = cluster.sandboxes_of(&runner.name).await;
        let mut leaving: Vec<_> = pods
            .iter()
            .map(|pod| pod.metadata.deletion_timestamp.is_some())
            .collect();
        leaving.sort_unstable();
        ensure(leaving == [false, true], leaving)
    })
    .await;
}

#[tokio::test]
async fn idle_conversations_hold_no_pod() {
    let cluster = Cluster::connect().await;
    let runner = cluster.scratch_runner("bash", |_| ()).await;
    for _ in 0..3 {
        let arguments = json!({"language": runner.name, "code": "echo 1 >note", "conversation_id": unique("chat")});
        cluster.mcp().execute(arguments).await.ok().file("note");
    }
    cluster.sandboxes_gone(&runner.name).await;
}
