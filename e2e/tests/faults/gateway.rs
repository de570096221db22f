//! The installed gateway, when its Secret changes.

use kube::ResourceExt;
use sandglass_e2e::{Cluster, Component, ensure, json, kubectl, unique, until};

#[tokio::test]
async fn an_edit_of_the_secret_reaches_running_gateways() {
    let cluster = Cluster::connect().await;
    let (token, pods) = (unique("token"), cluster.pods_of(Component::Gateway).await);
    let patch = |change| {
        kubectl(&[
            "patch",
            "secret",
            "sandglass-tokens",
            "--type=merge",
            "--patch",
        ])
        .args([change])
    };
    let answers_with = async |status: u16| {
        until(&format!("the token gets HTTP {status}"), async || {
            // A change to a Pod makes the kubelet refresh its mounts now, and not in a minute.
            let nudge = format!("test.sandglass.dev/nudge={}", unique("n"));
            kubectl(&["annotate", "--overwrite", "pod"])
                .args(pods.iter().map(ResourceExt::name_any))
                .args([nudge])
                .ok()
                .await;
            let response = cluster
                .mcp()
                .with_token(&token)
                .post("ping", json!({}))
                .send()
                .await;
            ensure(
                response
                    .as_ref()
                    .is_ok_and(|response| response.status() == status),
                response,
            )
        })
        .await;
    };

    let undo = patch(json!({"data": {"rotated": null}}).to_string()).on_drop();
    patch(json!({"stringData": {"rotated": token}}).to_string())
        .ok()
        .await;
    answers_with(200).await;
    drop(undo);
    answers_with(401).await;
}
