//! Watches one Execution to its end.

use std::{io, pin::pin};

use anyhow::{Context, bail};
use futures::StreamExt;
use kube::{
    Api,
    runtime::{WatchStreamExt, watcher::watch_object},
};
use sandglass_crds::{Execution, ExecutionStatus};

/// With the waits between them, about a minute: enough for an API server to restart.
const MAX_FAILURES: u32 = 6;

/// Shows `seen` every status, the last one included.
pub async fn until_finished(
    executions: &Api<Execution>,
    name: &str,
    mut seen: impl FnMut(&ExecutionStatus) -> io::Result<()>,
) -> anyhow::Result<ExecutionStatus> {
    let (mut changes, mut failures) = (
        pin!(watch_object(executions.clone(), name).default_backoff()),
        0,
    );
    while let Some(change) = changes.next().await {
        match change {
            Ok(Some(execution)) => {
                let status = execution.status.unwrap_or_default();
                seen(&status).context("cannot write the output")?;
                if status.outcome.is_some() {
                    return Ok(status);
                }
                failures = 0;
            }
            Ok(None) => break,
            Err(error) if failures == MAX_FAILURES => {
                return Err(error).with_context(|| format!("cannot watch the Execution {name}"));
            }
            Err(error) => {
                tracing::warn!("cannot watch the Execution {name}, and will try again: {error}");
                failures += 1;
            }
        }
    }
    bail!("the Execution {name} was deleted")
}
