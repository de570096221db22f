//! Holds a commit to its quota, measuring what its owner has stored when need be.

use std::{collections::BTreeMap, time::Instant};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;

use crate::{
    Error, Quota, Result, Snapshot, Store, WorkspaceId,
    history::version_of,
    id::{BLOBS, MANIFESTS},
    manifest::Manifest,
    usage_cache::Usage,
};

const MAX_REMEMBERED_SIZES: usize = 50_000;
const READS_AT_ONCE: usize = 8;
/// What a file system takes for an object at the least.
const BLOCK_BYTES: u64 = 4096;

impl Store {
    /// `added_bytes` is the size of what the commit writes, or `None` if it only deletes.
    pub(crate) async fn check_quota(
        &self,
        quota: Quota,
        head: &Snapshot,
        next: &Manifest,
        added_bytes: Option<u64>,
    ) -> Result<()> {
        let before = &head.manifest;
        if next.file_bytes() > quota.workspace_bytes.max(before.file_bytes()) {
            return Err(Error::WorkspaceBytes(quota.workspace_bytes));
        }
        if next.entries() > quota.workspace_files.max(before.entries()) {
            return Err(Error::WorkspaceFiles(quota.workspace_files));
        }
        if next.name_bytes() > quota.name_bytes().max(before.name_bytes()) {
            return Err(Error::NameBytes(quota.name_bytes()));
        }
        let Some(added_bytes) = added_bytes else {
            return Ok(());
        };
        let growth = Usage {
            content: next.stored_bytes().saturating_sub(before.stored_bytes()),
            footprint: added_bytes + next.name_bytes() + 2 * BLOCK_BYTES,
        };
        if self.usage.admit_on_estimate(head.id.owner(), growth, quota) {
            return Ok(());
        }
        // The commit's blobs are in the store by now, so the footprint has them already.
        let mut usage = self.measure(head.id).await?;
        usage.content += growth.content;
        self.usage
            .lock()
            .estimates
            .insert(head.id.owner(), (Instant::now(), usage));
        if growth.content > 0 && usage.content > quota.caller_bytes {
            return Err(Error::CallerBytes(quota.caller_bytes));
        }
        if usage.footprint > quota.caller_footprint_bytes {
            return Err(Error::CallerFootprint(quota.caller_footprint_bytes));
        }
        Ok(())
    }

    /// Measures all workspaces of the owner of `id`: two listings, and a read of each manifest not seen before.
    async fn measure(&self, id: WorkspaceId) -> Result<Usage> {
        let on_disk = |object: &ObjectMeta| object.size.next_multiple_of(BLOCK_BYTES);
        let blobs = self.objects.list(Some(&id.owner_folder(BLOBS)));
        let mut footprint = blobs
            .try_fold(0, |sum, blob| std::future::ready(Ok(sum + on_disk(&blob))))
            .await?;

        let mut heads = BTreeMap::<WorkspaceId, (u64, Option<String>)>::new();
        let mut listing = self.objects.list(Some(&id.owner_folder(MANIFESTS)));
        while let Some(object) = listing.try_next().await? {
            footprint += on_disk(&object);
            if let Some((id, version)) =
                WorkspaceId::of_path(&object.location).zip(version_of(&object.location))
            {
                let head = heads.entry(id).or_default();
                if version > head.0 {
                    *head = (version, object.e_tag);
                }
            }
        }
        let content = stream::iter(heads)
            .map(|(id, (_, tag))| self.size_of(id, tag))
            .buffer_unordered(READS_AT_ONCE)
            .try_fold(0, |sum, size| std::future::ready(Ok(sum + size)))
            .await?;
        Ok(Usage { content, footprint })
    }

    async fn size_of(&self, id: WorkspaceId, tag: Option<String>) -> Result<u64> {
        if let Some((_, size)) = self
            .usage
            .lock()
            .sizes
            .get(&id)
            .filter(|(seen, _)| tag.is_some() && *seen == tag)
        {
            return Ok(*size);
        }
        let size = match self.snapshot(id).await {
            Ok(snapshot) => snapshot.manifest.stored_bytes(),
            // One unreadable workspace must not stop its owner from writing to the others.
            Err(Error::Damaged(_) | Error::Format(_)) => 0,
            Err(error) => return Err(error),
        };
        let mut known = self.usage.lock();
        if known.sizes.len() >= MAX_REMEMBERED_SIZES {
            known.sizes.clear();
        }
        known.sizes.insert(id, (tag, size));
        Ok(size)
    }
}
