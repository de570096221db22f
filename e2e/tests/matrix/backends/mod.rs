//! Workspaces on S3, and restored from a backup.

#[macro_use]
#[path = "../../files/cases/mod.rs"]
mod cases;

#[path = "../../applications/support/mod.rs"]
mod applications;
mod backup;
mod s3;

use reqwest::StatusCode;
use sandglass_e2e::{Cluster, Value, chat::Chat, ensure, http, json, until};

/// Makes workspaces on `storage` expire after a few seconds, and follows one through that.
async fn check_expiry(cluster: &Cluster, storage: Value, count_blobs: impl AsyncFn() -> usize) {
    let chat = Chat::new(cluster);
    let link = chat.upload("keep.txt", "1").await;
    assert_ne!(count_blobs().await, 0);
    cluster
        .configure(json!({"storage": storage, "retention": {"workspaceIdleSeconds": 4}}))
        .await;
    // Asking the gateway would count as a use.
    until("every blob is collected", async || {
        let left = count_blobs().await;
        ensure(left == 0, left)
    })
    .await;

    chat.call("list_files", json!({}))
        .await
        .ok()
        .says("expired")
        .has("files", json!([]));
    chat.call("read_file", json!({"filename": "keep.txt"}))
        .await
        .refused("expired");
    assert_eq!(
        http()
            .get(link)
            .send()
            .await
            .expect("the gateway answers")
            .status(),
        StatusCode::GONE
    );
    chat.bash("ls").await.printed("").says("expired");
    chat.try_upload("new.txt", "2").await.ok().says("expired");
    assert_eq!(chat.names().await, ["new.txt"]);
}
