//! How much Executions may write to etcd.
//!
//! Every write stores the whole object again until compaction, so deleting finished Executions does not
//! bound the database. Nor does refusing a run, which comes after its object was written. So when the budget
//! is overdrawn, the Runners get a condition on which an admission policy refuses the create itself.

use std::time::Duration;

use sandglass_crds::MIB;
use tokio::time::Instant;

use crate::pools::Finding;

const MINUTE: Duration = Duration::from_secs(60);

/// Which new Executions the API server refuses. Large ones go first, as they cause a flood and most calls are small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pause {
    LargeRequests,
    AllRequests,
}

pub struct Budget {
    mb_per_minute: u32,
    /// When all that was written will have been paid for.
    paid: Instant,
    pause: Option<Pause>,
}

impl Budget {
    pub fn new(mb_per_minute: u32, now: Instant) -> Self {
        Self { mb_per_minute: mb_per_minute.max(1), paid: now, pause: None }
    }

    pub fn charge(&mut self, bytes: u64, now: Instant) {
        self.paid =
            self.paid.max(now) + MINUTE.mul_f64(bytes as f64 / (u64::from(self.mb_per_minute) * MIB) as f64);
    }

    /// The pause, if it has changed. A minute's budget may be spent at once. A pause is lifted only some
    /// way below the debt that began it, so that it does not flap.
    pub fn review(&mut self, now: Instant) -> Option<Option<Pause>> {
        let debt = self.paid.saturating_duration_since(now).as_secs();
        let applies =
            |&(pause, from): &(Pause, u64)| debt >= if self.pause >= Some(pause) { from - 10 } else { from };
        let pause = [(Pause::AllRequests, 120), (Pause::LargeRequests, 60)]
            .into_iter()
            .find(applies)
            .map(|(pause, _)| pause);
        (std::mem::replace(&mut self.pause, pause) != pause).then_some(pause)
    }

    pub fn explain(&self, pause: Pause) -> Finding {
        let which = if pause == Pause::LargeRequests { "large ones" } else { "new ones" };
        let message = format!(
            "Executions have written more than {} MiB a minute to etcd (`limits.writeMbPerMinute`), so {which} are refused; retry in 30 s",
            self.mb_per_minute
        );
        Finding { holds: true, reason: format!("{pause:?}"), message }
    }
}

#[cfg(test)]
mod tests {
    use super::Pause::*;
    use super::*;

    #[test]
    fn a_flood_pauses_large_requests_then_all_and_time_lifts_it() {
        let start = Instant::now();
        let mut budget = Budget::new(60, start);
        for (second, mib, expected) in [
            (0, 59, None),
            (0, 2, Some(Some(LargeRequests))),
            (5, 0, None),
            (5, 65, Some(Some(AllRequests))),
            (17, 0, Some(Some(LargeRequests))),
            (77, 0, Some(None)),
            (9000, 59, None),
        ] {
            let now = start + Duration::from_secs(second);
            budget.charge(mib * MIB, now);
            assert_eq!(budget.review(now), expected, "at {second} s");
        }
    }
}
