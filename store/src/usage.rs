//! Holds a commit to its quota, measuring what its owner has stored when need be.

use crate::{
    Error, Owner, Quota, Result, Snapshot, Store,
    manifest::Manifest,
    measure::{BLOCK_BYTES, MAX_QUICK_OBJECTS},
    quota::OwnerQuota,
    usage_cache::{Next, Usage},
};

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
        let owner = head.id.owner();
        if let Some(of_user) = quota.of_user() {
            self.check_owner(owner, of_user, growth).await?;
        }
        self.check_owner(owner.tenant(), quota.of_caller(), growth)
            .await
    }

    async fn check_owner(&self, owner: Owner, quota: OwnerQuota, growth: Usage) -> Result<()> {
        match self.usage.book(owner, growth, quota) {
            Next::Admit => return Ok(()),
            Next::Estimated { verdict, renew } => {
                if renew {
                    self.measure_in_background(owner, quota);
                }
                return verdict;
            }
            Next::Measure => {}
        }
        let Some(mut measured) = self
            .measure(owner, MAX_QUICK_OBJECTS, quota.most.content / 2)
            .await?
        else {
            self.usage.expect_large(owner, growth);
            self.measure_in_background(owner, quota);
            return Ok(());
        };
        let before = measured;
        // The commit's blobs are in the store by now, so the footprint has them already.
        measured.usage.content += growth.content;
        let verdict = quota.check(measured.usage, growth);
        self.usage
            .record(owner, if verdict.is_ok() { measured } else { before });
        verdict
    }

    fn measure_in_background(&self, owner: Owner, quota: OwnerQuota) {
        let store = self.clone();
        tokio::spawn(async move {
            match store.measure(owner, u64::MAX, quota.most.content / 2).await {
                Ok(Some(measured)) => store.usage.record(owner, measured),
                Ok(None) => {}
                Err(error) => {
                    tracing::warn!(error = error.detail(), "cannot measure a caller's storage");
                    store.usage.forget(owner);
                }
            }
        });
    }
}
