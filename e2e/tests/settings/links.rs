//! Ending one caller's links.

use reqwest::StatusCode;
use sandglass_e2e::{Cluster, Mcp, NAMESPACE, http, json, unique};

async fn upload(mcp: &Mcp, id: &str) -> String {
    let stored = mcp
        .call(
            "upload_file",
            json!({"conversation_id": id, "filename": "a", "text": "a"}),
        )
        .await
        .ok();
    stored["file"]["url"].as_str().expect("a link").into()
}

async fn status_of(link: &str) -> StatusCode {
    http()
        .get(link)
        .send()
        .await
        .expect("the gateway answers")
        .status()
}

#[tokio::test]
async fn a_new_link_generation_ends_one_callers_links_and_no_others() {
    let cluster = Cluster::connect().await;
    let (mcp, id, namespace) = (
        cluster.mcp(),
        unique("chat"),
        cluster.scratch_namespace().await,
    );
    let (own, others) = (
        upload(&mcp, &id).await,
        upload(&cluster.scratch_caller(&namespace).await, &id).await,
    );

    let generations = json!({format!("{NAMESPACE}/default"): 1});
    cluster
        .configure(crate::without_pools(
            json!({"storage": {"linkGenerations": generations}}),
        ))
        .await;
    assert_eq!(
        (status_of(&own).await, status_of(&others).await),
        (StatusCode::NOT_FOUND, StatusCode::OK)
    );

    let run = mcp
        .execute(
            json!({"language": "bash", "code": "echo $FILE_BASE_URL/a", "conversation_id": id}),
        )
        .await
        .ok();
    assert_eq!(status_of(run.stdout().trim()).await, StatusCode::OK);
}
