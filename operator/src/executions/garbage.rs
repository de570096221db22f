//! Runs the file store's garbage collector.

use std::time::Duration;

use jiff::Timestamp;
use sandglass_store::Retention;
use tracing::{info, warn};

use super::context::Context;

/// Expires idle workspaces and deletes unused blobs. Never returns.
pub async fn collect_garbage(context: &Context) {
    let Some(store) = &context.store else {
        return std::future::pending().await;
    };
    let retention = Retention::new(Duration::from_secs(
        context.settings.retention.workspace_idle_seconds.into(),
    ));
    // The runs that an earlier leader left must first be seen to use their workspaces.
    tokio::time::sleep(retention.interval().min(Duration::from_secs(60))).await;
    loop {
        match store
            .collect(retention, Timestamp::now(), |id| {
                context
                    .workspaces_in_use
                    .any(|held| held == id || held.packages() == id)
            })
            .await
        {
            Ok(collected) => info!(?collected, "tidied the file store"),
            Err(error) => warn!(error = error.detail(), "cannot tidy the file store"),
        }
        tokio::time::sleep(retention.interval()).await;
    }
}
