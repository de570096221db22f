//! What the proxy remembers of each sandbox Pod: its newest grant, and what its run has used.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use sandglass_process::{FairSemaphore, Share};
use sandglass_protocol::grant::{Grant, GrantError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::refusal::Refusal;
use crate::settings::Limits;

/// Gives the milliseconds since 1970, which grants expire by.
pub type Clock = fn() -> u64;

pub fn system_clock() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_millis() as u64
}

/// The Pods that have shown a valid grant, by name. Only the operator signs grants, so its quota bounds their number.
pub struct Pods {
    by_name: Mutex<HashMap<String, Arc<Pod>>>,
    connections: FairSemaphore<String>,
    limits: Limits,
    clock: Clock,
}

pub struct Pod {
    run: watch::Sender<Run>,
    /// A session's connections can outlast a run, and then count against the next.
    connections: Arc<Semaphore>,
    bytes: AtomicU64,
    limits: Limits,
    clock: Clock,
}

struct Run {
    grant: Arc<Grant>,
    mirror_client: Arc<sandglass_mirror::Client>,
}

/// Room for one open connection, in its run's limit and in the replica's. It is given back on drop.
pub struct Permit {
    _of_run: OwnedSemaphorePermit,
    _of_replica: Share<String>,
}

impl Pods {
    pub fn new(limits: Limits, clock: Clock) -> Self {
        Self {
            by_name: Mutex::default(),
            connections: FairSemaphore::new(limits.connections.get().into()),
            limits,
            clock,
        }
    }

    /// The Pod of a grant that has been checked. The grant replaces the Pod's own if it is newer.
    pub fn admit(&self, grant: &Arc<Grant>) -> Arc<Pod> {
        let mut by_name = self.lock();
        let pod = by_name
            .entry(grant.pod.clone())
            .or_insert_with(|| Arc::new(Pod::new(grant.clone(), self.limits, self.clock)));
        pod.renew(grant);
        pod.clone()
    }

    pub fn reserve(&self, pod: &Pod) -> Result<Permit, Refusal> {
        pod.check_bytes()?;
        let of_run = pod.connections.clone().try_acquire_owned();
        let limit = self.limits.connections_per_run.get();
        Ok(Permit {
            _of_run: of_run.map_err(|_| Refusal::Connections(limit))?,
            _of_replica: (self.connections.try_acquire(&pod.grant().pod, 1))
                .ok_or(Refusal::Busy)?,
        })
    }

    /// Forgets the Pods whose newest grant has lapsed. Their older grants have too, so none can come back.
    pub fn remove_lapsed(&self) {
        self.lock().retain(|_, pod| !pod.time_left().is_zero());
    }

    pub fn count(&self) -> usize {
        self.lock().len()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Arc<Pod>>> {
        self.by_name.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pod {
    fn new(grant: Arc<Grant>, limits: Limits, clock: Clock) -> Self {
        Self {
            run: watch::Sender::new(Run {
                grant,
                mirror_client: Arc::default(),
            }),
            connections: Arc::new(Semaphore::new(limits.connections_per_run.get() as usize)),
            bytes: AtomicU64::new(0),
            limits,
            clock,
        }
    }

    fn renew(&self, grant: &Arc<Grant>) {
        self.run.send_if_modified(|run| {
            if grant.expires_ms <= run.grant.expires_ms {
                return false;
            }
            if grant.run != run.grant.run {
                self.bytes.store(0, Relaxed);
                run.mirror_client = Arc::new(run.mirror_client.for_next_run());
            }
            run.grant = grant.clone();
            true
        });
    }

    /// The newest grant, which alone says what the Pod may do.
    pub fn grant(&self) -> Arc<Grant> {
        self.run.borrow().grant.clone()
    }

    pub fn mirror_client(&self) -> Arc<sandglass_mirror::Client> {
        self.run.borrow().mirror_client.clone()
    }

    pub fn add_bytes(&self, count: u64) {
        self.bytes.fetch_add(count, Relaxed);
    }

    pub fn check_bytes(&self) -> Result<(), Refusal> {
        let limit = self.limits.mb_per_run.get();
        if self.bytes.load(Relaxed) >= u64::from(limit) << 20 {
            return Err(Refusal::Bytes(limit));
        }
        Ok(())
    }

    /// Waits until the newest grant has lapsed, or no longer `covers` a connection.
    pub async fn revoked(&self, covers: impl Fn(&Grant) -> bool) -> Refusal {
        let mut renewals = self.run.subscribe();
        loop {
            let time_left = self.time_left();
            if time_left.is_zero() {
                return GrantError::Expired.into();
            }
            if !covers(&self.grant()) {
                return Refusal::Withdrawn;
            }
            // A renewal and the end of the time both lead to another look.
            let _ = tokio::time::timeout(time_left, renewals.changed()).await;
        }
    }

    fn time_left(&self) -> Duration {
        Duration::from_millis(self.grant().expires_ms.saturating_sub((self.clock)()))
    }
}
