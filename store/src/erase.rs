//! Erasing a conversation, or all that a user has.
//!
//! An erasure commits an empty manifest that starts a new epoch. That ends the workspace's links, and makes a
//! transaction that is still open fail. The manifest has no name in it, and stays when the rest is deleted.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use crate::{
    Error, Owner, Result, Scope, Snapshot, Store, WorkspaceId, blobs,
    format::FORMAT,
    history::{ATTEMPTS, version_of},
    id::{BLOBS, CONVERSATIONS, LEDGERS, MANIFESTS, NAMES},
    manifest::Manifest,
};

const WORKSPACES_AT_ONCE: usize = 8;

impl Store {
    /// Deletes the files, packages and ids in `scope`, and a user's ledger. After a failure, call it again.
    pub async fn erase(&self, scope: Scope) -> Result<()> {
        match scope {
            Scope::Conversation(id) => {
                if !self.list(&id.packages().path(MANIFESTS)).await?.is_empty() {
                    self.start_epoch(id.packages()).await?;
                }
                self.purge(id.packages()).await?;
                self.erase_workspace(id).await
            }
            Scope::User(user) => self.erase_user(user).await,
        }
    }

    /// Whether there is anything to erase. A workspace that cannot be read counts.
    pub async fn holds(&self, scope: Scope) -> Result<bool> {
        let id = match scope {
            Scope::User(user) => return self.is_registered(user).await,
            Scope::Conversation(id) => id,
        };
        let has_content = async |id| self.snapshot(id).await.map_or(true, |it| !it.is_new());
        Ok(self.exists(&id.path(CONVERSATIONS)).await?
            || has_content(id).await
            || has_content(id.packages()).await)
    }

    async fn erase_user(&self, user: Owner) -> Result<()> {
        let mut ids = BTreeSet::new();
        for tree in [MANIFESTS, BLOBS, CONVERSATIONS] {
            let objects = self.list(&user.path(tree)).await?;
            ids.extend(
                objects
                    .iter()
                    .filter_map(|it| WorkspaceId::of_path(&it.location)),
            );
            self.remove_staged(&user.path(tree), Timestamp::now())
                .await?;
        }
        stream::iter(ids)
            .map(|id| self.erase_workspace(id))
            .buffer_unordered(WORKSPACES_AT_ONCE)
            .try_collect::<()>()
            .await?;
        Ok(self
            .delete_objects(vec![user.path(LEDGERS), user.path(NAMES)])
            .await?)
    }

    async fn erase_workspace(&self, id: WorkspaceId) -> Result<()> {
        self.start_epoch(id).await?;
        self.purge(id).await?;
        Ok(self.delete_objects(vec![id.path(CONVERSATIONS)]).await?)
    }

    /// Reads no manifest, so that a damaged workspace can be erased too.
    async fn start_epoch(&self, id: WorkspaceId) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let parent = Snapshot {
                version: self.newest_version(id).await?,
                ..Snapshot::empty(id)
            };
            let marker = Manifest {
                format: FORMAT,
                used: Timestamp::now(),
                epoch: parent.version + 1,
                fence: Timestamp::now(),
                ..Manifest::default()
            };
            match self.append(&parent, marker).await {
                Ok(Some(_)) => return Ok(()),
                Ok(None) => {}
                // Erasing must work on a full volume. The content is to go anyway, and that makes room.
                Err(Error::Full) => self.delete_blobs_before(id, Timestamp::now()).await?,
                Err(error) => return Err(error),
            }
        }
        Err(Error::Contended)
    }

    /// Deletes all that is older than the workspace's epoch.
    async fn purge(&self, id: WorkspaceId) -> Result<()> {
        let head = self.snapshot(id).await?;
        let manifests = self.list(&id.path(MANIFESTS)).await?;
        let versions: BTreeSet<_> = manifests
            .iter()
            .filter_map(|it| version_of(&it.location))
            .collect();
        // One by one and oldest first: writers rely on that order.
        for version in versions.range(..head.epoch()) {
            self.delete_objects(vec![id.manifest(*version)]).await?;
        }
        // Without a manifest, any blobs are those of a first write that never ended.
        let cutoff = if head.version == 0 {
            Timestamp::now()
        } else {
            head.manifest.fence
        };
        self.remove_staged(&id.path(MANIFESTS), cutoff).await?;
        self.remove_staged(&id.path(BLOBS), cutoff).await?;
        self.delete_blobs_before(id, cutoff).await
    }

    async fn delete_blobs_before(&self, id: WorkspaceId, cutoff: Timestamp) -> Result<()> {
        let blobs = self
            .list(&id.path(BLOBS))
            .await?
            .into_iter()
            .map(|blob| blob.location);
        let old = blobs.filter(|blob| {
            blob.filename()
                .and_then(blobs::began)
                .is_none_or(|began| began < cutoff)
        });
        Ok(self.delete_objects(old.collect()).await?)
    }
}
