//! What every stage of a run works on.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::ResourceExt;
use sandglass_crds::deadlines::SLOW_TRANSFER;
use sandglass_crds::{Allowance, Execution, ExecutionStatus, Phase, Runner, Tenant, Transfer};
use sandglass_store::WorkspaceId;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use crate::executions::audit;
use crate::executions::context::Context;
use crate::executions::status_writer::StatusWriter;
use crate::executions::verdict::Verdict;
use crate::pools::Charge;
use crate::sessions::{self, Session};

/// A run that waits this long is shown as `Pending`. A shorter wait is not worth a write.
const PENDING_AFTER: Duration = Duration::from_secs(5);
/// The pause between tries at saying that a transfer is slow.
const ANNOUNCE_RETRY: Duration = Duration::from_secs(1);

/// An Execution, and the status that is being built for it.
pub struct Run {
    pub context: Arc<Context>,
    pub execution: Execution,
    pub tenant: Tenant,
    pub allowance: Allowance,
    pub cancel: CancellationToken,
    pub writer: StatusWriter,
    pub status: ExecutionStatus,
    /// Sentences for the status's message, besides the verdict's.
    pub notes: Vec<String>,
    /// When this leader first saw it.
    pub arrived: Instant,
    pub span: Span,
}

/// What a run holds until its final status is written. Each stage passes them to the next.
#[derive(Default)]
pub struct Guards {
    pub workspace_lock: Option<OwnedSemaphorePermit>,
    pub concurrency_permit: Option<OwnedSemaphorePermit>,
    pub session: Option<Session>,
}

impl Run {
    pub fn new(context: Arc<Context>, mut execution: Execution, cancel: CancellationToken) -> Self {
        let tenant = Tenant {
            namespace: execution.namespace().unwrap_or_default(),
            caller: execution.spec.caller.clone(),
        };
        Self {
            span: audit::span(&execution),
            writer: StatusWriter::new(context.client.clone(), &execution),
            status: execution.status.take().unwrap_or_default(),
            allowance: context.settings.allowances.of(&tenant),
            notes: Vec::new(),
            arrived: Instant::now(),
            context,
            execution,
            tenant,
            cancel,
        }
    }

    /// The Execution's UID, which is also the id of its job.
    pub fn uid(&self) -> String {
        self.execution.uid().unwrap_or_default()
    }

    pub fn workspace_id(&self) -> Option<WorkspaceId> {
        let conversation = &self.execution.spec.workspace.as_ref()?.id;
        Some(WorkspaceId::new(
            &self.tenant.namespace,
            self.tenant.caller.as_deref(),
            conversation,
        ))
    }

    /// The Runner that the status names, if it is still there.
    pub fn runner(&self) -> Option<Arc<Runner>> {
        let mut runners = self.context.sandboxes.runners().into_iter();
        runners.find(|runner| runner.metadata.name == self.status.runner)
    }

    /// Whether the run needs a Pod with a network of its own.
    pub fn needs_pod_network(&self) -> bool {
        self.allowance
            .gives_pod_network(self.execution.spec.network)
    }

    /// The key of the session that the run asks for, if it does.
    pub fn session_key(&self) -> Option<String> {
        self.execution.spec.session?;
        Some(sessions::key(
            self.workspace_id()?,
            self.status.runner.as_deref()?,
        ))
    }

    /// How the run's Pod counts against its tenant's memory.
    pub fn charge(&self) -> Charge {
        Charge {
            owner: self.tenant.id(),
            is_session: self.execution.spec.session.is_some(),
        }
    }

    /// Records how long a step took, as a metric.
    pub fn observe(&self, step: &'static str, took: Duration) {
        self.context.metrics.observe(step, took);
    }

    /// Waits in a queue for `step`, which must be safe to cancel. Gives nothing if `deadline` comes first.
    pub async fn queue_for<T>(
        &mut self,
        step: impl Future<Output = T>,
        deadline: Instant,
    ) -> Result<Option<T>, Verdict> {
        tokio::pin!(step);
        loop {
            tokio::select! {
                biased;
                () = self.cancel.cancelled() => return Err(Verdict::cancelled_early()),
                done = &mut step => return Ok(Some(done)),
                () = sleep_until(deadline) => return Ok(None),
                () = sleep_until(self.arrived + PENDING_AFTER), if self.status.phase.is_none() => {
                    self.status.phase = Some(Phase::Pending);
                    self.writer.patch_once(&self.status).await;
                }
            }
        }
    }

    /// Does `work`, a part of a transfer that `began` earlier. If the transfer turns out slow, the status says
    /// so meanwhile, which makes the gateway wait for it.
    pub async fn during_transfer<T>(
        &mut self,
        transfer: Transfer,
        began: Instant,
        work: impl Future<Output = T>,
    ) -> T {
        tokio::pin!(work);
        if self.status.slow_transfer >= Some(transfer) {
            return work.await;
        }
        if let Ok(done) = timeout_at(began + SLOW_TRANSFER, &mut work).await {
            return done;
        }
        let earlier = self.status.slow_transfer.replace(transfer);
        let work_ended = CancellationToken::new();
        let announce = async {
            while !self.writer.patch_once(&self.status).await {
                if timeout(ANNOUNCE_RETRY, work_ended.cancelled())
                    .await
                    .is_ok()
                {
                    // Leaves it to the next part of the transfer.
                    self.status.slow_transfer = earlier;
                    return;
                }
            }
        };
        let (done, ()) = tokio::join!(work.inspect(|_| work_ended.cancel()), announce);
        done
    }
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
