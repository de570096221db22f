//! Keeps filtered listings in memory, to spare the mirror and to outlast its outages.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use lru::LruCache;
use tokio::sync::{OnceCell, Semaphore};
use tokio::time::Instant;

use crate::failure::Failure;
use crate::listing::Listing;
use crate::lock;
use crate::metrics::Metrics;
use crate::name::Package;

/// How long a listing is served without asking the mirror.
const FRESH: Duration = Duration::from_secs(60);
/// How long a listing may stand in for a mirror that is down.
const MAX_AGE: Duration = Duration::from_secs(24 * 3600);
const MAX_CACHED_BYTES: usize = 64 << 20;
/// The limit with those listings counted that have left the cache, but that a slow sandbox still reads.
const MAX_LIVE_BYTES: usize = 128 << 20;

type Outcome = Result<Arc<Listing>, Failure>;

pub struct ListingCache {
    entries: Mutex<Entries>,
    /// Requests for one package share one fetch.
    fetches: Mutex<HashMap<Package, Weak<OnceCell<Outcome>>>>,
    memory: Arc<Semaphore>,
    metrics: Metrics,
}

struct Entries {
    by_use: LruCache<Package, Entry>,
    bytes: usize,
}

struct Entry {
    listing: Arc<Listing>,
    fetched: Instant,
    /// When the mirror was last asked, even in vain. Without it, every request would wait out an outage's timeout.
    asked: Instant,
}

impl ListingCache {
    pub fn new(metrics: Metrics) -> Self {
        Self {
            entries: Mutex::new(Entries {
                by_use: LruCache::unbounded(),
                bytes: 0,
            }),
            fetches: Mutex::default(),
            memory: Arc::new(Semaphore::new(MAX_LIVE_BYTES)),
            metrics,
        }
    }

    /// The package's listing. `fetch` is run only if none is fresh, and no other request is fetching it.
    pub async fn get(
        &self,
        package: &Package,
        fetch: impl Future<Output = Result<Listing, Failure>>,
    ) -> Outcome {
        if let Some(entry) = lock(&self.entries).by_use.get(package)
            && entry.asked.elapsed() < FRESH
        {
            let result = if entry.asked == entry.fetched {
                "hit"
            } else {
                "stale"
            };
            self.metrics.listing_lookup(package.index(), result);
            return Ok(entry.listing.clone());
        }
        let shared = self.join_fetch(package);
        shared
            .get_or_init(|| async { self.update(package, fetch.await) })
            .await
            .clone()
    }

    fn join_fetch(&self, package: &Package) -> Arc<OnceCell<Outcome>> {
        let mut fetches = lock(&self.fetches);
        fetches.retain(|_, fetch| fetch.upgrade().is_some_and(|fetch| !fetch.initialized()));
        fetches
            .get(package)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let fetch = Arc::default();
                fetches.insert(package.clone(), Arc::downgrade(&fetch));
                fetch
            })
    }

    fn update(&self, package: &Package, fetched: Result<Listing, Failure>) -> Outcome {
        let outcome = fetched.and_then(|listing| self.charge(listing));
        if let Err(failure) = &outcome
            && !matches!(failure, Failure::NotFound)
        {
            tracing::warn!(%package, %failure, "cannot fetch a listing");
        }
        let mut entries = lock(&self.entries);
        match &outcome {
            Ok(listing) => entries.insert(package, listing.clone()),
            Err(failure) if failure.is_outage() => {
                if let Some(entry) = entries.by_use.get_mut(package)
                    && entry.fetched.elapsed() < MAX_AGE
                {
                    entry.asked = Instant::now();
                    self.metrics.listing_lookup(package.index(), "stale");
                    return Ok(entry.listing.clone());
                }
            }
            // The mirror has withdrawn or blocked the package, and a later outage must not bring it back.
            Err(_) => entries.remove(package),
        }
        self.metrics.listing_lookup(package.index(), "miss");
        outcome
    }

    fn charge(&self, mut listing: Listing) -> Outcome {
        let bytes = u32::try_from(listing.weight()).unwrap_or(u32::MAX);
        let memory = self.memory.clone().try_acquire_many_owned(bytes);
        listing.memory = Some(memory.map_err(|_| Failure::Busy)?);
        Ok(Arc::new(listing))
    }
}

impl Entries {
    fn insert(&mut self, package: &Package, listing: Arc<Listing>) {
        self.remove(package);
        self.bytes += listing.weight();
        let now = Instant::now();
        self.by_use.put(
            package.clone(),
            Entry {
                listing,
                fetched: now,
                asked: now,
            },
        );
        while self.bytes > MAX_CACHED_BYTES
            && let Some((_, oldest)) = self.by_use.pop_lru()
        {
            self.bytes -= oldest.listing.weight();
        }
    }

    fn remove(&mut self, package: &Package) {
        if let Some(entry) = self.by_use.pop(package) {
            self.bytes -= entry.listing.weight();
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use sandglass_protocol::tunnel::Index;
    use serde_json::value::RawValue;

    use super::*;
    use crate::policy::AgeLimit;

    #[tokio::test]
    async fn listings_are_bounded_in_the_cache_and_in_replies() {
        let cache = ListingCache::new(Metrics::default());
        let document = RawValue::from_string("1".repeat(30 << 20)).unwrap();
        let get = async |name: &str| {
            let package = Package::parse(Index::Npm, name).unwrap();
            let listing = Listing::new(
                &package,
                AgeLimit {
                    days: 0,
                    now: Timestamp::UNIX_EPOCH,
                },
            );
            cache
                .get(&package, async { listing.finish(&document) })
                .await
        };

        let mut replies = Vec::new();
        for name in ["a", "b", "c", "d"] {
            replies.push(get(name).await.unwrap().into_document());
        }
        assert_eq!(lock(&cache.entries).by_use.len(), 2);
        assert!(matches!(get("e").await.err(), Some(Failure::Busy)));
        replies.clear();
        assert!(get("e").await.is_ok());
    }
}
