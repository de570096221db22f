//! One Execution's life: admit, queue, claim, deliver, follow, record.
//!
//! The code is sent at one place, in [`launch`], by a task that holds a Pod's only lease and has just seen
//! its claim succeed. No path leads back there once it has been sent.

mod launch;
mod queue;
mod result;
mod session;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use sandglass_crds::{Allowance, Execution, ExecutionStatus, Outcome, Runner, SessionAction, Tenant, names};
use sandglass_process::Span;
use sandglass_store::{Snapshot, WorkspaceId};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::gates::Pass;
use super::record::{Record, Superseded};
use super::verdict::Verdict;
use super::{Context, audit, environment};
use crate::pools::Lease;
use crate::sandbox::Link;
use crate::sessions::Session;

/// Closing a stream ends processes in the sandbox and on its node, which is work that can wait for the result.
const STREAM_LINGER: Duration = Duration::from_secs(1);

pub struct Run {
    context: Arc<Context>,
    execution: Execution,
    tenant: Tenant,
    allowance: Allowance,
    cancel: CancellationToken,
    record: Record,
    status: ExecutionStatus,
    /// Sentences for the status's message, besides the verdict's.
    notes: Vec<String>,
    arrived: Instant,
    span: Span,
    runner: Option<Arc<Runner>>,
    /// The workspace as the run was given it.
    workspace: Option<Snapshot>,
    session: Option<Session>,
    /// Held to the very end, so that the Pod is removed only after the result is written.
    lease: Option<Lease>,
    link: Option<Link>,
    marking: Option<AbortOnDropHandle<()>>,
    passes: Vec<Pass>,
    hold: Option<TaskTrackerToken>,
}

/// Why a run ends without a result from its sandbox.
enum Stop {
    With(Verdict),
    Superseded,
}

impl From<Verdict> for Stop {
    fn from(verdict: Verdict) -> Self {
        Self::With(verdict)
    }
}

impl From<Superseded> for Stop {
    fn from(_: Superseded) -> Self {
        Self::Superseded
    }
}

impl Run {
    pub fn new(context: Arc<Context>, mut execution: Execution, cancel: CancellationToken) -> Self {
        let tenant = Tenant {
            namespace: execution.namespace().unwrap_or_default(),
            caller: execution.spec.caller.clone(),
        };
        let record = Record::new(context.client.clone(), &execution);
        let (notes, runner, workspace, session, lease, link, marking, passes, hold) = Default::default();
        Self {
            allowance: context.settings.allowances.of(&tenant),
            status: execution.status.take().unwrap_or_default(),
            arrived: Instant::now(),
            span: Span::start(
                "execution".into(),
                execution.annotations().get(names::TRACEPARENT_ANNOTATION).map(String::as_str),
            ),
            context,
            execution,
            tenant,
            cancel,
            record,
            notes,
            runner,
            workspace,
            session,
            lease,
            link,
            marking,
            passes,
            hold,
        }
    }

    /// Sorts runs that are under way first, and the rest by age.
    pub fn created(&self) -> (bool, Option<Timestamp>) {
        (self.status.pod.is_none(), self.execution.creation_timestamp().map(|time| time.0))
    }

    /// Takes back what a run that an earlier leader started was holding.
    pub async fn adopt(&mut self) {
        let Some(pod) = self.status.pod.clone() else { return };
        self.passes.extend(self.workspace_id().and_then(|id| self.context.turns.try_enter(id, 1)));
        self.passes.extend(self.context.seats.try_enter(self.tenant.clone(), self.allowance.concurrent_runs));
        if !self.adopt_session(&pod) {
            self.lease = self.context.pools.adopt(pod).await;
        }
    }

    pub async fn drive(mut self) {
        self.run().await;
        let (contested, link) = (self.record.contested(), self.link.take());
        drop(self);
        tokio::time::sleep(STREAM_LINGER).await;
        drop(link);
        if let Some(record) = contested {
            let mut lost = ExecutionStatus::default();
            Verdict::lost("an operator claimed it and then lost its lease").seal(Vec::new(), &mut lost);
            record.outlast_rival(&lost).await;
        }
    }

    async fn run(&mut self) {
        let ended = if self.status.pod.is_some() { self.resume().await } else { self.start().await };
        self.hold_shutdown().await;
        // Before the result, so that the values are gone when the caller hears that the run is over.
        if let Some(secret) = names::environment_secret(&self.execution) {
            environment::delete(&self.context.secrets, &secret).await;
        }
        let (Ok(verdict) | Err(Stop::With(verdict))) = ended else {
            return self.abandon_session();
        };
        self.status.queued_ms.get_or_insert(millis(self.arrived.elapsed()));
        self.status.image_digest = self.lease.as_ref().and_then(|lease| lease.image_digest.get().cloned());
        self.settle_session(&verdict);
        verdict.seal(std::mem::take(&mut self.notes), &mut self.status);

        let writing = Instant::now();
        let written = self.record.finish(&self.status).await;
        self.observe("record", writing.elapsed());
        // Code that ran is audited even if its Execution was deleted meanwhile.
        if written.is_ok() || self.status.pod.is_some() {
            audit::record(&self.context, &self.execution, &self.status, &self.span);
        }
    }

    async fn start(&mut self) -> Result<Verdict, Stop> {
        let (runner, plan, ticket) = self.admit()?;
        let deadline = self.arrived + Duration::from_secs(plan.start_timeout_seconds.into());
        self.wait_for_turn(deadline).await?;
        if self.execution.spec.session == Some(SessionAction::End) {
            return Ok(self.end_session().await);
        }
        self.load_workspace(deadline).await?;
        self.launch(&runner, &plan, deadline, ticket).await?;
        Ok(self.watch(plan.timeout_seconds, Duration::ZERO).await)
    }

    /// Collects the result of a run that an earlier leader claimed a Pod for.
    async fn resume(&mut self) -> Result<Verdict, Stop> {
        if self.lease.is_none() {
            return Err(Verdict::lost("its Pod was gone when the operator started again").into());
        }
        self.mark_pod_later();
        let runners = self.context.pools.runners();
        self.runner = runners.into_iter().find(|runner| runner.metadata.name == self.status.runner);
        let limits = &self.context.settings.limits;
        let default =
            limits.default_timeout_seconds.min(self.allowance.max_timeout_seconds.unwrap_or(u32::MAX));
        let timeout_seconds = self.execution.spec.timeout_seconds.unwrap_or(default);
        if self.load_workspace(self.arrived + Duration::from_secs(20)).await.is_err() {
            return Err(Verdict::new(
                Outcome::Lost,
                "The code ran, but the file store failed while its result was collected",
            )
            .into());
        }
        let started = self.status.start_time.as_ref().map_or_else(Timestamp::now, |time| time.0);
        Ok(self
            .watch(timeout_seconds, Timestamp::now().duration_since(started).try_into().unwrap_or_default())
            .await)
    }

    async fn hold_shutdown(&mut self) {
        if self.hold.is_none() {
            self.hold = Some(self.context.shutdown.hold().await);
        }
    }

    fn observe(&self, stage: &'static str, took: Duration) {
        self.context.metrics.observe(stage, took);
        self.span.stage(stage, took);
    }

    fn workspace_id(&self) -> Option<WorkspaceId> {
        let conversation = &self.execution.spec.workspace.as_ref()?.id;
        Some(WorkspaceId::new(&self.tenant.namespace, self.tenant.caller.as_deref(), conversation))
    }
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
