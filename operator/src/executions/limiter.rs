//! Refuses a run at once when a limit on rate, queue length or retention is met.
//!
//! Only the leader has one, so these limits hold over all gateway replicas, and for kubectl.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sandglass_crds::{Allowances, Principal};
use sandglass_process::is_within_share;
use tokio::time::Instant;

use super::retention::Room;
use crate::metrics::Metrics;

const MINUTE: Duration = Duration::from_secs(60);
pub const QUEUE_RETRY_SECONDS: u32 = 5;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Overload {
    #[error("this {whose}'s limit of {limit} runs a minute (`runsPerMinute`) is used up")]
    Rate {
        whose: &'static str,
        limit: u32,
        retry_seconds: u32,
    },
    #[error("this {whose} already has {queued} runs waiting (`queuedRuns`)")]
    OwnQueue { whose: &'static str, queued: u32 },
    #[error("{all} runs are already waiting (`limits.queuedRuns`), {own} of them this caller's")]
    Queue { all: usize, own: u32 },
    #[error(
        "Executions that asked to be kept fill this caller's or user's share of the room for finished ones (`retention`)"
    )]
    Kept,
}

impl Overload {
    pub fn retry_seconds(&self) -> u32 {
        match self {
            Self::Rate { retry_seconds, .. } => *retry_seconds,
            Self::OwnQueue { .. } | Self::Queue { .. } => QUEUE_RETRY_SECONDS,
            Self::Kept => 60,
        }
    }

    fn label(&self) -> &'static str {
        match self {
            Self::Rate { .. } => "rate",
            Self::OwnQueue { .. } => "caller_queue",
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
    principal: Principal,
}

#[derive(Default)]
struct Counts {
    queue_limit: usize,
    queued: usize,
    /// The entry of a principal that is no user covers its whole tenant.
    principals: HashMap<Principal, OwnCounts>,
    /// Absent until the finished Executions have been counted.
    room: Option<Room>,
}

#[derive(Clone, Copy)]
struct OwnCounts {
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
        principal: &Principal,
        allowances: &Allowances,
        keep_seconds: u32,
    ) -> Result<QueueSlot, Overload> {
        if let Err(overload) =
            self.lock()
                .enqueue(principal, allowances, keep_seconds, Instant::now())
        {
            self.metrics.count_refusal(overload.label());
            return Err(overload);
        }
        self.metrics.queued.inc();
        Ok(QueueSlot {
            limiter: self.clone(),
            principal: principal.clone(),
        })
    }

    /// Called every few seconds, which also makes it the time to forget idle tenants and users.
    pub fn set_room(&self, room: Room) {
        let (mut counts, now) = (self.lock(), Instant::now());
        counts.room = Some(room);
        counts
            .principals
            .retain(|_, own| own.queued > 0 || own.refilled_at > now);
    }

    fn lock(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for QueueSlot {
    fn drop(&mut self) {
        self.limiter.lock().dequeue(&self.principal);
        self.limiter.metrics.queued.dec();
    }
}

impl Counts {
    fn enqueue(
        &mut self,
        principal: &Principal,
        allowances: &Allowances,
        keep_seconds: u32,
        now: Instant,
    ) -> Result<(), Overload> {
        let tenant = principal.whole_tenant();
        let user = (principal.user.is_some())
            .then(|| self.with_one_more(principal, allowances, now))
            .transpose()?;
        let all = self.with_one_more(&tenant, allowances, now)?;
        // One user may not fill its caller's queue, just as one caller may not fill the installation's.
        let free = allowances.of(&tenant.tenant).queued_runs - (all.queued - 1);
        if let Some(queued) = user.map(|user| user.queued - 1)
            && !is_within_share(queued.into(), 1, free.into())
        {
            return Err(Overload::OwnQueue {
                whose: "user",
                queued,
            });
        }
        let own = all.queued - 1;
        if !is_within_share(own.into(), 1, (self.queue_limit - self.queued) as u64) {
            return Err(Overload::Queue {
                all: self.queued,
                own,
            });
        }
        if (self.room.as_ref()).is_some_and(|room| !room.allows(principal, keep_seconds)) {
            return Err(Overload::Kept);
        }
        self.principals
            .extend(user.map(|user| (principal.clone(), user)));
        self.principals.insert(tenant, all);
        self.queued += 1;
        Ok(())
    }

    /// The principal's counts after one more run, if its own limits allow that run.
    fn with_one_more(
        &self,
        principal: &Principal,
        allowances: &Allowances,
        now: Instant,
    ) -> Result<OwnCounts, Overload> {
        let allowance = allowances.of_principal(principal);
        let whose = if principal.user.is_some() {
            "user"
        } else {
            "caller"
        };
        let OwnCounts {
            queued,
            refilled_at,
        } = (self.principals.get(principal).copied()).unwrap_or(OwnCounts {
            queued: 0,
            refilled_at: now,
        });
        let limit = allowance.runs_per_minute;
        let refilled_at = refilled_at.max(now) + MINUTE.checked_div(limit).unwrap_or(2 * MINUTE);
        let too_soon = refilled_at.saturating_duration_since(now + MINUTE);
        if !too_soon.is_zero() {
            let retry_seconds = too_soon.as_secs_f32().ceil() as u32;
            return Err(Overload::Rate {
                whose,
                limit,
                retry_seconds,
            });
        }
        if queued >= allowance.queued_runs {
            return Err(Overload::OwnQueue { whose, queued });
        }
        Ok(OwnCounts {
            queued: queued + 1,
            refilled_at,
        })
    }

    fn dequeue(&mut self, principal: &Principal) {
        self.queued -= 1;
        let user = principal.user.as_ref().map(|_| principal);
        for counted in user.into_iter().chain([&principal.whole_tenant()]) {
            if let Some(own) = self.principals.get_mut(counted) {
                own.queued -= 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use sandglass_crds::Tenant;

    use super::*;

    fn tenant(namespace: &str) -> Principal {
        let tenant = Tenant {
            namespace: namespace.into(),
            caller: None,
        };
        Principal { tenant, user: None }
    }

    fn user(name: &str) -> Principal {
        Principal {
            user: Some(name.into()),
            ..tenant("a")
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
        let mut allowances = Allowances::default();
        allowances.default.runs_per_minute = 3;
        let mut enqueue = |name, second| {
            counts.enqueue(
                &tenant(name),
                &allowances,
                0,
                start + Duration::from_secs(second),
            )
        };
        assert!((0..3).all(|_| enqueue("a", 0).is_ok()));
        assert_eq!(
            enqueue("a", 5),
            Err(Overload::Rate {
                whose: "caller",
                limit: 3,
                retry_seconds: 15
            })
        );
        assert_eq!((enqueue("b", 5), enqueue("a", 20)), (Ok(()), Ok(())));
    }

    #[test]
    fn queues_are_bounded_for_each_and_for_all() {
        let (mut counts, now) = (counts(2), Instant::now());
        let mut allowances = Allowances::default();
        allowances.default.queued_runs = 1;
        let verdicts =
            ["a", "a", "b", "c"].map(|name| counts.enqueue(&tenant(name), &allowances, 0, now));
        assert_eq!(
            verdicts,
            [
                Ok(()),
                Err(Overload::OwnQueue {
                    whose: "caller",
                    queued: 1
                }),
                Ok(()),
                Err(Overload::Queue { all: 2, own: 0 })
            ]
        );
        counts.dequeue(&tenant("a"));
        assert_eq!(counts.enqueue(&tenant("a"), &allowances, 0, now), Ok(()));
    }

    #[test]
    fn four_flooding_callers_leave_a_fifth_its_share_of_the_queue() {
        let (mut counts, now) = (counts(256), Instant::now());
        let mut enqueue = |name| {
            counts
                .enqueue(&tenant(name), &Allowances::default(), 0, now)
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

    #[test]
    fn a_user_over_its_rate_uses_up_nothing_of_its_callers() {
        let (mut counts, now) = (counts(99), Instant::now());
        let mut allowances = Allowances::default();
        allowances.default.runs_per_minute = 2;
        allowances.default.per_user.runs_per_minute = Some(1);
        let refusals = ["ana", "ana", "ana", "ben", "cy"].map(|name| {
            match counts.enqueue(&user(name), &allowances, 0, now) {
                Err(Overload::Rate { whose, .. }) => whose,
                other => other.map(|()| "none").unwrap(),
            }
        });
        assert_eq!(refusals, ["none", "user", "user", "none", "caller"]);
    }

    #[test]
    fn a_flooding_user_leaves_room_in_its_callers_queue() {
        let (mut counts, now) = (counts(256), Instant::now());
        let mut enqueue = |name| {
            counts
                .enqueue(&user(name), &Allowances::default(), 0, now)
                .is_ok()
        };
        assert_eq!((0..100).filter(|_| enqueue("flood")).count(), 51);
        assert!((0..10).all(|_| enqueue("quiet")));
    }
}
