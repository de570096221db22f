//! Keeps files on disk, within `cacheMb`. The least recently used go first.
//!
//! A file counts from its first byte until it is deleted, so downloads and files that are still being read
//! count too. The index is in memory, and the cache starts empty.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use lru::LruCache;
use tempfile::{NamedTempFile, TempPath};
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use crate::digest::Digest;
use crate::lock;
use crate::metrics::Metrics;
use crate::name::Package;

/// File systems allocate whole blocks, so a file is counted in them.
const BLOCK_BYTES: u64 = 4096;
/// Bounds the index's memory.
const MAX_FILES: usize = 50_000;

/// The names are part of the key, so that a SHA-1 collision cannot put one package's file in another's place.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub package: Package,
    pub name: String,
    pub digest: Digest,
}

pub struct FileCache {
    folder: PathBuf,
    capacity: u64,
    files: Mutex<LruCache<Key, Arc<CachedFile>>>,
    used: Arc<Usage>,
    metrics: Metrics,
}

/// A file in the cache's folder. Dropping it deletes the file, and then frees its space.
pub struct CachedFile {
    path: TempPath,
    length: u64,
    space: Space,
}

/// A download on its way into the cache. Unless it is committed, it leaves nothing behind.
pub struct Writer {
    cache: Arc<FileCache>,
    key: Key,
    handle: tokio::fs::File,
    file: CachedFile,
}

struct Usage {
    bytes: Mutex<u64>,
    metrics: Metrics,
}

struct Space {
    bytes: u64,
    used: Arc<Usage>,
}

impl FileCache {
    pub fn new(cache_dir: &Path, capacity: u64, metrics: Metrics) -> Arc<Self> {
        Arc::new(Self {
            folder: cache_dir.join("files"),
            capacity,
            files: Mutex::new(LruCache::unbounded()),
            used: Arc::new(Usage {
                bytes: Mutex::new(0),
                metrics: metrics.clone(),
            }),
            metrics,
        })
    }

    /// Makes the folder, without what an earlier container of this Pod left in it.
    pub fn prepare(&self) -> io::Result<()> {
        if self.folder.try_exists()? {
            std::fs::remove_dir_all(&self.folder)?;
        }
        std::fs::create_dir_all(&self.folder)
    }

    pub fn get(&self, key: &Key) -> Option<Arc<CachedFile>> {
        lock(&self.files).get(key).cloned()
    }

    pub fn remove(&self, key: &Key) {
        // The name makes the file outlive the lock, which is not held while a file is deleted.
        let _removed = lock(&self.files).pop(key);
    }

    /// Starts to cache a file, unless it is known to be too large.
    pub async fn writer(self: &Arc<Self>, key: Key, length: Option<u64>) -> Option<Writer> {
        if length.is_some_and(|length| length > self.max_file_bytes()) {
            return None;
        }
        let folder = self.folder.clone();
        let created = spawn_blocking(move || NamedTempFile::new_in(folder))
            .await
            .ok()?;
        let (handle, path) = created.inspect_err(warn).ok()?.into_parts();
        let space = Space {
            bytes: 0,
            used: self.used.clone(),
        };
        Some(Writer {
            cache: self.clone(),
            key,
            handle: handle.into(),
            file: CachedFile {
                path,
                length: 0,
                space,
            },
        })
    }

    /// One file may take half of the cache, so that it does not push out all the others.
    fn max_file_bytes(&self) -> u64 {
        self.capacity / 2
    }

    /// Grows a file's space. It fails if all the rest is taken by files that are being written or read.
    async fn reserve(&self, space: &mut Space, bytes: u64) -> Option<()> {
        while !space.try_grow_to(bytes, self.capacity) {
            self.evict().await?;
        }
        Some(())
    }

    /// Deletes the least recently used file that nobody is reading.
    async fn evict(&self) -> Option<()> {
        let victim = {
            let mut files = lock(&self.files);
            let (key, _) = files
                .iter()
                .rev()
                .find(|(_, file)| Arc::strong_count(file) == 1)?;
            let key = key.clone();
            files.pop(&key)
        };
        self.metrics.evictions.inc();
        spawn_blocking(move || drop(victim)).await.ok()
    }
}

impl CachedFile {
    /// Fails if the file has gone or has another length. One that has grown would fill the reply's
    /// `Content-Length` before its hash was checked.
    pub async fn open(&self) -> Option<tokio::fs::File> {
        let handle = tokio::fs::File::open(&self.path).await.ok()?;
        (handle.metadata().await.ok()?.len() == self.length).then_some(handle)
    }

    pub fn length(&self) -> u64 {
        self.length
    }
}

impl Writer {
    /// Gives the writer back, unless the file cannot be cached after all. The download goes on without it then.
    pub async fn write(mut self, bytes: &[u8]) -> Option<Self> {
        self.file.length += bytes.len() as u64;
        if self.file.length > self.cache.max_file_bytes() {
            return None;
        }
        let on_disk = self.file.length.next_multiple_of(BLOCK_BYTES);
        self.cache.reserve(&mut self.file.space, on_disk).await?;
        self.handle.write_all(bytes).await.inspect_err(warn).ok()?;
        Some(self)
    }

    /// Makes the file available. Its hash must have been checked.
    pub async fn commit(mut self) {
        if self.handle.flush().await.inspect_err(warn).is_err() {
            return;
        }
        let _replaced = lock(&self.cache.files).put(self.key, Arc::new(self.file));
        if lock(&self.cache.files).len() > MAX_FILES {
            self.cache.evict().await;
        }
    }
}

impl Space {
    fn try_grow_to(&mut self, bytes: u64, capacity: u64) -> bool {
        let mut used = lock(&self.used.bytes);
        let total = *used - self.bytes + bytes;
        if total > capacity {
            return false;
        }
        *used = total;
        self.bytes = bytes;
        self.used.metrics.cache_bytes.set(total);
        true
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        let mut used = lock(&self.used.bytes);
        *used -= self.bytes;
        self.used.metrics.cache_bytes.set(*used);
    }
}

fn warn(error: &io::Error) {
    tracing::warn!(%error, "cannot write to the package cache, so a file is served without being kept");
}
