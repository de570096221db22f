//! Recent measurements of what owners store, so that most commits need not list the store.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use crate::{Owner, Quota, WorkspaceId};

/// How long an owner who is far below the limit goes without being measured again.
const ESTIMATE_LIFE: Duration = Duration::from_secs(10);

/// What an owner has stored, or what a commit adds to that.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    /// Held against [`Quota::caller_bytes`].
    pub content: u64,
    /// Held against [`Quota::caller_footprint_bytes`].
    pub footprint: u64,
}

#[derive(Default)]
pub(crate) struct Cache(Mutex<Known>);

#[derive(Default)]
pub(crate) struct Known {
    /// By owner: when it was measured, and the result plus what this process has added since.
    pub estimates: HashMap<Owner, (Instant, Usage)>,
    /// By workspace: a manifest's tag and the size that it describes. Manifests never change.
    pub sizes: HashMap<WorkspaceId, (Option<String>, u64)>,
}

impl Cache {
    pub fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Books `growth` if a recent measurement shows that the owner stays under half of each limit with it.
    pub fn admit_on_estimate(&self, owner: Owner, growth: Usage, quota: Quota) -> bool {
        let mut known = self.lock();
        known
            .estimates
            .retain(|_, (measured, _)| measured.elapsed() < ESTIMATE_LIFE);
        let Some((_, usage)) = known.estimates.get_mut(&owner) else {
            return false;
        };
        usage.content += growth.content;
        usage.footprint += growth.footprint;
        (growth.content == 0 || usage.content <= quota.caller_bytes / 2)
            && usage.footprint <= quota.caller_footprint_bytes / 2
    }
}
