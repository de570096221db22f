//! Moves what a run made from the sandbox into the store.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use sandglass_crds::{FileName, MIB, OutputFile, Tenant};
use sandglass_process::{FairSemaphore, Share};
use sandglass_protocol::{Report, Symlink};
use sandglass_store::{
    Area, MAX_BUFFER_BYTES, NewFile, OnConflict, Quota, Snapshot, Store, Transaction,
};

use crate::sessions::FileDigests;
use crate::text::clip;

const MAX_SKIPPED: usize = 10;
/// The memory that the buffers of all transfers, in and out, may take together. Further ones wait.
pub const BUFFER_BYTES: u64 = 96 * MIB;
/// A transfer this small takes no part of that, so that it never waits.
pub const SMALL_TRANSFER_BYTES: u64 = 128 << 10;

/// Hands out [`BUFFER_BYTES`].
pub type Buffers = FairSemaphore<Tenant>;

/// Where a run's files go.
#[derive(Clone)]
pub struct Destination {
    pub store: Store,
    pub base: Snapshot,
    /// The claim has no plan, so `base` is the newest version, which may have the run's own files already.
    pub is_base_a_guess: bool,
    pub quota: Quota,
    /// Saved output is named after it.
    pub execution: String,
    pub tenant: Tenant,
    pub buffers: Arc<Buffers>,
}

/// What a commit left.
#[derive(Debug)]
pub struct CommittedFiles {
    /// The files that the run was given and deleted.
    pub removed: BTreeSet<FileName>,
    /// The files to which it gave new content.
    pub written: FileDigests,
    /// The regular files whose content differs from what the run was given.
    pub changed: Vec<OutputFile>,
    /// The files that someone else changed too, each with the name that their version now has.
    pub conflicts: Vec<(FileName, FileName)>,
    pub saved: [Option<OutputFile>; 2],
    /// The first few that could not be kept.
    pub skipped: Vec<String>,
}

/// Feeds a sandbox's reports into a transaction. After an error it only discards.
pub struct FileReceiver {
    transaction: Result<Transaction, sandglass_store::Error>,
    to: Destination,
    /// The size of all files so far.
    bytes: u64,
    /// Taken once the transfer is no longer small.
    buffer: Option<Share<Tenant>>,
    removed: BTreeSet<FileName>,
    /// How much of the current file is still to come, and whether it is wanted.
    incoming: Option<(u64, bool)>,
    sent: Vec<OutputFile>,
    symlinks: usize,
    folders: Vec<FileName>,
    saved: [Option<OutputFile>; 2],
    skipped: Vec<String>,
}

impl FileReceiver {
    pub fn new(to: &Destination) -> Self {
        Self {
            transaction: Ok(to.store.begin(&to.base, to.quota)),
            to: to.clone(),
            bytes: 0,
            buffer: None,
            removed: BTreeSet::new(),
            incoming: None,
            sent: Vec::new(),
            symlinks: 0,
            folders: Vec::new(),
            saved: [None, None],
            skipped: Vec::new(),
        }
    }

    /// Takes over the share of buffers that `earlier` has. Runs that each held one share while they waited for
    /// a second could otherwise hold them all.
    pub fn after(mut self, earlier: Option<&mut Self>) -> Self {
        self.buffer = earlier.and_then(|earlier| earlier.buffer.take());
        self
    }

    /// Gives false if the report has no place here.
    pub async fn take(&mut self, report: Report, payload: &[u8]) -> bool {
        if self.incoming.is_some() != matches!(report, Report::Data)
            || (self.sent.len() + self.symlinks).max(self.folders.len())
                > self.to.quota.workspace_files as usize
        {
            return false;
        }
        match report {
            Report::Data => return self.write(payload).await,
            Report::Removed(name) => {
                if let (Ok(transaction), Ok(name)) = (&mut self.transaction, FileName::new(&name)) {
                    self.removed.extend(
                        self.to
                            .base
                            .files()
                            .contains_key(&name)
                            .then(|| name.clone()),
                    );
                    transaction.remove(name);
                }
            }
            Report::Directory(name) => {
                let folder = self.name(&name);
                self.folders.extend(folder);
            }
            Report::Symlink(Symlink { name, target }) => {
                self.symlinks += 1;
                if let (Some(name), Ok(transaction)) = (self.name(&name), &mut self.transaction)
                    && let Err(error) = transaction.put_link(name, target, Timestamp::now())
                {
                    self.transaction = Err(error);
                }
            }
            Report::Saved { stream, size } if self.saved[stream as usize].is_none() => {
                let name = format!(
                    "{}-{}.txt",
                    clip(&self.to.execution, 200),
                    format!("{stream:?}").to_lowercase()
                );
                let file = self
                    .name(&name)
                    .map(|name| NewFile::new(Area::Outputs, name, Some(size)));
                self.saved[stream as usize] = Some(OutputFile { name, size });
                return self.begin(file, size).await;
            }
            Report::File(header) => {
                let name = self.name(&header.name);
                self.sent.extend(name.iter().map(|name| OutputFile {
                    name: name.to_string(),
                    size: header.size,
                }));
                let modified =
                    Timestamp::from_second(header.modified).unwrap_or_else(|_| Timestamp::now());
                let file = |name| NewFile {
                    area: Area::Files,
                    name,
                    size: Some(header.size),
                    modified,
                    executable: header.executable,
                };
                return self.begin(name.map(file), header.size).await;
            }
            _ => return false,
        }
        true
    }

    /// Whether the run has changed any file so far.
    pub fn has_changes(&self) -> bool {
        self.transaction
            .as_ref()
            .is_ok_and(Transaction::has_changes)
    }

    pub async fn commit(
        mut self,
        on_conflict: OnConflict,
    ) -> Result<CommittedFiles, sandglass_store::Error> {
        let mut transaction = self.transaction?;
        transaction.set_directories(self.folders);
        transaction.on_conflict(on_conflict);
        let committed = transaction.commit().await?;
        self.skipped.extend(
            committed
                .clashes
                .iter()
                .take(MAX_SKIPPED)
                .map(ToString::to_string),
        );
        self.sent.retain(|file| {
            self.to.is_base_a_guess
                || committed
                    .changed
                    .binary_search_by(|(name, _)| name.as_str().cmp(&file.name))
                    .is_ok()
        });
        let stored = committed
            .changed
            .into_iter()
            .map(|(name, file)| (name, Some(file.sha256)));
        let written = stored
            .chain(committed.clashes.into_iter().map(|name| (name, None)))
            .collect();
        Ok(CommittedFiles {
            removed: self.removed,
            written,
            changed: self.sent,
            conflicts: committed
                .overwritten
                .into_iter()
                .zip(committed.set_aside)
                .collect(),
            saved: self.saved,
            skipped: self.skipped,
        })
    }

    fn name(&mut self, name: &str) -> Option<FileName> {
        let valid = FileName::new(name).ok();
        if valid.is_none() && self.skipped.len() < MAX_SKIPPED {
            self.skipped.push(name.into());
        }
        valid
    }

    async fn begin(&mut self, file: Option<NewFile>, size: u64) -> bool {
        self.bytes = self.bytes.saturating_add(size);
        if self.bytes > SMALL_TRANSFER_BYTES && self.buffer.is_none() {
            self.buffer = Some(
                self.to
                    .buffers
                    .acquire(&self.to.tenant, MAX_BUFFER_BYTES)
                    .await,
            );
        }
        self.incoming = Some((size, file.is_some()));
        if let (Ok(transaction), Some(file)) = (&mut self.transaction, file)
            && let Err(error) = transaction.start_file(file)
        {
            self.transaction = Err(error);
        }
        self.write(&[]).await
    }

    async fn write(&mut self, bytes: &[u8]) -> bool {
        let Some((left, is_wanted)) = self.incoming.take() else {
            return false;
        };
        let Some(left) = left.checked_sub(bytes.len() as u64) else {
            return false;
        };
        self.incoming = (left > 0).then_some((left, is_wanted));
        if let (Ok(transaction), true) = (&mut self.transaction, is_wanted) {
            let mut written = transaction.write(bytes).await;
            if left == 0 && written.is_ok() {
                written = transaction.finish_file().await;
            }
            if let Err(error) = written {
                self.transaction = Err(error);
            }
        }
        true
    }
}
