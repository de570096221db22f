//! The installed gateway, when its operator is away or its Secret changes.

use kube::ResourceExt;
use sandglass_e2e::{Cluster, Component, Outcome, Program, ensure, json, kubectl, unique, until};

/// Runs its command when dropped, also after a failure.
struct Undo(Option<Program>);

impl Drop for Undo {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Program::clean_up);
    }
}

#[tokio::test]
async fn without_an_operator_a_call_is_answered_and_its_code_never_runs() {
    let cluster = Cluster::connect().await;
    let scale = |replicas: usize| {
        kubectl(&["scale", "deployment/sandglass-operator", &format!("--replicas={replicas}")])
    };
    let undo = Undo(Some(scale(cluster.pods_of(Component::Operator).await.len())));
    scale(0).ok().await;
    cluster.settled().await;

    let refused =
        cluster.mcp().bash("echo ran").await.ended(Outcome::Unavailable).says("operator").says("did not run");

    drop(undo);
    cluster.settled().await;
    let status = cluster.status_of(&refused).await;
    assert_eq!((status.outcome, status.pod), (Some(Outcome::Cancelled), None));
}

#[tokio::test]
async fn an_edit_of_the_secret_reaches_running_gateways() {
    let cluster = Cluster::connect().await;
    let (token, pods) = (unique("token"), cluster.pods_of(Component::Gateway).await);
    let patch =
        |change| kubectl(&["patch", "secret", "sandglass-tokens", "--type=merge", "--patch"]).args([change]);
    let answers_with = async |status: u16| {
        until(&format!("the token gets HTTP {status}"), async || {
            // A change to a Pod makes the kubelet refresh its mounts now, and not in a minute.
            let nudge = format!("test.sandglass.dev/nudge={}", unique("n"));
            kubectl(&["annotate", "--overwrite", "pod"])
                .args(pods.iter().map(ResourceExt::name_any))
                .args([nudge])
                .ok()
                .await;
            let response = cluster.mcp().with_token(&token).post("ping", json!({})).send().await;
            ensure(response.as_ref().is_ok_and(|response| response.status() == status), response)
        })
        .await;
    };

    let undo = Undo(Some(patch(json!({"data": {"rotated": null}}).to_string())));
    patch(json!({"stringData": {"rotated": token}}).to_string()).ok().await;
    answers_with(200).await;
    drop(undo);
    answers_with(401).await;
}
