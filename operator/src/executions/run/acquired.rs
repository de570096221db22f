//! The third stage: the run has a sandbox, from its session, prepared for its conversation, or from a pool.

use std::time::Duration;
use tokio::time::Instant;
use tracing::instrument;

use super::common::Run;
use super::finished::Finished;
use super::planned::Planned;
use super::{prepared_pod, session};
use crate::executions::limiter::QUEUE_RETRY_SECONDS;
use crate::executions::prepared::Contents;
use crate::executions::verdict::Verdict;
use crate::pools::{AcquireError, PodRequest, Sandbox};
use crate::sandbox::Reason;

/// The pool controller knows why no Pod came, so it gets this long past the deadline to say so.
const REFUSAL_TIME: Duration = Duration::from_secs(2);
const MAX_RETRY_SECONDS: u32 = 60;

pub struct Acquired {
    pub planned: Planned,
    pub sandbox: Sandbox,
    /// What the sandbox was given ahead of the run.
    pub contents: Option<Contents>,
}

impl Acquired {
    #[instrument(skip_all)]
    pub async fn acquire(mut planned: Planned, run: &mut Run) -> Result<Self, Box<Finished>> {
        match find_sandbox(&mut planned, run).await {
            Ok((sandbox, contents)) => {
                planned.queue_slot = None;
                Ok(Self {
                    planned,
                    sandbox,
                    contents,
                })
            }
            Err(verdict) => Err(Finished::without_pod(verdict, planned.guards)),
        }
    }
}

async fn find_sandbox(
    planned: &mut Planned,
    run: &mut Run,
) -> Result<(Sandbox, Option<Contents>), Verdict> {
    if let Some(sandbox) = session::open(planned, run).await? {
        return Ok((sandbox, None));
    }
    if let Some(pod) = prepared_pod::take(planned, run).await? {
        return Ok((pod.sandbox, Some(pod.contents)));
    }
    let (source, deadline) = (run.context.sandboxes.clone(), planned.start_deadline);
    let request = PodRequest {
        keys: planned.pools.clone(),
        principal: run.principal.clone(),
        charge: run.charge(),
        deadline,
    };
    let asked = Instant::now();
    let answer = run
        .queue_for(source.acquire(request), deadline + REFUSAL_TIME)
        .await?;
    match answer.unwrap_or(Err(AcquireError::TimedOut { starting_pod: None })) {
        Ok(sandbox) => Ok((sandbox, None)),
        Err(error) => {
            Err(explain(error, asked, planned.validated.start_timeout_seconds, run).await)
        }
    }
}

async fn explain(
    error: AcquireError,
    asked: Instant,
    start_timeout_seconds: u32,
    run: &Run,
) -> Verdict {
    match error {
        AcquireError::StartFailed(failure) if failure.reason == Reason::NoCapacity => {
            let waited = asked.elapsed().as_secs();
            let cause = format!("there was no room for {waited} s: {}", failure.message);
            Verdict::overloaded(cause, QUEUE_RETRY_SECONDS)
        }
        AcquireError::StartFailed(failure) => Verdict::unavailable(failure.message),
        AcquireError::Memory(overdraft) => {
            run.context.metrics.count_refusal("caller_memory");
            if overdraft.is_temporary() {
                Verdict::overloaded(overdraft, QUEUE_RETRY_SECONDS)
            } else {
                Verdict::unavailable(overdraft)
            }
        }
        AcquireError::Backlog { expected_wait } => {
            run.context.metrics.count_refusal("backlog");
            let seconds = expected_wait.as_secs_f32().ceil() as u32;
            let cause = format!(
                "the runs ahead of it will take about {seconds} s to get their sandboxes, which is longer than it may \
                 wait ({start_timeout_seconds} s in all)"
            );
            Verdict::overloaded(cause, seconds.min(MAX_RETRY_SECONDS))
        }
        AcquireError::TimedOut { starting_pod } => {
            let late = format!("no sandbox was ready within {start_timeout_seconds} s");
            if let Some(pod) = starting_pod
                && let Some(warning) = run.context.sandboxes.last_warning(&pod).await
            {
                return Verdict::unavailable(format!("{late}: {warning}"));
            }
            Verdict::overloaded(
                format!("{late}: other runs were ahead, or the Pod was still starting"),
                QUEUE_RETRY_SECONDS,
            )
        }
    }
}
