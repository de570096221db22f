//! `kubectl drain`, when both nodes have gVisor.

use std::cell::Cell;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use sandglass_e2e::{Bucket, Cluster, Mcp, Outcome, ToolResult};
use sandglass_e2e::{json, kubectl, unique, until};

use super::{FIRST, SECOND, SecondNode, cordon, drain, use_bucket};
use crate::in_flight::{Chat, LongRun, count_until};

/// What a sandbox's grace period has on top of `limits.maxTimeoutSeconds`.
const EXTRA_GRACE_SECONDS: i64 = 30;

async fn bash_in(mcp: &Mcp, conversation: &str, code: &str) -> ToolResult {
    mcp.execute(json!({"language": "bash", "code": code, "conversation_id": conversation}))
        .await
}

/// Waits until a drain has left nothing on the node but this sandbox, and gives the seconds that it was granted.
async fn last_on_node(cluster: &Cluster, node: &str, sandbox: &str) -> i64 {
    let pods = Api::<Pod>::all(cluster.client.clone());
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
    until(&format!("only {sandbox} is left on {node}"), async || {
        let left = pods.list(&on_node).await.map_err(|it| it.to_string())?;
        let graces = Vec::from_iter(
            left.iter()
                .map(|pod| (pod.name_any(), pod.metadata.deletion_grace_period_seconds)),
        );
        match &graces[..] {
            [(name, Some(seconds))] if name == sandbox => Ok(*seconds),
            _ => Err(format!("{graces:?}")),
        }
    })
    .await
}

/// Three callers count their calls in a file, without keys or retries, for as long as `work` lasts.
async fn under_load(mcp: &Mcp, work: impl Future<Output = ()>) {
    let is_over = Cell::new(false);
    let caller = async |seconds: f32| {
        let id = unique("load");
        let code = format!("echo >>log; sleep {seconds}; wc -l <log");
        count_until(&is_over, async || bash_in(mcp, &id, &code).await).await;
    };
    let work = async {
        work.await;
        is_over.set(true);
    };
    tokio::join!(work, caller(0.2), caller(1.0), caller(4.0));
}

#[tokio::test]
async fn draining_each_node_under_load_fails_no_call_and_loses_no_file() {
    let cluster = Cluster::connect().await;
    let mcp = cluster.mcp();
    let bucket = Bucket::start().await;
    let release = use_bucket(&cluster, &bucket, json!({})).await;

    // These start before there is another node, so the first drain meets them.
    let chat = Chat::new(&cluster);
    chat.in_session("state=remembered; echo kept >note")
        .await
        .ok();
    let long = LongRun::start(&cluster).await;
    let second = SecondNode::with_gvisor().await;

    under_load(&mcp, async {
        let uncordon = kubectl(&["uncordon", FIRST]).on_drop();
        let is_awake = Cell::new(false);
        let draining = async {
            drain(FIRST).ok().await;
            assert!(is_awake.get(), "the drain did not wait for the run");
        };
        let finishing = async {
            // By now the run has also lost the operator that started it.
            let grace = last_on_node(&cluster, FIRST, &long.pod).await;
            assert_eq!(grace, 300 + EXTRA_GRACE_SECONDS);
            is_awake.set(true);
            long.wake().await;
        };
        tokio::join!(draining, finishing);
        drop(uncordon);
        second.leave(&cluster).await;
    })
    .await;

    long.assert_ran_once().await;
    // An idle session holds no drain up. Its variables go, the caller is told, and its files stay.
    chat.in_session("echo ${state:-forgotten}; cat note")
        .await
        .printed("forgotten\nkept\n")
        .says("a new, empty session");
    chat.end_session().await;

    release.restore().await;
}

#[tokio::test]
async fn a_background_run_that_outlasts_the_grace_is_lost_and_earlier_files_stay() {
    let cluster = Cluster::connect().await;
    let limits = json!({"defaultTimeoutSeconds": 10, "maxTimeoutSeconds": 10});
    let (release, second) = tokio::join!(
        cluster.reconfigure(json!({"limits": limits})),
        SecondNode::with_gvisor()
    );
    let runner = cluster.scratch_runner("bash", |_| ()).await;
    let (executions, workspace) = (cluster.executions(), json!({"id": unique("outlast")}));
    let spec = |code| json!({"language": runner.name, "code": code, "workspace": workspace});

    let cordoned = cordon(FIRST).await;
    executions.run(spec("echo committed >note")).await;
    let mut endless = spec("echo unfinished >note; echo started; sleep 3000");
    endless["background"] = json!(true);
    endless["streamOutput"] = json!(true);
    let endless = executions.start(endless).await;
    let pod = executions.prints(&endless, "started").await.pod.unwrap();
    drop(cordoned);

    let (_, grace) = tokio::join!(drain(SECOND).ok(), last_on_node(&cluster, SECOND, &pod));
    assert_eq!(grace, 10 + EXTRA_GRACE_SECONDS);
    let status = executions.finished(&endless).await;
    assert_eq!(status.outcome, Some(Outcome::Lost), "{status:#?}");
    let message = status.message.unwrap_or_default();
    assert!(message.contains("its Pod was deleted"), "{message}");
    let note = executions.run(spec("cat note")).await;
    assert_eq!(note.stdout.as_deref(), Some("committed\n"), "{note:#?}");

    second.leave(&cluster).await;
    release.restore().await;
}
