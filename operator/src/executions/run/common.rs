//! What every stage of a run works on.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::ResourceExt;
use sandglass_crds::deadlines::SLOW_TRANSFER;
use sandglass_crds::{Allowance, Execution, ExecutionStatus, Phase, Principal, Runner, Transfer};
use sandglass_store::{OnConflict, Quota, StorageLimits, WorkspaceId};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::Span;

use crate::executions::audit;
use crate::executions::concurrency::Permit;
use crate::executions::context::Context;
use crate::executions::prepared::Wish;
use crate::executions::status_writer::StatusWriter;
use crate::executions::verdict::Verdict;
use crate::executions::workspaces::WorkspaceUse;
use crate::pools::{Charge, Holder};
use crate::sessions::{self, Session};

/// A run that waits this long is shown as `Pending`. A shorter wait is not worth a write.
const PENDING_AFTER: Duration = Duration::from_secs(5);
/// The pause between tries at saying that a transfer is slow.
const ANNOUNCE_RETRY: Duration = Duration::from_secs(1);

/// An Execution, and the status that is being built for it.
pub struct Run {
    pub context: Arc<Context>,
    pub execution: Execution,
    pub principal: Principal,
    /// The limits on the principal alone.
    pub allowance: Allowance,
    pub workspace_use: Option<Arc<WorkspaceUse>>,
    pub cancel: CancellationToken,
    pub writer: StatusWriter,
    pub status: ExecutionStatus,
    /// Sentences for the status's message, besides the verdict's.
    pub notes: Vec<String>,
    /// What to prepare for the conversation's next run, as far as this one has shown.
    pub next_pod: Option<Wish>,
    /// When this leader first saw it.
    pub arrived: Instant,
    pub span: Span,
}

/// What a run holds until its final status is written. Each stage passes them to the next.
#[derive(Default)]
pub struct Guards {
    /// A background run lets go of this one early, once it has its files.
    pub workspace_lock: Option<OwnedSemaphorePermit>,
    pub concurrency_permit: Option<Permit>,
    pub background_permit: Option<Permit>,
    pub session: Option<Session>,
}

impl Guards {
    /// Lets the conversation's other runs go on. A session stays this run's, and its other calls are refused.
    pub fn give_up_turn_if_background(&mut self, run: &Run) {
        if run.execution.spec.background {
            if let Some(session) = &self.session {
                session.reserve_for(run.execution.name_any());
            }
            self.workspace_lock = None;
        }
    }
}

impl Run {
    pub fn new(context: Arc<Context>, mut execution: Execution, cancel: CancellationToken) -> Self {
        let (principal, in_use) = (execution.principal(), &context.workspaces_in_use);
        Self {
            span: audit::span(&execution),
            writer: StatusWriter::new(context.client.clone(), &execution),
            status: execution.status.take().unwrap_or_default(),
            allowance: context.settings.allowances.of_principal(&principal),
            workspace_use: workspace_of(&execution)
                .map(|id| in_use.enter(id, execution.spec.background)),
            notes: Vec::new(),
            next_pod: None,
            arrived: Instant::now(),
            context,
            execution,
            principal,
            cancel,
        }
    }

    /// The Execution's UID, which is also the id of its job.
    pub fn uid(&self) -> String {
        self.execution.uid().unwrap_or_default()
    }

    pub fn workspace_id(&self) -> Option<WorkspaceId> {
        workspace_of(&self.execution)
    }

    pub fn quota(&self) -> Quota {
        let settings = &self.context.settings;
        Quota::within(
            &settings.limits,
            StorageLimits::of(&settings.allowances, &self.principal),
        )
    }

    /// `policy` if another run may have worked on the workspace meanwhile. Otherwise the later write wins.
    pub fn on_conflict(&self, policy: OnConflict) -> OnConflict {
        match &self.workspace_use {
            Some(shared) if shared.is_concurrent() => policy,
            _ => OnConflict::Overwrite,
        }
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

    /// How the run's Pod counts against its tenant's and its user's memory.
    pub fn charge(&self) -> Charge {
        Charge {
            holder: Holder::of(&self.principal),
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
                    self.writer.write_once(&self.status).await;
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
            while !self.writer.write_once(&self.status).await {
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

pub fn workspace_of(execution: &Execution) -> Option<WorkspaceId> {
    let conversation = &execution.spec.workspace.as_ref()?.id;
    Some(WorkspaceId::of(&execution.principal(), conversation))
}

pub fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
