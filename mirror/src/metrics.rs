//! Prometheus metrics. No label takes a value that a sandbox chooses.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use sandglass_protocol::tunnel::Index;

type Counters = Family<[(&'static str, &'static str); 2], Counter>;

/// Clones count into the same metrics.
#[derive(Clone, Default)]
pub struct Metrics {
    requests: Counters,
    listings: Counters,
    files: Counters,
    mismatches: Counters,
    pub cache_bytes: Gauge<u64, AtomicU64>,
    pub evictions: Counter,
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        let registry = registry.sub_registry_with_prefix("mirror");
        registry.register(
            "requests",
            "Requests from sandboxes, by index and outcome",
            self.requests.clone(),
        );
        registry.register(
            "listing_lookups",
            "Lookups in the cache of listings: hit, miss or stale",
            self.listings.clone(),
        );
        registry.register(
            "file_lookups",
            "Lookups in the cache of files: hit, miss or unhashed",
            self.files.clone(),
        );
        registry.register(
            "hash_mismatches",
            "Files that did not match their hash, by origin: mirror or cache",
            self.mismatches.clone(),
        );
        registry.register(
            "cache_bytes",
            "Disk space that cached files and downloads take",
            self.cache_bytes.clone(),
        );
        registry.register(
            "cache_evictions",
            "Files that were removed to make room",
            self.evictions.clone(),
        );
    }

    pub fn request(&self, index: Index, outcome: &'static str) {
        count(&self.requests, index, ("outcome", outcome));
    }

    pub fn listing_lookup(&self, index: Index, result: &'static str) {
        count(&self.listings, index, ("result", result));
    }

    pub fn file_lookup(&self, index: Index, result: &'static str) {
        count(&self.files, index, ("result", result));
    }

    pub fn hash_mismatch(&self, index: Index, origin: &'static str) {
        count(&self.mismatches, index, ("origin", origin));
    }
}

fn count(counters: &Counters, index: Index, other: (&'static str, &'static str)) {
    counters
        .get_or_create(&[("index", label(index)), other])
        .inc();
}

/// An index's name in metrics, logs and settings.
pub fn label(index: Index) -> &'static str {
    match index {
        Index::Pypi => "pypi",
        Index::Npm => "npm",
    }
}
