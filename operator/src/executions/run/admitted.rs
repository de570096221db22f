//! The first stage: the request is valid and within its caller's limits, and its turn has come.

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use sandglass_crds::{Outcome, Plan, Runner, find_shared_runner, validate};
use tokio::time::Instant;
use tracing::instrument;

use super::common::{Guards, Run};
use super::session;
use crate::executions::concurrency::{Exhausted, Permit};
use crate::executions::limiter::{QUEUE_RETRY_SECONDS, QueueSlot};
use crate::executions::verdict::Verdict;

const BACKGROUND_RETRY_SECONDS: u32 = 30;

pub struct Admitted {
    pub runner: Arc<Runner>,
    pub validated: Plan,
    /// By when the run must have a sandbox.
    pub start_deadline: Instant,
    pub queue_slot: QueueSlot,
    pub guards: Guards,
}

impl Admitted {
    #[instrument(skip_all)]
    pub async fn admit(run: &mut Run) -> Result<Self, Verdict> {
        let (runner, validated) = check(run)?;
        session::check_is_free(run)?;
        let background_permit = background_permit(run)?;
        let (context, keep_seconds) = (&run.context, run.execution.spec.kept_seconds());
        let queue_slot = (context.limiter)
            .enqueue(&run.principal, &context.settings.allowances, keep_seconds)
            .map_err(|overload| Verdict::overloaded(&overload, overload.retry_seconds()))?;
        let start_deadline =
            run.arrived + Duration::from_secs(validated.start_timeout_seconds.into());
        let guards = Guards {
            background_permit,
            ..wait_for_turn(run, start_deadline).await?
        };
        // The run whose turn it waited for may have been a background one that now has the session.
        session::check_is_free(run)?;
        Ok(Self {
            runner,
            validated,
            start_deadline,
            queue_slot,
            guards,
        })
    }
}

fn check(run: &mut Run) -> Result<(Arc<Runner>, Plan), Verdict> {
    let (context, spec) = (&run.context, &run.execution.spec);
    let rejected = |rejection| Verdict::new(Outcome::Rejected, rejection);
    let runner =
        find_shared_runner(&spec.language, context.sandboxes.runners()).map_err(rejected)?;
    run.status.runner = Some(runner.name_any());
    let validated =
        validate(spec, &runner, &run.principal.tenant, &context.settings).map_err(rejected)?;

    let needs_store = spec
        .workspace
        .as_ref()
        .is_some_and(|workspace| !workspace.fresh)
        && spec.session.is_none();
    if needs_store && context.store.is_none() {
        let message = "this installation has no file store, so it keeps no workspaces: see the chart value `storage`";
        return Err(Verdict::new(Outcome::Rejected, message));
    }
    Ok((runner, validated))
}

fn background_permit(run: &Run) -> Result<Option<Permit>, Verdict> {
    if !run.execution.spec.background {
        return Ok(None);
    }
    let context = &run.context;
    match context
        .background_runs
        .try_acquire(&run.principal, &context.settings.allowances)
    {
        Ok(permit) => Ok(Some(permit)),
        Err(Exhausted { whose, limit }) => {
            context.metrics.count_refusal("background");
            let cause = format!(
                "this {whose} already has {limit} background runs (`backgroundRuns`); wait for one, or cancel it"
            );
            Err(Verdict::overloaded(cause, BACKGROUND_RETRY_SECONDS))
        }
    }
}

/// Locks the workspace first, so that a run which waits for its conversation does not count as a concurrent one.
async fn wait_for_turn(run: &mut Run, deadline: Instant) -> Result<Guards, Verdict> {
    let (context, mut guards) = (run.context.clone(), Guards::default());
    if let Some(id) = run.workspace_id() {
        guards.workspace_lock = run
            .queue_for(context.workspace_locks.acquire(id, 1), deadline)
            .await?;
        if guards.workspace_lock.is_none() {
            return Err(Verdict::overloaded(
                "an earlier call in this conversation is still running",
                QUEUE_RETRY_SECONDS,
            ));
        }
    }
    let (principal, allowances) = (run.principal.clone(), &context.settings.allowances);
    let permit = context.concurrent_runs.acquire(&principal, allowances);
    guards.concurrency_permit = run.queue_for(permit, deadline).await?;
    if guards.concurrency_permit.is_none() {
        let permit = context.concurrent_runs.try_acquire(&principal, allowances);
        guards.concurrency_permit = Some(permit.map_err(|Exhausted { whose, limit }| {
            let cause =
                format!("this {whose}'s {limit} runs at once (`concurrentRuns`) were all in use");
            Verdict::overloaded(cause, QUEUE_RETRY_SECONDS)
        })?);
    }
    Ok(guards)
}
