//! How much Executions may write to etcd.
//!
//! Every write stores the whole object again until compaction, so deleting finished Executions does not
//! bound the database. Nor does refusing a run, which comes after its object was written. So when the budget
//! is overdrawn, the Runners get a condition on which an admission policy refuses the create itself.

use std::time::Duration;

use sandglass_crds::MIB;
use tokio::time::Instant;

use crate::pools::ConditionValue;

const MINUTE: Duration = Duration::from_secs(60);
/// A throttle is lifted only this far below the debt that began it, so that it does not flap.
const HYSTERESIS_SECONDS: u64 = 10;

/// Which new Executions the API server refuses. Large ones go first, as they cause a flood and most calls are small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Throttle {
    LargeRequests,
    AllRequests,
}

pub struct WriteBudget {
    mb_per_minute: u32,
    /// When all that was written will have been covered by the rate. The time until then is the debt.
    repaid_at: Instant,
    throttle: Option<Throttle>,
}

impl WriteBudget {
    pub fn new(mb_per_minute: u32, now: Instant) -> Self {
        Self {
            mb_per_minute: mb_per_minute.max(1),
            repaid_at: now,
            throttle: None,
        }
    }

    pub fn charge(&mut self, bytes: u64, now: Instant) {
        self.repaid_at = self.repaid_at.max(now)
            + MINUTE.mul_f64(bytes as f64 / (u64::from(self.mb_per_minute) * MIB) as f64);
    }

    pub fn throttle(&self) -> Option<Throttle> {
        self.throttle
    }

    /// Updates the throttle, and gives whether it changed. A minute's budget may be spent at once.
    pub fn review(&mut self, now: Instant) -> bool {
        let debt_seconds = self.repaid_at.saturating_duration_since(now).as_secs();
        let applies = |throttle: Throttle, threshold: u64| {
            let is_in_force = self.throttle >= Some(throttle);
            debt_seconds
                >= if is_in_force {
                    threshold - HYSTERESIS_SECONDS
                } else {
                    threshold
                }
        };
        let throttle = if applies(Throttle::AllRequests, 120) {
            Some(Throttle::AllRequests)
        } else {
            applies(Throttle::LargeRequests, 60).then_some(Throttle::LargeRequests)
        };
        std::mem::replace(&mut self.throttle, throttle) != throttle
    }

    pub fn explain(&self, throttle: Throttle) -> ConditionValue {
        let which = if throttle == Throttle::LargeRequests {
            "large ones"
        } else {
            "new ones"
        };
        let message = format!(
            "Executions have written more than {} MiB a minute to etcd (`limits.writeMbPerMinute`), so {which} are refused; retry in 30 s",
            self.mb_per_minute
        );
        ConditionValue {
            is_true: true,
            reason: format!("{throttle:?}"),
            message,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Throttle::*;
    use super::*;

    #[test]
    fn a_flood_pauses_large_requests_then_all_and_time_lifts_it() {
        let start = Instant::now();
        let mut budget = WriteBudget::new(60, start);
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
            assert_eq!(
                budget.review(now).then(|| budget.throttle()),
                expected,
                "at {second} s"
            );
        }
    }
}
