//! When a sandbox whose Pod is being deleted may end.
//!
//! A drain evicts Pods without asking the operator. The sandbox uses its grace period to finish what it has begun.

use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

/// How long a result is kept for an operator that is not connected. A change of leader takes less.
const COLLECTION_TIME: Duration = Duration::from_secs(30);

pub struct Termination {
    /// PID 1 closes the other end on SIGTERM. Absent from then on.
    signal: Option<PipeReader>,
    is_released: bool,
    /// Until when the last result may still be asked for.
    result_kept_until: Option<Instant>,
}

impl Termination {
    pub fn new(signal: PipeReader) -> Self {
        Self {
            signal: Some(signal),
            is_released: false,
            result_kept_until: None,
        }
    }

    pub fn fd(&self) -> Option<BorrowedFd<'_>> {
        self.signal.as_ref().map(AsFd::as_fd)
    }

    pub fn on_signal(&mut self) {
        self.signal = None;
    }

    pub fn on_release(&mut self) {
        self.is_released = true;
    }

    /// Starts the time for collecting the result: when the run ends, and again for as long as an operator reads it.
    pub fn keep_result(&mut self, now: Instant) {
        self.result_kept_until = Some(now + COLLECTION_TIME);
    }

    /// When time alone could change the answer of [`Self::may_exit`].
    pub fn due(&self, now: Instant) -> Option<Instant> {
        self.result_kept_until
            .filter(|until| self.signal.is_none() && now < *until)
    }

    /// `is_in_use` says that a program runs, or that an operator is connected, whose job may be on its way.
    pub fn may_exit(&self, is_in_use: bool, now: Instant) -> bool {
        self.signal.is_none() && (self.is_released || (!is_in_use && self.due(now).is_none()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deleted_sandbox_stays_for_its_run_and_its_result_unless_it_is_released() {
        let now = Instant::now();
        let mut termination = Termination::new(std::io::pipe().unwrap().0);
        assert!(!termination.may_exit(false, now), "it is not deleted");

        termination.on_signal();
        assert!(termination.may_exit(false, now) && !termination.may_exit(true, now));

        termination.keep_result(now);
        assert!(!termination.may_exit(false, now));
        assert!(termination.may_exit(false, now + COLLECTION_TIME));

        termination.on_release();
        assert!(termination.may_exit(true, now));
    }
}
