//! Lets a leader stop at a point where the next one can carry on.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// While a run holds this, a graceful shutdown waits for it.
pub type CriticalSection = TaskTrackerToken;

/// A run is in a critical section from its claim to its delivery, and from its exit to its final status.
#[derive(Default)]
pub struct Shutdown {
    requested: CancellationToken,
    sections: TaskTracker,
}

impl Shutdown {
    /// Stops runs from entering a critical section, and waits for those that are in one.
    pub async fn drain(&self) {
        self.requested.cancel();
        self.sections.close();
        self.sections.wait().await;
    }

    /// Never returns once a shutdown has begun, which leaves the run to the next leader.
    pub async fn enter_critical_section(&self) -> CriticalSection {
        let section = self.sections.token();
        if self.requested.is_cancelled() {
            drop(section);
            return std::future::pending().await;
        }
        section
    }
}
