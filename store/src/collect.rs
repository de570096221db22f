//! Expiring idle workspaces and deleting what nothing refers to.
//!
//! The collector takes no lock. It announces each decision by committing a manifest, so it either comes before
//! a writer, who then sees the decision, or loses to one and leaves that workspace for the next pass.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::{
    Result, Snapshot, Store, WorkspaceId, blobs,
    history::{older_than, version_of},
    id::{BLOBS, CONVERSATIONS, MANIFESTS, whole_tree},
    manifest::Manifest,
};

const GRACE: Duration = Duration::from_secs(30 * 60);
/// A workspace takes a few requests, which a bucket answers slowly. Each may also hold a large manifest.
const WORKSPACES_AT_ONCE: usize = 4;
/// How long callers are told that a workspace expired. After that it looks new.
const REMEMBER_EXPIRY: Duration = Duration::from_secs(180 * 24 * 3600);

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// A workspace that nobody uses for this long expires.
    pub idle: Duration,
    /// How long a replaced file can still be read, and how long a transaction may take.
    pub grace: Duration,
}

impl Retention {
    pub fn new(idle: Duration) -> Self {
        Self {
            idle,
            grace: GRACE.min(idle),
        }
    }

    /// What was replaced or begun before this has no reader or writer left.
    fn cutoff(&self, now: Timestamp) -> Timestamp {
        now.checked_sub(self.grace).unwrap_or(Timestamp::UNIX_EPOCH)
    }

    /// How often to call [`Store::collect`].
    pub fn interval(&self) -> Duration {
        (self.grace / 2).max(Duration::from_secs(1))
    }
}

/// What one pass did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Collected {
    pub workspaces: u64,
    pub expired: u64,
    pub blobs_deleted: u64,
    pub bytes_deleted: u64,
    /// Workspaces that were left as they are because of an error, which is logged.
    pub failed: u64,
}

impl Store {
    /// One pass over every workspace, but for those that `in_use` says have a run in progress.
    pub async fn collect(
        &self,
        retention: Retention,
        now: Timestamp,
        in_use: impl Fn(WorkspaceId) -> bool,
    ) -> Result<Collected> {
        // The other trees too, since a first upload that was interrupted leaves no manifest.
        let mut ids = BTreeSet::new();
        for folder in [MANIFESTS, BLOBS, CONVERSATIONS]
            .into_iter()
            .flat_map(whole_tree)
        {
            let mut listing = self.objects.list(Some(&folder));
            while let Some(object) = listing.try_next().await? {
                ids.extend(WorkspaceId::of_path(&object.location));
            }
            // A short grace must not apply here. A second writer would take the name of a removed file, and the
            // first would then publish the second's bytes as its own.
            self.remove_staged(
                &folder,
                Retention {
                    grace: GRACE,
                    ..retention
                }
                .cutoff(now),
            )
            .await?;
        }
        let conversations: HashMap<_, _> = ids.iter().map(|id| (id.packages(), *id)).collect();
        let (conversations, in_use) = (&conversations, &in_use);
        let mut passes = stream::iter(ids)
            .map(|id| async move {
                let mut done = Collected { workspaces: 1, ..Collected::default() };
                let conversation = conversations.get(&id).copied();
                if !in_use(id)
                    && let Err(error) = self.collect_one(id, conversation, retention, now, &mut done).await
                {
                    tracing::warn!(workspace = %id, error = error.detail(), "cannot collect a workspace");
                    done.failed += 1;
                }
                done
            })
            .buffer_unordered(WORKSPACES_AT_ONCE);
        let mut done = Collected::default();
        while let Some(one) = passes.next().await {
            done.workspaces += one.workspaces;
            done.expired += one.expired;
            done.blobs_deleted += one.blobs_deleted;
            done.bytes_deleted += one.bytes_deleted;
            done.failed += one.failed;
        }
        Ok(done)
    }

    /// `conversation` is the workspace whose packages this one holds, if it holds any.
    async fn collect_one(
        &self,
        id: WorkspaceId,
        conversation: Option<WorkspaceId>,
        retention: Retention,
        now: Timestamp,
        done: &mut Collected,
    ) -> Result<()> {
        let mut versions = Vec::new();
        for object in self.list(&id.path(MANIFESTS)).await? {
            let written = written(&object).unwrap_or(now);
            versions.extend(version_of(&object.location).map(|version| (version, written)));
        }
        versions.sort_unstable();
        let mut head = self
            .snapshot_at(id, versions.last().map_or(0, |(version, _)| *version))
            .await?;
        if !head.is_new()
            && head.expired().is_none()
            && older_than(head.manifest.used, retention.idle, now)
            && self.is_idle(conversation, retention, now).await?
        {
            let marker = Manifest {
                expired: Some(now),
                ..head.manifest.emptied()
            };
            done.expired += u64::from(self.append(&head, marker).await?.is_some());
            return Ok(());
        }

        if head.is_new() || head.expired().is_some() {
            self.unregister_if_idle(id, retention, now).await?;
        }

        let cutoff = retention.cutoff(now);
        let (obsolete, readable) = versions.split_at(count_obsolete(&versions, cutoff));
        // One by one and oldest first: writers rely on that order. On a full volume it also makes room for the fence.
        for (version, _) in obsolete {
            self.delete_objects(vec![id.manifest(*version)]).await?;
        }

        let mut settled = self.list(&id.path(BLOBS)).await?;
        settled.retain(|blob| blobs::began(name(blob)).is_some_and(|began| began < cutoff));
        let garbage = self.unused(settled.clone(), &head, readable).await?;
        if !garbage.is_empty() {
            // They may belong to a transaction that is still open. The fence makes its commit fail.
            let used = if head.version == 0 {
                now
            } else {
                head.manifest.used
            };
            let fence = cutoff.max(head.manifest.fence);
            match self
                .append(
                    &head,
                    Manifest {
                        used,
                        fence,
                        ..Manifest::clone(&head.manifest)
                    },
                )
                .await?
            {
                Some(fenced) => head = fenced,
                None => return Ok(()),
            }
            let paths = garbage.iter().map(|blob| blob.location.clone());
            self.delete_objects(paths.collect()).await?;
            done.blobs_deleted += garbage.len() as u64;
            done.bytes_deleted += garbage.iter().map(|blob| blob.size).sum::<u64>();
        }

        if is_forgotten(&head, now) && garbage.is_empty() && readable.len() == 1 {
            self.delete_objects(vec![id.manifest(head.version)]).await?;
        }
        self.repack(&head, &settled).await
    }

    /// Takes a conversation that has no files off its owner's list, unless it was put there lately.
    async fn unregister_if_idle(
        &self,
        id: WorkspaceId,
        retention: Retention,
        now: Timestamp,
    ) -> Result<()> {
        let record = id.path(CONVERSATIONS);
        match self.objects.head(&record).await {
            Ok(found) if older_than(written(&found).unwrap_or(now), retention.idle, now) => {
                Ok(self.delete_objects(vec![record]).await?)
            }
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(cause) => Err(cause.into()),
        }
    }

    async fn is_idle(
        &self,
        id: Option<WorkspaceId>,
        retention: Retention,
        now: Timestamp,
    ) -> Result<bool> {
        let Some(id) = id else { return Ok(true) };
        Ok(older_than(
            self.snapshot(id).await?.manifest.used,
            retention.idle,
            now,
        ))
    }

    /// Those of the blobs that no readable version names.
    async fn unused(
        &self,
        mut unused: Vec<ObjectMeta>,
        head: &Snapshot,
        readable: &[(u64, Timestamp)],
    ) -> Result<Vec<ObjectMeta>> {
        for (version, _) in readable.iter().rev() {
            if unused.is_empty() {
                break;
            }
            let snapshot = if *version == head.version {
                head.clone()
            } else {
                self.snapshot_at(head.id, *version).await?
            };
            let used: HashSet<&str> = snapshot
                .manifest
                .extents()
                .map(|extent| extent.blob.as_str())
                .collect();
            unused.retain(|blob| !used.contains(name(blob)));
        }
        Ok(unused)
    }
}

/// Whether the marker of an expired or erased workspace can go. Only a user's links are sure to have expired by then,
/// so any other erased workspace keeps its epoch for good.
fn is_forgotten(head: &Snapshot, now: Timestamp) -> bool {
    let was_erased = head.epoch() > 0;
    let marked = head
        .expired()
        .or((was_erased && head.is_new()).then_some(head.manifest.used));
    marked.is_some_and(|when| older_than(when, REMEMBER_EXPIRY, now))
        && (!was_erased || head.id.owner().is_user())
}

fn written(object: &ObjectMeta) -> Option<Timestamp> {
    Timestamp::from_millisecond(object.last_modified.timestamp_millis()).ok()
}

fn name(blob: &ObjectMeta) -> &str {
    blob.location.filename().unwrap_or_default()
}

/// How many of the oldest versions had been replaced by `cutoff`, and so have no reader left.
fn count_obsolete(versions: &[(u64, Timestamp)], cutoff: Timestamp) -> usize {
    versions
        .iter()
        .skip(1)
        .take_while(|(_, written)| *written < cutoff)
        .count()
}
