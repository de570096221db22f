//! A run's grants for the proxy: the first, which goes with the job, and the renewals.

use kube::ResourceExt;
use sandglass_crds::Outcome;
use sandglass_protocol::grant::GrantedRun;
use sandglass_protocol::{Access, Request};
use tokio::time::Instant;

use super::common::Run;
use crate::executions::verdict::Verdict;
use crate::proxy::{Permission, RENEWAL_INTERVAL};
use crate::sandbox::Connection;

/// The access to send with the job, or why the run cannot have what it asked for in this sandbox.
pub fn for_job(
    installs: bool,
    connection: &Connection,
    run: &Run,
) -> Result<Option<Access>, Verdict> {
    let uses_egress = run.execution.spec.network && !run.needs_pod_network();
    for (feature, is_needed, is_there) in [
        (
            "Packages cannot be installed",
            installs,
            connection.supervisor.packages,
        ),
        (
            "The allowed hosts cannot be reached",
            uses_egress,
            connection.supervisor.egress,
        ),
    ] {
        if is_needed && !is_there {
            let message = format!(
                "{feature} in this sandbox. That needs inner namespaces, an image with this release's supervisor, \
                 and, in a session, one that began after the feature was turned on"
            );
            return Err(Verdict::new(Outcome::Rejected, message));
        }
    }
    match grant(connection, run) {
        Some(access) if access.replicas.is_empty() && (installs || uses_egress) => {
            Err(Verdict::unavailable("the proxy has no ready replica"))
        }
        access => Ok(access),
    }
}

/// A new grant, by the caller's allowance as it is now. Nothing, if the caller or the sandbox has no use for one.
fn grant(connection: &Connection, run: &Run) -> Option<Access> {
    let (proxy, supervisor) = (run.context.proxy.as_ref()?, connection.supervisor);
    let runner = run.runner().filter(|_| supervisor.packages);
    let indexes = runner.map_or_else(Vec::new, |it| {
        run.context.settings.indexes_for(&run.allowance, &it.spec)
    });
    // Also for a call without `network`, whose grant then closes what the session's last call left open.
    let has_rule_sets = supervisor.egress && !run.allowance.egress.is_empty();
    if indexes.is_empty() && !has_rule_sets {
        return None;
    }
    let permission = Permission {
        run: Some(GrantedRun {
            namespace: run.principal.tenant.namespace.clone(),
            execution: run.execution.name_any(),
            caller: run.principal.tenant.caller.clone(),
        }),
        indexes,
        rule_sets: if run.execution.spec.network {
            run.allowance.egress.clone()
        } else {
            Vec::new()
        },
    };
    Some(proxy.access(&permission, run.status.pod.as_ref()?, &connection.addresses))
}

/// Keeps a run's grant from lapsing.
pub struct Renewal {
    /// When to renew next, if at all.
    pub due: Option<Instant>,
}

impl Renewal {
    /// For the stream that has just carried the job.
    pub fn after_delivery(run: &Run) -> Self {
        Self {
            due: run
                .context
                .proxy
                .as_ref()
                .map(|_| Instant::now() + RENEWAL_INTERVAL),
        }
    }

    /// Sends a new grant. If that fails, so does the stream's next read, and the stream after it gets one at once.
    pub async fn renew(&mut self, connection: &mut Connection, run: &Run) {
        self.due = None;
        if let Some(access) = grant(connection, run) {
            let _ = connection.send(&Request::Access(access), &[]).await;
            self.due = Some(Instant::now() + RENEWAL_INTERVAL);
        }
    }
}
