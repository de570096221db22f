//! The tools for clients of other servers, as the release listed them.

#[path = "../runs/released_tools.rs"]
mod released_tools;

use sandglass_e2e::{Cluster, json};

#[tokio::test]
async fn with_all_tools_listed_they_take_and_give_all_that_they_did() {
    let cluster = Cluster::connect().await;
    cluster
        .configure(crate::without_pools(
            json!({"gateway": {"listAllTools": true}}),
        ))
        .await;
    released_tools::check(&cluster.mcp(), "all").await;
}
