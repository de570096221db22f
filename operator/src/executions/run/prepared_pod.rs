//! What a run has to do with prepared Pods: it may use its conversation's, and says what the next one should be.

use std::time::Duration;

use sandglass_crds::{Mode, Outcome, Plan, Runner};
use tokio::time::{Instant, timeout};

use super::common::Run;
use super::planned::Planned;
use crate::executions::prepared::{Need, PreparedPod, Wish};
use crate::executions::verdict::Verdict;
use crate::sandbox::PoolKey;

/// The longest that a finished run's task spends on asking for the next Pod.
const ASKING_TIME: Duration = Duration::from_secs(5);

/// A Pod like the one that the run needs. A session keeps its own, and a check says nothing of the next run.
pub fn wish(runner: &Runner, validated: &Plan, pools: &[PoolKey], run: &Run) -> Option<Wish> {
    let spec = &run.execution.spec;
    if spec.session.is_some() || spec.mode == Mode::Check {
        return None;
    }
    Some(Wish {
        special_pool: pools
            .first()
            .filter(|_| pools.len() > 1)
            .map(|key| key.pool.clone()),
        network: run.needs_pod_network(),
        ..Wish::new(
            run.workspace_id()?,
            run.principal.clone(),
            runner,
            validated,
        )
    })
}

/// The Pod that was prepared for the run's conversation, if that serves the run sooner than a pool would.
pub async fn take(planned: &Planned, run: &mut Run) -> Result<Option<PreparedPod>, Verdict> {
    let (context, spec) = (run.context.clone(), &run.execution.spec);
    let Some((prepared, workspace)) = context.prepared.as_ref().zip(planned.workspace.as_ref())
    else {
        return Ok(None);
    };
    if spec.mode == Mode::Check || spec.workspace.as_ref().is_some_and(|it| it.fresh) {
        return Ok(None);
    }
    let need = Need {
        pools: &planned.pools,
        code: &spec.code,
        is_session: spec.session.is_some(),
        workspace,
        packages: planned.packages.as_ref(),
    };
    let (earlier, handover) = prepared.ask_for(&need);
    let had_use = earlier.is_some() || need.has_much_to_copy();
    if let Some((wish, earlier)) = run.next_pod.as_mut().zip(earlier) {
        wish.build_on(&earlier);
    }

    let mut pod = None;
    if let Some(handover) = handover {
        // The other half of the time is for a Pod from a pool.
        let deadline = Instant::now()
            + planned
                .start_deadline
                .saturating_duration_since(Instant::now())
                / 2;
        pod = run
            .queue_for(handover, deadline)
            .await?
            .and_then(Result::ok);
    }
    if let Some(offered) = &pod
        && !(offered.suits(&planned.pools, workspace, planned.packages.as_ref())
            && context
                .sandboxes
                .keep(&offered.sandbox.pod.name, run.charge())
                .await)
    {
        prepared.count_waste("unsuitable");
        pod = None;
    }
    if had_use {
        prepared.count_call(pod.is_some());
    }
    Ok(pod)
}

/// Call it when the run's result is written.
pub async fn prepare_next(run: &mut Run) {
    let context = run.context.clone();
    let Some((prepared, id)) = context.prepared.as_ref().zip(run.workspace_id()) else {
        return;
    };
    let status = &run.status;
    let has_ended = status.pod.is_some()
        && !matches!(
            status.outcome,
            None | Some(Outcome::Cancelled | Outcome::Unavailable | Outcome::Rejected)
        );
    // The caller learns the id of a conversation that it did not name only if that holds something.
    let can_go_on = run
        .execution
        .spec
        .workspace
        .as_ref()
        .is_some_and(|it| !it.fresh)
        || status.file_count.is_some()
        || !status.packages.is_empty();
    prepared.refresh(|other| other == id);
    if let Some(wish) = run.next_pod.take().filter(|_| has_ended && can_go_on) {
        let _ = timeout(ASKING_TIME, prepared.prepare(wish)).await;
    }
}
