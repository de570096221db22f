//! Before a run has a Pod: its checks and its waits.

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use sandglass_crds::{Outcome, Phase, Plan, Runner, find_runner, validate};
use sandglass_store::Snapshot;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::Run;
use crate::executions::admission::Ticket;
use crate::executions::verdict::Verdict;

/// A run that waits this long is shown as `Pending`. A shorter wait is not worth a write.
const PENDING_AFTER: Duration = Duration::from_secs(5);

impl Run {
    pub(super) fn admit(&mut self) -> Result<(Arc<Runner>, Plan, Ticket), Verdict> {
        let (context, spec) = (&self.context, &self.execution.spec);
        let rejected = |rejection| Verdict::new(Outcome::Rejected, rejection);
        let runners = context.pools.runners();
        let found = find_runner(&spec.language, runners.iter().map(Arc::as_ref)).map_err(rejected)?;
        let runner =
            runners.iter().find(|runner| std::ptr::eq(runner.as_ref(), found)).expect("it is one of them");
        self.status.runner = Some(runner.name_any());
        self.runner = Some(runner.clone());

        let plan = validate(spec, runner, &self.tenant, &context.settings).map_err(rejected)?;
        if spec.workspace.as_ref().is_some_and(|workspace| !workspace.fresh)
            && spec.session.is_none()
            && context.store.is_none()
        {
            return Err(Verdict::new(
                Outcome::Rejected,
                "this installation has no file store, so it keeps no workspaces: see the chart value `storage`",
            ));
        }
        let queue_limit = context.settings.limits.queued_runs;
        let ticket = context.admission.admit(
            &self.tenant,
            &self.allowance,
            queue_limit,
            spec.keep_seconds.unwrap_or(0),
        );
        let ticket = ticket.map_err(|overload| {
            let seconds = overload.retry_seconds();
            Verdict {
                retry_after_seconds: Some(seconds),
                ..Verdict::unavailable(format!("{overload}; retry in {seconds} s"))
            }
        })?;
        Ok((runner.clone(), plan, ticket))
    }

    /// Waits for the workspace first, so that a run which only waits for its turn holds no seat.
    pub(super) async fn wait_for_turn(&mut self, deadline: Instant) -> Result<(), Verdict> {
        let context = self.context.clone();
        if let Some(id) = self.workspace_id() {
            let turn = self.wait(context.turns.enter(id, 1), deadline).await?;
            self.passes.push(turn.ok_or_else(|| {
                Verdict::unavailable("an earlier call in this conversation is still running")
            })?);
        }
        let width = self.allowance.concurrent_runs;
        let seat = self.wait(context.seats.enter(self.tenant.clone(), width), deadline).await?;
        let busy = || {
            Verdict::unavailable(format!(
                "this caller's {width} runs at once (`concurrentRuns`) were all in use"
            ))
        };
        self.passes.push(seat.ok_or_else(busy)?);
        Ok(())
    }

    pub(super) async fn load_workspace(&mut self, deadline: Instant) -> Result<(), Verdict> {
        let (Some(store), Some(id)) = (&self.context.store, self.workspace_id()) else { return Ok(()) };
        if self.execution.spec.workspace.as_ref().is_some_and(|workspace| workspace.fresh) {
            self.workspace = Some(Snapshot::empty(id));
            return Ok(());
        }
        let idle = Duration::from_secs(self.context.settings.retention.workspace_idle_seconds.into());
        let visit = tokio::time::timeout_at(deadline, store.visit(id, idle)).await;
        let snapshot =
            visit.map_err(|_| Verdict::unavailable("the file store did not answer"))?.map_err(|error| {
                warn!(error = error.detail(), "cannot read a workspace");
                Verdict::unavailable(error)
            })?;
        self.notes.extend(snapshot.expiry_notice());
        self.workspace = Some(snapshot);
        Ok(())
    }

    /// Waits for `step`, which must be safe to cancel. Gives nothing if `deadline` comes first.
    pub(super) async fn wait<T>(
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
                    self.record.show(&self.status).await;
                }
            }
        }
    }
}
