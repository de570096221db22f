//! Refuses a run at once when a limit on rate or queue length is met.
//!
//! Only the leader admits, so these limits hold over all gateway replicas, and for kubectl.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sandglass_crds::{Allowance, Tenant};
use tokio::time::Instant;

use crate::metrics::Metrics;

const MINUTE: Duration = Duration::from_secs(60);
pub const QUEUE_RETRY_SECONDS: u32 = 5;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Overload {
    #[error("this caller's limit of {limit} runs a minute (`runsPerMinute`) is used up")]
    Rate { limit: u32, retry_seconds: u32 },
    #[error("this caller already has {0} runs waiting (`queuedRuns`)")]
    OwnQueue(u32),
    #[error("{0} runs are already waiting (`limits.queuedRuns`)")]
    Queue(usize),
    #[error("Executions that asked to be kept fill the room for finished ones (`retention`)")]
    Kept,
}

impl Overload {
    pub fn retry_seconds(&self) -> u32 {
        match self {
            Self::Rate { retry_seconds, .. } => *retry_seconds,
            Self::OwnQueue(_) | Self::Queue(_) => QUEUE_RETRY_SECONDS,
            Self::Kept => 60,
        }
    }

    fn label(&self) -> &'static str {
        match self {
            Self::Rate { .. } => "rate",
            Self::OwnQueue(_) => "caller_queue",
            Self::Queue(_) => "queue",
            Self::Kept => "retention",
        }
    }
}

#[derive(Clone)]
pub struct Admission {
    ledger: Arc<Mutex<Ledger>>,
    metrics: Arc<Metrics>,
}

/// A place in the queue, given up when dropped.
pub struct Ticket {
    admission: Admission,
    tenant: Tenant,
}

#[derive(Default)]
struct Ledger {
    accounts: HashMap<Tenant, Account>,
    queued: usize,
    /// Absent until the finished Executions have been counted.
    max_keep_seconds: Option<u32>,
    is_paused: bool,
}

struct Account {
    queued: u32,
    /// When its whole minute's allowance will be back.
    rested: Instant,
}

impl Admission {
    pub fn new(metrics: Arc<Metrics>) -> Self {
        Self { ledger: Arc::default(), metrics }
    }

    pub fn admit(
        &self,
        tenant: &Tenant,
        allowance: &Allowance,
        queue_limit: usize,
        keep_seconds: u32,
    ) -> Result<Ticket, Overload> {
        if let Err(overload) =
            self.ledger().admit(tenant, allowance, queue_limit, keep_seconds, Instant::now())
        {
            self.metrics.refusals.get_or_create(&[("limit", overload.label().into())]).inc();
            return Err(overload);
        }
        self.metrics.queued.inc();
        Ok(Ticket { admission: self.clone(), tenant: tenant.clone() })
    }

    /// Called every few seconds, which also makes it the time to forget idle tenants.
    pub fn set_max_keep(&self, seconds: u32) {
        let (mut ledger, now) = (self.ledger(), Instant::now());
        ledger.max_keep_seconds = Some(seconds);
        ledger.accounts.retain(|_, account| account.queued > 0 || account.rested > now);
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.ledger().is_paused = is_paused;
        self.metrics.admission_paused.set(is_paused.into());
    }

    /// Whether the budget of writes to etcd is overdrawn.
    pub fn is_paused(&self) -> bool {
        self.ledger().is_paused
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.admission.ledger().leave(&self.tenant);
        self.admission.metrics.queued.dec();
    }
}

impl Ledger {
    fn admit(
        &mut self,
        tenant: &Tenant,
        allowance: &Allowance,
        queue_limit: usize,
        keep_seconds: u32,
        now: Instant,
    ) -> Result<(), Overload> {
        let account = self.accounts.entry(tenant.clone()).or_insert(Account { queued: 0, rested: now });
        let limit = allowance.runs_per_minute;
        let rested = account.rested.max(now) + MINUTE.checked_div(limit).unwrap_or(2 * MINUTE);
        let too_soon = rested.saturating_duration_since(now + MINUTE);
        if !too_soon.is_zero() {
            Err(Overload::Rate { limit, retry_seconds: too_soon.as_secs_f32().ceil() as u32 })
        } else if account.queued >= allowance.queued_runs {
            Err(Overload::OwnQueue(account.queued))
        } else if self.queued >= queue_limit {
            Err(Overload::Queue(self.queued))
        } else if self.max_keep_seconds.is_some_and(|max| keep_seconds > max) {
            Err(Overload::Kept)
        } else {
            (account.rested, account.queued, self.queued) = (rested, account.queued + 1, self.queued + 1);
            Ok(())
        }
    }

    fn leave(&mut self, tenant: &Tenant) {
        self.queued -= 1;
        self.accounts.entry(tenant.clone()).and_modify(|account| account.queued -= 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tenant(namespace: &str) -> Tenant {
        Tenant { namespace: namespace.into(), caller: None }
    }

    #[test]
    fn a_minute_of_runs_may_come_at_once_and_the_next_is_told_when() {
        let (mut ledger, start) = (Ledger::default(), Instant::now());
        let allowance = Allowance { runs_per_minute: 3, ..Allowance::default() };
        let mut admit = |name, second| {
            ledger.admit(&tenant(name), &allowance, 99, 0, start + Duration::from_secs(second))
        };
        assert!((0..3).all(|_| admit("a", 0).is_ok()));
        assert_eq!(admit("a", 5), Err(Overload::Rate { limit: 3, retry_seconds: 15 }));
        assert_eq!((admit("b", 5), admit("a", 20)), (Ok(()), Ok(())));
    }

    #[test]
    fn queues_are_bounded_for_each_and_for_all() {
        let (mut ledger, now) = (Ledger::default(), Instant::now());
        let allowance = Allowance { queued_runs: 1, ..Allowance::default() };
        let verdicts = ["a", "a", "b", "c"].map(|name| ledger.admit(&tenant(name), &allowance, 2, 0, now));
        assert_eq!(verdicts, [Ok(()), Err(Overload::OwnQueue(1)), Ok(()), Err(Overload::Queue(2))]);
        ledger.leave(&tenant("a"));
        assert_eq!(ledger.admit(&tenant("a"), &allowance, 2, 0, now), Ok(()));
    }
}
