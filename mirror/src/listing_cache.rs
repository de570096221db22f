//! Keeps filtered listings in memory, to spare the mirror and to outlast its outages.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lru::LruCache;
use tokio::sync::Semaphore;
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

pub type Outcome = Result<Arc<Listing>, Failure>;

pub struct ListingCache {
    entries: Mutex<Entries>,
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
            memory: Arc::new(Semaphore::new(MAX_LIVE_BYTES)),
            metrics,
        }
    }

    /// The package's listing, unless it is time to ask the mirror.
    pub fn get(&self, package: &Package) -> Option<Arc<Listing>> {
        let mut entries = lock(&self.entries);
        let entry = entries.by_use.get(package)?;
        if entry.asked.elapsed() >= FRESH {
            return None;
        }
        let result = if entry.asked == entry.fetched {
            "hit"
        } else {
            "stale"
        };
        self.metrics.listing_lookup(package.index(), result);
        Some(entry.listing.clone())
    }

    /// Takes what came of asking the mirror, and returns what to serve.
    pub fn update(&self, package: &Package, fetched: Result<Listing, Failure>) -> Outcome {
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

    /// Takes memory for a listing, from the least recently used ones if none is free.
    fn charge(&self, mut listing: Listing) -> Outcome {
        let mut entries = lock(&self.entries);
        entries.free(
            listing
                .weight()
                .saturating_sub(self.memory.available_permits()),
        );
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

    /// Frees this much memory, or evicts nothing if it cannot. A listing that a reply holds would free none.
    fn free(&mut self, bytes: usize) {
        let mut evicted = Vec::new();
        let mut freed = 0;
        for (package, entry) in self.by_use.iter().rev() {
            if freed >= bytes {
                break;
            }
            if Arc::strong_count(&entry.listing) == 1 {
                freed += entry.listing.weight();
                evicted.push(package.clone());
            }
        }
        if freed >= bytes {
            for package in &evicted {
                self.remove(package);
            }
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

    fn package(name: &str) -> Package {
        Package::parse(Index::Npm, name).unwrap()
    }

    fn add(cache: &ListingCache, name: &str, mib: usize) -> Outcome {
        let document = RawValue::from_string("1".repeat(mib << 20)).unwrap();
        let age_limit = AgeLimit {
            days: 0,
            now: Timestamp::UNIX_EPOCH,
        };
        let listing = Listing::new(&package(name), age_limit);
        cache.update(&package(name), listing.finish(&document))
    }

    #[test]
    fn listings_are_bounded_in_the_cache_and_in_replies() {
        let cache = ListingCache::new(Metrics::default());
        let replies = ["a", "b", "c", "d"].map(|name| add(&cache, name, 30).unwrap());
        assert_eq!(lock(&cache.entries).by_use.len(), 2);
        add(&cache, "small", 1).unwrap();
        assert!(matches!(add(&cache, "e", 30).err(), Some(Failure::Busy)));
        assert!(cache.get(&package("small")).is_some());
        drop(replies);
        assert!(add(&cache, "e", 30).is_ok());
    }

    #[test]
    fn the_least_recently_used_listing_gives_up_its_memory() {
        let cache = ListingCache::new(Metrics::default());
        let _replies = ["a", "b", "c"].map(|name| add(&cache, name, 30).unwrap());
        for name in ["old", "recent", "new"] {
            add(&cache, name, 15).unwrap();
        }
        let is_cached = ["old", "recent", "new"].map(|name| cache.get(&package(name)).is_some());
        assert_eq!(is_cached, [false, true, true]);
    }
}
