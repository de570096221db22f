//! What several of these tests share.

use sandglass_e2e::{Cluster, ensure, until};

/// Waits until `language` runs code again. After a failure the operator may pause before it retries.
pub async fn recovers(cluster: &Cluster, language: &str) {
    until(&format!("{language} runs code again"), async || {
        let run = cluster.mcp().run(language, "true").await;
        ensure(!run.is_error(), run)
    })
    .await;
}
