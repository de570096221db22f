//! What several of these tests share.

use sandglass_e2e::{Cluster, Value, ensure, json, until};

/// Waits until `language` runs code again. After a failure the operator may pause before it retries.
pub async fn recovers(cluster: &Cluster, language: &str) {
    until(&format!("{language} runs code again"), async || {
        let run = cluster.mcp().run(language, "true").await;
        ensure(!run.is_error(), run)
    })
    .await;
}

/// `values` with all pools turned off. A change to the sandboxes would refill each one, only for it
/// to be thrown away, and a warm Pod has made its checks before the test could set the scene.
pub fn without_pools(mut values: Value) -> Value {
    for language in ["bash", "go", "javascript", "python", "typescript"] {
        values["runners"][language]["pools"] = json!([]);
    }
    values
}
