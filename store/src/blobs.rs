//! Writing content into blobs, in bounded memory.
//!
//! A large file is cut into several blobs, so there are no multipart uploads to abandon. Small files share
//! one, since a request or an fsync each would cost far more than their bytes. A blob's name is never used
//! twice: were it the content's hash, a commit could adopt a blob at the moment the collector deletes it.

use std::{collections::HashSet, mem};

use jiff::Timestamp;
use object_store::{PutMode, PutPayload, PutPayloadMut};
use tokio::task::JoinSet;

use crate::{Error, Result, Store, WorkspaceId, manifest::Extent};

pub(crate) const SMALL_FILE_BYTES: usize = 128 << 10;
const PACK_BYTES: usize = 1 << 20;
const BLOB_BYTES: usize = 4 << 20;
/// Buffers are made of blocks that the allocator can reuse, so that large files leave no mark on the heap.
const BLOCK_BYTES: usize = 64 << 10;
const PUTS_IN_FLIGHT: usize = 2;
/// About the most that a [`crate::Transaction`] or a reader buffers, however large its files are.
pub const MAX_BUFFER_BYTES: u64 = ((PUTS_IN_FLIGHT + 1) * BLOB_BYTES) as u64;

/// Dropping it deletes the blobs that it wrote, except those passed to [`Self::keep`].
pub(crate) struct BlobWriter {
    store: Store,
    id: WorkspaceId,
    /// When the first blob was named. Every name starts with it.
    began: Option<Timestamp>,
    /// The part of the current file that is in no blob yet, and the parts that are.
    tail: PutPayloadMut,
    extents: Vec<Extent>,
    pack: Option<(String, PutPayloadMut)>,
    puts: JoinSet<object_store::Result<()>>,
    disposable: HashSet<String>,
    kept: Vec<String>,
}

impl BlobWriter {
    pub fn new(store: Store, id: WorkspaceId) -> Self {
        Self {
            store,
            id,
            began: None,
            tail: buffer(),
            extents: Vec::new(),
            pack: None,
            puts: JoinSet::new(),
            disposable: HashSet::new(),
            kept: Vec::new(),
        }
    }

    pub fn began(&self) -> Option<Timestamp> {
        self.began
    }

    pub async fn write(&mut self, mut data: &[u8]) -> Result<()> {
        while !data.is_empty() {
            let (now, later) =
                data.split_at(data.len().min(BLOB_BYTES - self.tail.content_length()));
            self.tail.extend_from_slice(now);
            if self.tail.content_length() == BLOB_BYTES {
                self.put_tail().await?;
            }
            data = later;
        }
        Ok(())
    }

    /// Ends the current file and says where it is.
    pub async fn end_file(&mut self) -> Result<Vec<Extent>> {
        match self.tail.content_length() {
            0 => {}
            length if length <= SMALL_FILE_BYTES && self.extents.is_empty() => {
                self.pack_tail().await?
            }
            _ => self.put_tail().await?,
        }
        Ok(mem::take(&mut self.extents))
    }

    /// Ends the current file, which is not needed after all.
    pub fn discard_file(&mut self) {
        self.tail = buffer();
        self.extents.clear();
    }

    /// Returns when every ended file is durable.
    pub async fn flush(&mut self) -> Result<()> {
        self.put_pack().await?;
        self.wait_until_in_flight(0).await
    }

    /// Call before offering a manifest that names these: even a write that reports failure may have happened.
    pub fn keep<'a>(&mut self, extents: impl Iterator<Item = &'a Extent>) {
        for extent in extents {
            self.kept.extend(self.disposable.take(&extent.blob));
        }
    }

    /// Undoes [`Self::keep`], once no manifest that names the blobs can be read any more.
    pub fn take_back(&mut self) {
        self.disposable.extend(self.kept.drain(..));
    }

    async fn put_tail(&mut self) -> Result<()> {
        let (blob, data) = (self.new_name(), mem::replace(&mut self.tail, buffer()));
        self.extents.push(Extent {
            blob: blob.clone(),
            offset: 0,
            length: data.content_length() as u64,
        });
        self.put(blob, data.freeze()).await
    }

    async fn pack_tail(&mut self) -> Result<()> {
        let data = mem::replace(&mut self.tail, buffer()).freeze();
        if self
            .pack
            .as_ref()
            .is_some_and(|(_, pack)| pack.content_length() + data.content_length() > PACK_BYTES)
        {
            self.put_pack().await?;
        }
        let (blob, mut pack) = self
            .pack
            .take()
            .unwrap_or_else(|| (self.new_name(), buffer()));
        let (offset, length) = (pack.content_length() as u64, data.content_length() as u64);
        self.extents.push(Extent {
            blob: blob.clone(),
            offset,
            length,
        });
        data.iter().for_each(|block| pack.extend_from_slice(block));
        self.pack = Some((blob, pack));
        Ok(())
    }

    async fn put_pack(&mut self) -> Result<()> {
        match self.pack.take() {
            Some((blob, pack)) => self.put(blob, pack.freeze()).await,
            None => Ok(()),
        }
    }

    async fn put(&mut self, blob: String, data: PutPayload) -> Result<()> {
        self.wait_until_in_flight(PUTS_IN_FLIGHT - 1).await?;
        let (store, path) = (self.store.clone(), self.id.blob(&blob));
        self.disposable.insert(blob);
        self.puts.spawn(async move {
            store
                .put_object(&path, data, PutMode::Overwrite)
                .await
                .map(drop)
        });
        Ok(())
    }

    async fn wait_until_in_flight(&mut self, most: usize) -> Result<()> {
        while self.puts.len() > most
            && let Some(put) = self.puts.join_next().await
        {
            put.map_err(Error::io)??;
        }
        Ok(())
    }

    fn new_name(&mut self) -> String {
        let began = self.began.get_or_insert_with(Timestamp::now);
        format!("{}-{:016x}", began.as_nanosecond(), rand::random::<u64>())
    }
}

impl Drop for BlobWriter {
    /// Only to free space early: the collector gets whatever this misses.
    fn drop(&mut self) {
        let paths: Vec<_> = self
            .disposable
            .iter()
            .map(|blob| self.id.blob(blob))
            .collect();
        if !paths.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (store, puts) = (self.store.clone(), mem::take(&mut self.puts));
            runtime.spawn(async move {
                puts.join_all().await;
                store.delete_objects(paths).await
            });
        }
    }
}

/// When the transaction that wrote a blob began, by its writer's clock.
pub(crate) fn began(blob: &str) -> Option<Timestamp> {
    Timestamp::from_nanosecond(blob.split_once('-')?.0.parse().ok()?).ok()
}

fn buffer() -> PutPayloadMut {
    PutPayloadMut::new().with_block_size(BLOCK_BYTES)
}
