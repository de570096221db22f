//! Limits on a workspace and on its owner.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use sandglass_crds::{Limits, MIB};

use crate::{
    Error, Result, Snapshot, Store, WorkspaceId, history::version_of, id::MANIFESTS, manifest::Manifest,
};

/// How long an owner who is far below the limit goes without being measured again.
const ESTIMATE_LIFE: Duration = Duration::from_secs(10);
const MAX_REMEMBERED_SIZES: usize = 50_000;
const READS_AT_ONCE: usize = 8;
const MIN_NAME_BYTES: u64 = 16 * MIB;
const NAME_BYTES_PER_FILE: u64 = 256;

/// A commit that passes a limit fails, unless it moves towards it: one can always delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub workspace_bytes: u64,
    /// Counts symbolic links and empty folders too.
    pub workspace_files: u64,
    /// Over all workspaces of the caller, or of the namespace for runs without one. Includes saved outputs.
    pub caller_bytes: u64,
    /// The size of one saved output.
    pub output_bytes: u64,
}

impl Quota {
    /// `storage_mb` is from the caller's allowance.
    pub fn new(limits: &Limits, storage_mb: u32) -> Self {
        Self {
            workspace_bytes: u64::from(limits.workspace_mb) * MIB,
            workspace_files: limits.workspace_files.into(),
            caller_bytes: u64::from(storage_mb) * MIB,
            output_bytes: u64::from(limits.saved_output_mb) * MIB,
        }
    }

    /// The limit on a workspace's names and link targets together. They take no space in blobs, but every
    /// reader of the manifest holds them in memory.
    pub(crate) fn name_bytes(&self) -> u64 {
        MIN_NAME_BYTES.max(self.workspace_files.saturating_mul(NAME_BYTES_PER_FILE))
    }
}

#[derive(Default)]
pub(crate) struct Cache(Mutex<Known>);

#[derive(Default)]
struct Known {
    /// By owner: when it was measured, and the result plus what this process has added since.
    estimates: HashMap<Path, (Instant, u64)>,
    /// By workspace: a manifest's tag and the size that it describes. Manifests never change.
    sizes: HashMap<WorkspaceId, (Option<String>, u64)>,
}

impl Cache {
    fn lock(&self) -> MutexGuard<'_, Known> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Books `growth` if a recent measurement shows that the owner stays under half of `limit` with it.
    fn admit_on_estimate(&self, owner: &Path, growth: u64, limit: u64) -> bool {
        let mut known = self.lock();
        known.estimates.retain(|_, (measured, _)| measured.elapsed() < ESTIMATE_LIFE);
        known.estimates.get_mut(owner).is_some_and(|(_, bytes)| {
            *bytes += growth;
            *bytes <= limit / 2
        })
    }
}

impl Store {
    pub(crate) async fn check_quota(&self, quota: Quota, head: &Snapshot, next: &Manifest) -> Result<()> {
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
        let growth = next.stored_bytes().saturating_sub(before.stored_bytes());
        let (owner, limit) = (head.id.owner_folder(MANIFESTS), quota.caller_bytes);
        if growth == 0 || self.usage.admit_on_estimate(&owner, growth, limit) {
            return Ok(());
        }
        let total = self.measure(&owner).await? + growth;
        self.usage.lock().estimates.insert(owner, (Instant::now(), total));
        if total > limit { Err(Error::CallerBytes(limit)) } else { Ok(()) }
    }

    /// The size of all workspaces of one owner: a listing, and a read of each manifest not seen before.
    async fn measure(&self, owner: &Path) -> Result<u64> {
        let mut heads = BTreeMap::<WorkspaceId, (u64, Option<String>)>::new();
        let mut listing = self.objects.list(Some(owner));
        while let Some(object) = listing.try_next().await? {
            if let Some((id, version)) =
                WorkspaceId::of_path(&object.location).zip(version_of(&object.location))
            {
                let head = heads.entry(id).or_default();
                if version > head.0 {
                    *head = (version, object.e_tag);
                }
            }
        }
        stream::iter(heads)
            .map(|(id, (_, tag))| self.size_of(id, tag))
            .buffer_unordered(READS_AT_ONCE)
            .try_fold(0, |sum, size| std::future::ready(Ok(sum + size)))
            .await
    }

    async fn size_of(&self, id: WorkspaceId, tag: Option<String>) -> Result<u64> {
        if let Some((_, size)) =
            self.usage.lock().sizes.get(&id).filter(|(seen, _)| tag.is_some() && *seen == tag)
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
