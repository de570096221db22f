//! Recent measurements of what owners store, so that most commits need not list the store.
//!
//! A small owner is measured before each commit once it is past half of a limit. A large one is judged by its last
//! measurement plus what this process has added since, and is measured again in the background.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::{Owner, Result, WorkspaceId, measure::MAX_QUICK_OBJECTS, quota::OwnerQuota};

/// How long a small owner who is far below the limit goes without being measured again.
const ESTIMATE_LIFE: Duration = Duration::from_secs(10);
/// What each object adds to that for a large owner, so that listing takes a small and steady share of the time.
const LIFE_PER_OBJECT: Duration = Duration::from_millis(2);
/// A large owner that has not written for this long is forgotten.
const LARGE_MEMORY: Duration = Duration::from_secs(3600);

/// What an owner has stored, or what a commit adds to that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Usage {
    /// The files as their owner sees them.
    pub content: u64,
    /// All the space that they take, with manifests and content that has yet to be collected.
    pub footprint: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Measured {
    pub usage: Usage,
    pub objects: u64,
}

/// What to do about a commit.
#[derive(Debug)]
pub(crate) enum Next {
    Admit,
    /// For a large owner. `renew` asks for a measurement in the background.
    Estimated {
        verdict: Result<()>,
        renew: bool,
    },
    Measure,
}

#[derive(Default)]
pub(crate) struct Cache(Mutex<Known>);

#[derive(Default)]
pub(crate) struct Known {
    estimates: HashMap<Owner, Estimate>,
    /// By workspace: a manifest's tag and the size that it describes. Manifests never change.
    pub sizes: HashMap<WorkspaceId, (Option<String>, u64)>,
}

struct Estimate {
    /// The measurement, plus what this process has added since.
    usage: Usage,
    objects: u64,
    taken: Instant,
    is_being_renewed: bool,
}

impl Estimate {
    fn is_large(&self) -> bool {
        self.objects > MAX_QUICK_OBJECTS
    }

    fn life(&self) -> Duration {
        ESTIMATE_LIFE + LIFE_PER_OBJECT * u32::try_from(self.objects).unwrap_or(u32::MAX)
    }
}

impl Cache {
    pub fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Decides about `growth`, and adds it to the estimate if it is admitted.
    pub fn book(&self, owner: Owner, growth: Usage, quota: OwnerQuota) -> Next {
        let mut known = self.lock();
        known.estimates.retain(|_, estimate| {
            estimate.taken.elapsed()
                < if estimate.is_large() {
                    LARGE_MEMORY
                } else {
                    ESTIMATE_LIFE
                }
        });
        let Some(estimate) = known.estimates.get_mut(&owner) else {
            return Next::Measure;
        };
        let after = Usage {
            content: estimate.usage.content + growth.content,
            footprint: estimate.usage.footprint + growth.footprint,
        };
        if !estimate.is_large() {
            estimate.usage = after;
            let is_under_half = (growth.content == 0 || after.content <= quota.most.content / 2)
                && after.footprint <= quota.most.footprint / 2;
            return if is_under_half {
                Next::Admit
            } else {
                Next::Measure
            };
        }
        let verdict = quota.check(after, growth);
        if verdict.is_ok() {
            estimate.usage = after;
        }
        // An owner that is refused may have deleted files since, so it is measured sooner.
        let life = if verdict.is_ok() {
            estimate.life()
        } else {
            estimate.life() / 10
        };
        let renew = !estimate.is_being_renewed && estimate.taken.elapsed() >= life;
        estimate.is_being_renewed |= renew;
        Next::Estimated { verdict, renew }
    }

    pub fn record(&self, owner: Owner, Measured { usage, objects }: Measured) {
        self.insert(owner, usage, objects, false);
    }

    /// For an owner whose first measurement is under way. Until that ends, only its growth is known.
    pub fn expect_large(&self, owner: Owner, growth: Usage) {
        self.insert(owner, growth, MAX_QUICK_OBJECTS + 1, true);
    }

    pub fn forget(&self, owner: Owner) {
        self.lock().estimates.remove(&owner);
    }

    fn insert(&self, owner: Owner, usage: Usage, objects: u64, is_being_renewed: bool) {
        let estimate = Estimate {
            usage,
            objects,
            taken: Instant::now(),
            is_being_renewed,
        };
        self.lock().estimates.insert(owner, estimate);
    }
}

#[cfg(test)]
mod tests {
    use sandglass_crds::{Limits, MIB, Principal};

    use super::*;
    use crate::Quota;

    fn mib(count: u64) -> Usage {
        Usage {
            content: count * MIB,
            footprint: count * MIB,
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_large_owner_never_waits_for_a_measurement() {
        let (cache, owner) = (Cache::default(), Owner::of(&Principal::default()));
        let book = |count| match cache.book(
            owner,
            mib(count),
            Quota::new(&Limits::default(), 100).of_caller(),
        ) {
            Next::Estimated { verdict, renew } => (verdict.is_ok(), renew),
            other => panic!("{other:?}"),
        };
        let measure = || {
            cache.record(
                owner,
                Measured {
                    usage: mib(80),
                    objects: 100_000,
                },
            )
        };
        measure();
        assert_eq!([book(10), book(11)], [(true, false), (false, false)]);
        tokio::time::advance(Duration::from_secs(21)).await;
        assert_eq!(
            [book(1), book(11), book(11)],
            [(true, false), (false, true), (false, false)]
        );

        measure();
        tokio::time::advance(Duration::from_secs(210)).await;
        assert_eq!([book(1), book(1)], [(true, true), (true, false)]);
    }
}
