//! Waits for an Execution to end, and says what is known when it does not.

use std::time::Duration;

use async_trait::async_trait;
use sandglass_crds::{ExecutionStatus, Outcome, Phase, Plan};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{
    api::Executions,
    watch::{News, Subscription},
};

/// A watch can die without a sign, so a call that has had no news for this long reads for itself.
pub(super) const POLL: Duration = Duration::from_secs(5);
/// Lets the operator's own verdict, which names the cause, arrive first.
const START_GRACE: Duration = Duration::from_secs(3);
/// The same for a run that the operator has shown to be in its queue. Under load, its verdict comes later.
const QUEUED_GRACE: Duration = Duration::from_secs(20);
const RETRY_SECONDS: u32 = 5;

/// Hears each status of a run that has not ended, and the last one again every few seconds.
#[async_trait]
pub trait Progress: Send + Sync {
    async fn report(&mut self, status: &ExecutionStatus);
}

pub struct Wait<'a> {
    pub api: &'a Executions,
    pub name: &'a str,
    pub plan: Plan,
    /// Whether a repeat of the call can collect the result, so that the run should outlive this one.
    pub detachable: bool,
    pub disconnected: &'a CancellationToken,
    pub stopping: &'a CancellationToken,
}

/// Why a call stopped waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason {
    Disconnected,
    Stopping,
    Overdue,
    Deleted,
}

impl Wait<'_> {
    pub async fn until_finished(
        &self,
        mut subscription: Subscription,
        mut status: ExecutionStatus,
        mut progress: Option<Box<dyn Progress>>,
    ) -> ExecutionStatus {
        let (began, mut claimed_after) = (Instant::now(), None);
        let reason = loop {
            if status.outcome.is_some() {
                return status;
            }
            if was_claimed(&status) {
                claimed_after.get_or_insert_with(|| began.elapsed());
            }
            if let Some(progress) = &mut progress {
                progress.report(&status).await;
            }
            let news = tokio::select! {
                biased;
                () = self.disconnected.cancelled() => break Reason::Disconnected,
                () = self.stopping.cancelled() => break Reason::Stopping,
                () = sleep_until(began + overdue_after(&self.plan, &status, claimed_after)) => break Reason::Overdue,
                news = subscription.next() => news,
                () = sleep(POLL) => News::ReadAgain,
            };
            match news {
                News::Status(latest) => status = (*latest).clone(),
                News::ReadAgain => match self.api.get(self.name).await {
                    Ok(seen) => status = seen.status,
                    Err(error) if error.code() == Some(404) => break Reason::Deleted,
                    Err(error) => {
                        tracing::warn!(execution = self.name, %error, "cannot read an Execution")
                    }
                },
            }
        };
        self.give_up(reason, status).await
    }

    async fn give_up(&self, reason: Reason, last_seen: ExecutionStatus) -> ExecutionStatus {
        tracing::info!(execution = self.name, ?reason, "stopped waiting");
        if self.detachable && matches!(reason, Reason::Disconnected | Reason::Stopping) {
            let message = "The gateway stopped waiting, and the run goes on. Repeat the call with the same \
                           idempotency_key to get its result.";
            return ExecutionStatus {
                outcome: Some(Outcome::Lost),
                message: Some(message.into()),
                ..last_seen
            };
        }
        match self.api.cancel(self.name).await {
            Ok(seen) => conclude(reason, seen.status, true),
            Err(error) => {
                tracing::warn!(execution = self.name, %error, "cannot cancel an Execution");
                conclude(reason, last_seen, false)
            }
        }
    }
}

/// Whether the code may have been delivered.
pub fn was_claimed(status: &ExecutionStatus) -> bool {
    status.pod.is_some() || status.start_time.is_some() || status.phase == Some(Phase::Running)
}

/// How long a call waits in all, given the last status and when the call saw the run get a sandbox.
fn overdue_after(
    plan: &Plan,
    status: &ExecutionStatus,
    claimed_after: Option<Duration>,
) -> Duration {
    let start = Duration::from_secs(plan.start_timeout_seconds.into());
    let timeout = Duration::from_secs(plan.timeout_seconds.into());
    match claimed_after {
        Some(claimed) => {
            (claimed + status.overdue_after(timeout)).max(start + START_GRACE + timeout)
        }
        None if status.phase == Some(Phase::Pending) => start + QUEUED_GRACE,
        None => start + START_GRACE,
    }
}

/// The operator's claim is conditional on the Execution being unchanged. So a run that was unclaimed when its
/// cancel was stored can never start, and only then is it safe to say that the code did not run.
fn conclude(reason: Reason, status: ExecutionStatus, cancelled: bool) -> ExecutionStatus {
    if status.outcome.is_some() {
        return status;
    }
    let was_queued = reason == Reason::Overdue && status.phase == Some(Phase::Pending);
    let cause = match reason {
        Reason::Overdue if was_queued => {
            "The run was still queued for a sandbox when its time to start ran out"
        }
        Reason::Disconnected => "The client disconnected",
        Reason::Stopping => "The gateway is shutting down",
        Reason::Overdue => "The Sandglass operator did not answer in time, and may be down",
        Reason::Deleted => "The Execution was deleted before it ended",
    };
    let (outcome, consequence) = match (cancelled, was_claimed(&status), reason) {
        (true, false, _) => (
            Outcome::Unavailable,
            "The code did not run, so it is safe to retry.",
        ),
        (true, true, Reason::Overdue) => (
            Outcome::Lost,
            "The code may have run, and is being cancelled.",
        ),
        (true, true, _) => (
            Outcome::Cancelled,
            "The code may have run in part, and is being cancelled.",
        ),
        (false, _, Reason::Deleted) => (Outcome::Lost, "The code may have run."),
        (false, ..) => (
            Outcome::Lost,
            "The run could not be cancelled, so the code may have run or may yet.",
        ),
    };
    ExecutionStatus {
        outcome: Some(outcome),
        message: Some(format!("{cause}. {consequence}")),
        retry_after_seconds: (was_queued && outcome == Outcome::Unavailable)
            .then_some(RETRY_SECONDS),
        ..status
    }
}

#[cfg(test)]
mod tests {
    use sandglass_crds::{FileName, Transfer};

    use super::*;

    #[test]
    fn a_call_waits_longer_only_for_what_the_operator_has_shown() {
        let plan = Plan {
            timeout_seconds: 30,
            start_timeout_seconds: 25,
            memory_mb: 256,
            max_memory_mb: 256,
            entrypoint: FileName::new("main.py").unwrap(),
            additional_files: Vec::new(),
            packages: Vec::new(),
        };
        for (phase, slow_transfer, claimed_after, expected) in [
            (None, None, None, 28),
            (Some(Phase::Pending), None, None, 45),
            (Some(Phase::Running), None, Some(0), 58),
            (Some(Phase::Running), None, Some(20), 75),
            (Some(Phase::Running), Some(Transfer::FilesIn), Some(0), 175),
            (Some(Phase::Running), Some(Transfer::FilesOut), Some(0), 295),
        ] {
            let status = ExecutionStatus {
                phase,
                slow_transfer,
                ..ExecutionStatus::default()
            };
            let wait = overdue_after(&plan, &status, claimed_after.map(Duration::from_secs));
            assert_eq!(wait.as_secs(), expected, "{status:?}");
        }
    }

    #[test]
    fn a_run_that_the_operator_had_queued_is_not_reported_as_an_outage() {
        let queued = ExecutionStatus {
            phase: Some(Phase::Pending),
            ..ExecutionStatus::default()
        };
        let concluded = conclude(Reason::Overdue, queued, true);
        assert_eq!(concluded.retry_after_seconds, Some(RETRY_SECONDS));
        assert!(concluded.message.unwrap().contains("still queued"));
    }

    #[test]
    fn the_code_is_said_not_to_have_run_only_when_that_is_certain() {
        let pending = ExecutionStatus::default();
        let running = ExecutionStatus {
            phase: Some(Phase::Running),
            ..pending.clone()
        };
        let done = ExecutionStatus {
            outcome: Some(Outcome::Ok),
            ..pending.clone()
        };
        for (reason, status, cancelled, outcome) in [
            (Reason::Overdue, &pending, true, Outcome::Unavailable),
            (Reason::Stopping, &pending, true, Outcome::Unavailable),
            (Reason::Overdue, &pending, false, Outcome::Lost),
            (Reason::Deleted, &pending, false, Outcome::Lost),
            (Reason::Overdue, &running, true, Outcome::Lost),
            (Reason::Stopping, &running, true, Outcome::Cancelled),
            (Reason::Overdue, &done, true, Outcome::Ok),
        ] {
            let concluded = conclude(reason, status.clone(), cancelled);
            assert_eq!(
                concluded.outcome,
                Some(outcome),
                "{reason:?} {status:?} {cancelled}"
            );
        }
    }
}
