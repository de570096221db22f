//! How long each step after a claim may take. The gateway's, the operator's and the Pod's deadlines all derive
//! from these and from the run's [`RunPlan`], so none of the three gives up while another is still in time.

use std::time::Duration;

use crate::{ExecutionStatus, RunPlan, Transfer};

/// For copying a workspace into a sandbox, and again for copying its changes out and committing them.
pub const TRANSFER_TIME: Duration = Duration::from_secs(120);
/// A transfer that has taken this long is shown in the status, as `slowTransfer`.
pub const SLOW_TRANSFER: Duration = Duration::from_secs(5);
/// For the supervisor to stop a program, after its timeout or a cancel, and to report that.
pub const STOP_TIME: Duration = Duration::from_secs(10);
/// For a standby operator to become the leader and connect to the sandbox.
pub const TAKEOVER_TIME: Duration = Duration::from_secs(25);

/// The most that a run can take beyond its timeout, from its claim to its result.
pub const MAX_OVERHEAD: Duration = TRANSFER_TIME
    .saturating_mul(2)
    .saturating_add(STOP_TIME)
    .saturating_add(TAKEOVER_TIME.saturating_mul(2));

impl RunPlan {
    /// The time limits of installing and of the program, together.
    pub fn timeout(&self) -> Duration {
        let install_seconds = self.install_seconds.unwrap_or(0);
        Duration::from_secs(u64::from(self.timeout_seconds) + u64::from(install_seconds))
    }
}

impl ExecutionStatus {
    /// How long after its claim a run is overdue, given the transfers that it has been slow in so far.
    /// `timeout` stands in for the plan's, which an operator of the first release does not record.
    pub fn overdue_after(&self, timeout: Duration) -> Duration {
        let transfers = match self.slow_transfer {
            None => 0,
            Some(Transfer::FilesIn) => 1,
            Some(Transfer::FilesOut) => 2,
        };
        self.plan.as_ref().map_or(timeout, RunPlan::timeout)
            + TRANSFER_TIME * transfers
            + TAKEOVER_TIME
    }
}
