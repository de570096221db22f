//! Limits on a workspace and on its owner.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectMeta;
use sandglass_crds::{Limits, MIB};

use crate::{
    Error, Owner, Result, Snapshot, Store, WorkspaceId,
    history::version_of,
    id::{BLOBS, MANIFESTS},
    manifest::Manifest,
};

/// How long an owner who is far below the limit goes without being measured again.
const ESTIMATE_LIFE: Duration = Duration::from_secs(10);
const MAX_REMEMBERED_SIZES: usize = 50_000;
const READS_AT_ONCE: usize = 8;
const MIN_NAME_BYTES: u64 = 16 * MIB;
const NAME_BYTES_PER_FILE: u64 = 256;
/// What a file system takes for an object at the least.
const BLOCK_BYTES: u64 = 4096;
const MIN_SLACK_BYTES: u64 = 1024 * MIB;

/// A commit that passes a limit fails, unless it moves towards it: one can always delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub workspace_bytes: u64,
    /// Counts symbolic links and empty folders too.
    pub workspace_files: u64,
    /// Over all workspaces of the caller, or of the namespace for runs without one. Includes saved outputs.
    pub caller_bytes: u64,
    /// All the space that the caller takes in the store: also manifests, and replaced or deleted content that has
    /// not been collected yet.
    pub caller_footprint_bytes: u64,
    /// The size of one saved output.
    pub output_bytes: u64,
}

impl Quota {
    /// `storage_mb` is from the caller's allowance.
    pub fn new(limits: &Limits, storage_mb: u32) -> Self {
        let caller_bytes = u64::from(storage_mb) * MIB;
        Self {
            workspace_bytes: u64::from(limits.workspace_mb) * MIB,
            workspace_files: limits.workspace_files.into(),
            caller_bytes,
            caller_footprint_bytes: caller_bytes + MIN_SLACK_BYTES.max(caller_bytes / 2),
            output_bytes: u64::from(limits.saved_output_mb) * MIB,
        }
    }

    /// The limit on a workspace's names and link targets together. They take no space in blobs, but every
    /// reader of the manifest holds them in memory.
    pub(crate) fn name_bytes(&self) -> u64 {
        MIN_NAME_BYTES.max(self.workspace_files.saturating_mul(NAME_BYTES_PER_FILE))
    }
}

/// What an owner has stored, or what a commit adds to that.
#[derive(Clone, Copy)]
struct Usage {
    /// Held against [`Quota::caller_bytes`].
    content: u64,
    /// Held against [`Quota::caller_footprint_bytes`].
    footprint: u64,
}

#[derive(Default)]
pub(crate) struct Cache(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// By owner: when it was measured, and the result plus what this process has added since.
    estimates: HashMap<Owner, (Instant, Usage)>,
    /// By workspace: a manifest's tag and the size that it describes. Manifests never change.
    sizes: HashMap<WorkspaceId, (Option<String>, u64)>,
}

impl Cache {
    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Books `growth` if a recent measurement shows that the owner stays under half of each limit with it.
    fn admit_on_estimate(&self, owner: Owner, growth: Usage, quota: Quota) -> bool {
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
