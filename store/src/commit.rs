//! Turning a transaction's changes into the next manifest.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use sandglass_crds::FileName;

use crate::{
    Error, File, Quota, Result, Snapshot, Store,
    blobs::BlobWriter,
    changes::{Changes, rebase},
    conflict::{OnConflict, set_aside},
    history::ATTEMPTS,
    large,
};

#[derive(Debug)]
pub struct Committed {
    /// The workspace afterwards.
    pub snapshot: Snapshot,
    /// The files and links that are new or whose content differs from the transaction's base, by name.
    pub changed: Vec<(FileName, File)>,
    /// Files that were not kept, because the workspace has a folder of that name or a file in their path.
    pub clashes: Vec<FileName>,
    /// Files that someone else had written since the base, and whose content this commit replaced.
    pub overwritten: Vec<FileName>,
    /// With [`OnConflict::KeepBoth`], the new name of that content, for each of `overwritten` in turn.
    pub set_aside: Vec<FileName>,
}

impl Committed {
    fn new(
        snapshot: Snapshot,
        base: &Snapshot,
        changes: Arc<Changes>,
        clashes: Vec<FileName>,
    ) -> Self {
        let mut written = Arc::unwrap_or_clone(changes).written;
        for name in &clashes {
            written.remove(name);
        }
        written.retain(|name, file| {
            base.files()
                .get(name)
                .is_none_or(|old| old.sha256 != file.sha256)
        });
        Self {
            snapshot,
            changed: written.into_iter().collect(),
            clashes,
            overwritten: Vec::new(),
            set_aside: Vec::new(),
        }
    }
}

impl Store {
    /// Lays `changes` over the newest version, again and again until no other writer comes between.
    pub(crate) async fn commit(
        &self,
        base: &Snapshot,
        changes: Changes,
        quota: Quota,
        blobs: &mut BlobWriter,
    ) -> Result<Committed> {
        let changes = Arc::new(changes);
        if changes.is_empty(&base.manifest) {
            return Ok(Committed::new(base.clone(), base, changes, Vec::new()));
        }
        let mut turn = None;
        for attempt in 1..=ATTEMPTS {
            // The base is as old as the run or the upload, so limits are judged on a fresh look.
            let head = self.snapshot(base.id).await?;
            let entries = head.manifest.entries() + changes.written.len() as u64;
            if large::is_large(entries) && turn.is_none() {
                drop(head);
                turn = Some(self.large.turn_to_write().await);
                continue;
            }
            if head.epoch() > base.version {
                blobs.take_back();
                return Err(Error::Erased);
            }
            let overwritten = changes.overwritten(&base.manifest, &head.manifest);
            if changes.conflict(&base.manifest, &head.manifest)
                || (changes.on_conflict == OnConflict::Fail && !overwritten.is_empty())
            {
                return Err(Error::Conflict);
            }
            let (wanted, seen, newest) = (
                changes.clone(),
                base.manifest.clone(),
                head.manifest.clone(),
            );
            let (mut next, clashes) =
                large::compute(entries, move || rebase(&wanted, &seen, &newest)).await?;
            if next == *head.manifest {
                return Ok(Committed::new(head, base, changes, clashes));
            }
            let set_aside = match changes.on_conflict {
                OnConflict::KeepBoth => set_aside(&overwritten, &head.manifest, &mut next),
                OnConflict::Overwrite | OnConflict::Fail => Vec::new(),
            };
            if blobs
                .began()
                .is_some_and(|began| began < head.manifest.fence)
            {
                return Err(Error::TooSlow);
            }
            self.check_quota(quota, &head, &next, changes.added_bytes(&base.manifest))
                .await?;
            (next.used, next.expired) = (Timestamp::now(), None);
            blobs.keep(next.extents());
            if let Some(snapshot) = self.append(&head, next).await? {
                return Ok(Committed {
                    overwritten,
                    set_aside,
                    ..Committed::new(snapshot, base, changes, clashes)
                });
            }
            tokio::time::sleep(Duration::from_millis(rand::random_range(
                0..=u64::from(attempt) * 15,
            )))
            .await;
        }
        Err(Error::Contended)
    }
}
