//! A read-only, filtered and cached view of the administrator's PyPI index and npm registry.
//!
//! A sandbox names a package, and perhaps one of its files. Nothing else in its request is passed on.
//! The mirror's listing of that package is filtered and rewritten, and a file is served only if the
//! filtered listing has it. The mirror is trusted to say where its files are, and is never named to a sandbox.

mod client;
mod credentials;
mod digest;
mod document;
mod failure;
mod fetches;
mod file_cache;
mod files;
mod listing;
mod listing_cache;
mod metrics;
mod name;
mod npm;
mod policy;
#[cfg(any(test, feature = "fuzzing"))]
pub mod properties;
mod pypi;
mod refusal;
mod reply;
mod route;
mod settings;
mod source;
mod transfer;
mod turns;
mod upstream;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use bytes::Bytes;
use http::request::Parts;
use http::{Method, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use prometheus_client::registry::Registry;
use sandglass_protocol::tunnel::Index;

pub use crate::client::Client;
use crate::fetches::Fetches;
use crate::file_cache::FileCache;
use crate::files::Files;
use crate::listing::Listing;
use crate::listing_cache::ListingCache;
use crate::metrics::Metrics;
use crate::name::Package;
use crate::refusal::Refusal;
use crate::route::Route;
pub use crate::settings::Settings;
use crate::source::Source;

/// A reply's body. It ends in an error if a file turns out not to match its hash.
pub type Body = UnsyncBoxBody<Bytes, std::io::Error>;

/// Answers installers' requests. One serves all sandboxes.
pub struct Mirror {
    sources: HashMap<Index, Source>,
    listings: ListingCache,
    fetches: Fetches,
    files: Files,
    metrics: Metrics,
}

impl Mirror {
    /// Checks the settings and empties the cache. It makes no request.
    pub fn new(settings: &Settings, secrets_dir: &Path, cache_dir: &Path) -> anyhow::Result<Self> {
        let budget = Arc::new(document::Budget::default());
        let mut sources = HashMap::new();
        for (index, settings) in settings.indexes() {
            let source = Source::new(index, settings, secrets_dir, budget.clone())
                .with_context(|| format!("packages.{} is not valid", metrics::label(index)))?;
            sources.insert(index, source);
        }
        let metrics = Metrics::default();
        let cache = FileCache::new(cache_dir, settings.cache_bytes(), metrics.clone());
        if !sources.is_empty() {
            cache
                .prepare()
                .with_context(|| format!("cannot keep a cache in {}", cache_dir.display()))?;
        }
        Ok(Self {
            sources,
            listings: ListingCache::new(metrics.clone()),
            fetches: Fetches::default(),
            files: Files::new(cache, metrics.clone()),
            metrics,
        })
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.metrics.register(registry);
    }

    /// Whether the administrator has named a mirror of this kind.
    pub fn serves(&self, index: Index) -> bool {
        self.sources.contains_key(&index)
    }

    /// Answers one request. Only its method and path are read.
    pub async fn handle(&self, index: Index, request: Parts, client: &Client) -> Response<Body> {
        let (outcome, response) = match self.answer(index, &request, client).await {
            Ok(response) if response.status().is_success() => ("ok", response),
            Ok(response) => ("invalid", response),
            Err(refusal) => {
                client.record(&refusal);
                (refusal.kind.label(), reply::refusal(&refusal))
            }
        };
        self.metrics.request(index, outcome);
        if request.method == Method::HEAD {
            return response.map(|_| Body::default());
        }
        response
    }

    /// Tries the mirror, and says what happened in words for the administrator.
    pub async fn check(&self, index: Index) -> Result<String, String> {
        match self.sources.get(&index) {
            Some(source) => source.check().await,
            None => Err(format!("packages.{}.url is not set", metrics::label(index))),
        }
    }

    async fn answer(
        &self,
        index: Index,
        request: &Parts,
        client: &Client,
    ) -> Result<Response<Body>, Refusal> {
        if request.method != Method::GET && request.method != Method::HEAD {
            return Ok(reply::read_only());
        }
        let Some(source) = self.sources.get(&index) else {
            return Ok(reply::error(
                StatusCode::NOT_FOUND,
                "There is no mirror of this index.",
            ));
        };
        match Route::parse(index, request.uri.path()) {
            None => Ok(reply::error(
                StatusCode::NOT_FOUND,
                "The mirror serves only packages and their files, and this path names neither.",
            )),
            Some(Route::Refusals) if request.method == Method::HEAD => {
                Ok(reply::refusals(&client.peek()))
            }
            Some(Route::Refusals) => Ok(reply::refusals(&client.take())),
            Some(Route::Listing(package)) => {
                let document = self.document(source, &package, client).await?;
                Ok(reply::listing(index, document))
            }
            Some(Route::File(package, name)) => {
                let file = self.listing(source, &package, client).await?.file(&name)?;
                if request.method == Method::HEAD {
                    return Ok(reply::file(file.size, Body::default()));
                }
                let transfer = self
                    .files
                    .open(&source.upstream, &package, &name, &file, &client.turns)
                    .await?;
                Ok(reply::file(
                    transfer.length(),
                    transfer.into_body(package, client.share()),
                ))
            }
        }
    }

    /// A listing's document, once the client has read enough of those that it was sent before.
    async fn document(
        &self,
        source: &Source,
        package: &Package,
        client: &Client,
    ) -> Result<Bytes, Refusal> {
        let mut held = None;
        loop {
            let listing = self.listing(source, package, client).await?;
            if let Some(refusal) = listing.refusal() {
                return Err(refusal);
            }
            let weight = listing.weight();
            if let Some(room) = client.turns.try_reply(weight, held.take()) {
                for notice in listing.notices() {
                    client.record(&notice);
                }
                return Ok(listing.into_document(room));
            }
            // A request that kept the listing while it waited would keep its memory too.
            drop(listing);
            let room = client.turns.reply(weight).await;
            held = Some(room.map_err(|failure| Refusal::failed(package, &failure))?);
        }
    }

    /// Every request for a package passes here, so `allow` and `deny` come before any cache or mirror.
    async fn listing(
        &self,
        source: &Source,
        package: &Package,
        client: &Client,
    ) -> Result<Arc<Listing>, Refusal> {
        source.policy.admit(package)?;
        if let Some(listing) = self.listings.get(package) {
            return Ok(listing);
        }
        let fetch = self.fetches.join(package, &client.turns);
        let update = async {
            let fetched = source.fetch(package, fetch.turn()).await;
            self.listings.update(package, fetched)
        };
        fetch
            .outcome
            .get_or_init(|| update)
            .await
            .clone()
            .map_err(|failure| Refusal::failed(package, &failure))
    }
}

/// Locks a mutex whose data is valid between any two statements, so that a panic elsewhere does not spoil it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
