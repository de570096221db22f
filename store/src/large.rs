//! Keeping large manifests from taking all of a server's memory and time.
//!
//! A manifest of 50,000 files has about 13 MB, and more when decoded. So callers share one decoded copy, large
//! manifests are decoded and rewritten one at a time, and that work is done off the async threads. Small
//! manifests, which are nearly all, pass straight through.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use object_store::GetResult;
use sandglass_crds::MIB;
use tokio::sync::{Mutex as AsyncMutex, MutexGuard as AsyncMutexGuard};

use crate::{Error, Result, WorkspaceId, manifest::Manifest};

/// Two measures of about the same size.
const LARGE_ENTRIES: u64 = 2000;
const LARGE_BYTES: u64 = MIB / 2;
/// The stored size of the manifests that are kept decoded.
const CACHE_BYTES: u64 = 32 * MIB;

#[derive(Default)]
pub(crate) struct LargeManifests {
    /// At most one for each workspace, with the oldest first.
    cache: Mutex<VecDeque<Cached>>,
    decoding: Arc<AsyncMutex<()>>,
    writing: AsyncMutex<()>,
}

struct Cached {
    id: WorkspaceId,
    /// The ETag. A version's number does not identify it, since numbers start again after an expiry.
    tag: String,
    size: u64,
    manifest: Arc<Manifest>,
}

impl LargeManifests {
    pub async fn decode(&self, id: WorkspaceId, stored: GetResult) -> Result<Arc<Manifest>> {
        let (tag, size) = (stored.meta.e_tag.clone(), stored.meta.size);
        if size < LARGE_BYTES {
            return Ok(Arc::new(Manifest::decode(&stored.bytes().await?)?));
        }
        if let Some(manifest) = self.cached(id, tag.as_deref()) {
            return Ok(manifest);
        }
        let turn = self.decoding.clone().lock_owned().await;
        if let Some(manifest) = self.cached(id, tag.as_deref()) {
            return Ok(manifest);
        }
        let bytes = stored.bytes().await?;
        // The task holds the turn, since it goes on even if its caller is dropped.
        let decoding = tokio::task::spawn_blocking(move || (Manifest::decode(&bytes), turn));
        let (manifest, _turn) = decoding.await.map_err(Error::io)?;
        let manifest = Arc::new(manifest?);
        self.remember(id, tag, size, &manifest);
        Ok(manifest)
    }

    /// Keeps a manifest that is stored with this tag and size, if it is large.
    pub fn remember(
        &self,
        id: WorkspaceId,
        tag: Option<String>,
        size: u64,
        manifest: &Arc<Manifest>,
    ) {
        let Some(tag) = tag.filter(|_| size >= LARGE_BYTES) else {
            return;
        };
        let mut cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        cache.retain(|cached| cached.id != id);
        while !cache.is_empty()
            && cache.iter().map(|cached| cached.size).sum::<u64>() + size > CACHE_BYTES
        {
            cache.pop_front();
        }
        cache.push_back(Cached {
            id,
            tag,
            size,
            manifest: manifest.clone(),
        });
    }

    /// Waits until no other large manifest is being rewritten, which takes two more copies of it.
    pub async fn turn_to_write(&self) -> AsyncMutexGuard<'_, ()> {
        self.writing.lock().await
    }

    fn cached(&self, id: WorkspaceId, tag: Option<&str>) -> Option<Arc<Manifest>> {
        let cache = self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        let cached = cache
            .iter()
            .find(|cached| cached.id == id && Some(cached.tag.as_str()) == tag)?;
        Some(cached.manifest.clone())
    }
}

pub(crate) fn is_large(entries: u64) -> bool {
    entries >= LARGE_ENTRIES
}

/// Does `work` on a manifest of so many entries, on a blocking thread if that is large.
pub(crate) async fn compute<T: Send + 'static>(
    entries: u64,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    if is_large(entries) {
        tokio::task::spawn_blocking(work).await.map_err(Error::io)
    } else {
        Ok(work())
    }
}
