//! Finds out how much an owner has stored, by listing its objects.

use std::collections::{BTreeMap, HashMap};

use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;

use crate::{
    Error, Owner, Result, Store, WorkspaceId,
    history::version_of,
    id::{BLOBS, MANIFESTS, whole_tree},
    usage_cache::{Measured, Usage},
};

/// An owner with more objects takes too long to list for a call to wait for that.
pub(crate) const MAX_QUICK_OBJECTS: u64 = 2000;
/// What a file system takes for an object at the least.
pub(crate) const BLOCK_BYTES: u64 = 4096;
const MAX_REMEMBERED_SIZES: usize = 50_000;
const READS_AT_ONCE: usize = 8;

/// What listings alone can tell.
#[derive(Default)]
struct Survey {
    objects: u64,
    footprint: u64,
    /// No two files share a byte of a blob, so this is at least the size of the content.
    blob_bytes: u64,
    /// The newest version of each workspace, and that manifest's tag.
    heads: BTreeMap<WorkspaceId, (u64, Option<String>)>,
}

impl Store {
    /// The size of a user's files, or of a tenant's and all its users'. Nothing if there are too many to wait for.
    pub async fn stored_bytes(&self, owner: Owner) -> Result<Option<u64>> {
        let measured = self.measure(owner, MAX_QUICK_OBJECTS, 0).await?;
        Ok(measured.map(|measured| measured.usage.content))
    }

    /// [`Self::stored_bytes`] for every owner, however long that takes.
    pub async fn stored_bytes_of_all(&self) -> Result<HashMap<Owner, u64>> {
        let survey = self.survey(&whole_tree(MANIFESTS), u64::MAX).await?;
        let mut by_owner = HashMap::new();
        for (id, size) in self.sizes(survey.unwrap_or_default()).await? {
            *by_owner.entry(id.owner().tenant()).or_default() += size;
            if id.owner().is_user() {
                *by_owner.entry(id.owner()).or_default() += size;
            }
        }
        Ok(by_owner)
    }

    /// Gives up after `max_objects`. For a large owner whose blobs take at most `rough_up_to`, their size stands in
    /// for that of the content, which spares reading each manifest.
    pub(crate) async fn measure(
        &self,
        owner: Owner,
        max_objects: u64,
        rough_up_to: u64,
    ) -> Result<Option<Measured>> {
        let mut folders = vec![owner.path(BLOBS), owner.path(MANIFESTS)];
        if !owner.is_user() {
            folders.extend([owner.users_folder(BLOBS), owner.users_folder(MANIFESTS)]);
        }
        let Some(survey) = self.survey(&folders, max_objects).await? else {
            return Ok(None);
        };
        let Survey {
            objects,
            footprint,
            blob_bytes,
            ..
        } = survey;
        let content = if objects > MAX_QUICK_OBJECTS && blob_bytes <= rough_up_to {
            blob_bytes
        } else {
            self.sizes(survey).await?.iter().map(|(_, size)| size).sum()
        };
        let usage = Usage { content, footprint };
        Ok(Some(Measured { usage, objects }))
    }

    async fn survey(&self, folders: &[Path], max_objects: u64) -> Result<Option<Survey>> {
        let mut survey = Survey::default();
        for folder in folders {
            let mut listing = self.objects.list(Some(folder));
            while let Some(object) = listing.try_next().await? {
                survey.objects += 1;
                if survey.objects > max_objects {
                    return Ok(None);
                }
                survey.footprint += object.size.next_multiple_of(BLOCK_BYTES);
                match WorkspaceId::of_path(&object.location).zip(version_of(&object.location)) {
                    Some((id, version)) => {
                        let head = survey.heads.entry(id).or_default();
                        if version > head.0 {
                            *head = (version, object.e_tag);
                        }
                    }
                    None => survey.blob_bytes += object.size,
                }
            }
        }
        Ok(Some(survey))
    }

    /// Reads each newest manifest that has not been seen before.
    async fn sizes(&self, survey: Survey) -> Result<Vec<(WorkspaceId, u64)>> {
        stream::iter(survey.heads)
            .map(|(id, (_, tag))| async move { Ok((id, self.size_of(id, tag).await?)) })
            .buffer_unordered(READS_AT_ONCE)
            .try_collect()
            .await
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
        // Each pass reads in the same order, so dropping the oldest, or all, would leave it with no hit.
        if known.sizes.len() >= MAX_REMEMBERED_SIZES
            && !known.sizes.contains_key(&id)
            && let Some(any) = known.sizes.keys().next().copied()
        {
            known.sizes.remove(&any);
        }
        known.sizes.insert(id, (tag, size));
        Ok(size)
    }
}
