//! Refuses a run at once when a limit on rate, queue length or retention is met.
//!
//! Only the leader has one, so these limits hold over all gateway replicas, and for kubectl.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sandglass_crds::{Allowance, Tenant};
use sandglass_process::is_within_share;
use tokio::time::Instant;

use super::retention::Room;
use crate::metrics::Metrics;

const MINUTE: Duration = Duration::from_secs(60);
pub const QUEUE_RETRY_SECONDS: u32 = 5;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Overload {
    #[error("this caller's limit of {limit} runs a minute (`runsPerMinute`) is used up")]
    Rate { limit: u32, retry_seconds: u32 },
    #[error("this caller already has {0} runs waiting (`queuedRuns`)")]
    OwnQueue(u32),
    #[error("{all} runs are already waiting (`limits.queuedRuns`), {own} of them this caller's")]
    Queue { all: usize, own: u32 },
    #[error(
        "Executions that asked to be kept fill this caller's share of the room for finished ones (`retention`)"
    )]
    Kept,
}

impl Overload {
    pub fn retry_seconds(&self) -> u32 {
        match self {
            Self::Rate { retry_seconds, .. } => *retry_seconds,
            Self::OwnQueue(_) | Self::Queue { .. } => QUEUE_RETRY_SECONDS,
            Self::Kept => 60,
        }
    }

    fn label(&self) -> &'static str {
        match self {
            Self::Rate { .. } => "rate",
            Self::OwnQueue(_) => "caller_queue",
            Self::Queue { .. } => "queue",
            Self::Kept => "retention",
        }
    }
}

#[derive(Clone)]
pub struct Limiter {
    counts: Arc<Mutex<Counts>>,
    metrics: Arc<Metrics>,
}

/// A place in the queue, given up when dropped.
pub struct QueueSlot {
    limiter: Limiter,
    tenant: Tenant,
}

#[derive(Default)]
struct Counts {
    queue_limit: usize,
    queued: usize,
    tenants: HashMap<Tenant, TenantCounts>,
    /// Absent until the finished Executions have been counted.
    room: Option<Room>,
}

struct TenantCounts {
    queued: u32,
    /// The state of its rate limit, a GCRA with a burst of one minute: when the whole burst is available again.
    refilled_at: Instant,
}

impl Limiter {
    pub fn new(queue_limit: usize, metrics: Arc<Metrics>) -> Self {
        Self {
            counts: Arc::new(Mutex::new(Counts {
                queue_limit,
                ..Counts::default()
            })),
            metrics,
        }
    }

    pub fn enqueue(
        &self,
        tenant: &Tenant,
        allowance: &Allowance,
        keep_seconds: u32,
    ) -> Result<QueueSlot, Overload> {
        if let Err(overload) = self
            .lock()
            .enqueue(tenant, allowance, keep_seconds, Instant::now())
        {
            self.metrics.count_refusal(overload.label());
            return Err(overload);
        }
        self.metrics.queued.inc();
        Ok(QueueSlot {
            limiter: self.clone(),
            tenant: tenant.clone(),
        })
    }

    /// Called every few seconds, which also makes it the time to forget idle tenants.
    pub fn set_room(&self, room: Room) {
        let (mut counts, now) = (self.lock(), Instant::now());
        counts.room = Some(room);
        counts
            .tenants
            .retain(|_, own| own.queued > 0 || own.refilled_at > now);
    }

    fn lock(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for QueueSlot {
    fn drop(&mut self) {
        self.limiter.lock().dequeue(&self.tenant);
        self.limiter.metrics.queued.dec();
    }
}

impl Counts {
    fn enqueue(
        &mut self,
        tenant: &Tenant,
        allowance: &Allowance,
        keep_seconds: u32,
        now: Instant,
    ) -> Result<(), Overload> {
        let own = self.tenants.entry(tenant.clone()).or_insert(TenantCounts {
            queued: 0,
            refilled_at: now,
        });
        let limit = allowance.runs_per_minute;
        let refilled_at =
            own.refilled_at.max(now) + MINUTE.checked_div(limit).unwrap_or(2 * MINUTE);
        let too_soon = refilled_at.saturating_duration_since(now + MINUTE);
        if !too_soon.is_zero() {
            return Err(Overload::Rate {
                limit,
                retry_seconds: too_soon.as_secs_f32().ceil() as u32,
            });
        }
        if own.queued >= allowance.queued_runs {
            return Err(Overload::OwnQueue(own.queued));
        }
        if !is_within_share(
            own.queued.into(),
            1,
            (self.queue_limit - self.queued) as u64,
        ) {
            return Err(Overload::Queue {
                all: self.queued,
                own: own.queued,
            });
        }
        if self
            .room
            .as_ref()
            .is_some_and(|room| !room.allows(tenant, keep_seconds))
        {
            return Err(Overload::Kept);
        }
        own.refilled_at = refilled_at;
        own.queued += 1;
        self.queued += 1;
        Ok(())
    }

    fn dequeue(&mut self, tenant: &Tenant) {
        self.queued -= 1;
        if let Some(own) = self.tenants.get_mut(tenant) {
            own.queued -= 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tenant(namespace: &str) -> Tenant {
        Tenant {
            namespace: namespace.into(),
            caller: None,
        }
    }

    fn counts(queue_limit: usize) -> Counts {
        Counts {
            queue_limit,
            ..Counts::default()
        }
    }

    #[test]
    fn a_minute_of_runs_may_come_at_once_and_the_next_is_told_when() {
        let (mut counts, start) = (counts(99), Instant::now());
        let allowance = Allowance {
            runs_per_minute: 3,
            ..Allowance::default()
        };
        let mut enqueue = |name, second| {
            counts.enqueue(
                &tenant(name),
                &allowance,
                0,
                start + Duration::from_secs(second),
            )
        };
        assert!((0..3).all(|_| enqueue("a", 0).is_ok()));
        assert_eq!(
            enqueue("a", 5),
            Err(Overload::Rate {
                limit: 3,
                retry_seconds: 15
            })
        );
        assert_eq!((enqueue("b", 5), enqueue("a", 20)), (Ok(()), Ok(())));
    }

    #[test]
    fn queues_are_bounded_for_each_and_for_all() {
        let (mut counts, now) = (counts(2), Instant::now());
        let allowance = Allowance {
            queued_runs: 1,
            ..Allowance::default()
        };
        let verdicts =
            ["a", "a", "b", "c"].map(|name| counts.enqueue(&tenant(name), &allowance, 0, now));
        assert_eq!(
            verdicts,
            [
                Ok(()),
                Err(Overload::OwnQueue(1)),
                Ok(()),
                Err(Overload::Queue { all: 2, own: 0 })
            ]
        );
        counts.dequeue(&tenant("a"));
        assert_eq!(counts.enqueue(&tenant("a"), &allowance, 0, now), Ok(()));
    }

    #[test]
    fn four_flooding_callers_leave_a_fifth_its_share_of_the_queue() {
        let (mut counts, now) = (counts(256), Instant::now());
        let mut enqueue = |name| {
            counts
                .enqueue(&tenant(name), &Allowance::default(), 0, now)
                .is_ok()
        };
        let admitted = ["a", "b", "c", "d"]
            .into_iter()
            .cycle()
            .take(300)
            .filter(|name| enqueue(name))
            .count();
        assert!((230..256).contains(&admitted), "{admitted}");
        assert!((0..10).all(|_| enqueue("fifth")));
    }
}
