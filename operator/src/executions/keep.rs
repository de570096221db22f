//! Moves what a run made from the sandbox into the store.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use sandglass_crds::{FileName, OutputFile};
use sandglass_store::{Area, NewFile, Quota, Retention, Snapshot, Store, Transaction};
use sandglass_supervisor::protocol::{Report, Symlink};
use tracing::{info, warn};

use super::Context;
use super::deliver::Held;
use crate::text::clip;

const MAX_SKIPPED: usize = 10;

/// Where a run's files go.
#[derive(Clone)]
pub struct Destination {
    pub store: Store,
    pub base: Snapshot,
    pub quota: Quota,
    /// Saved output is named after it.
    pub execution: String,
}

/// What a commit left.
#[derive(Debug)]
pub struct Kept {
    /// The files that the run was given and deleted.
    pub removed: BTreeSet<FileName>,
    /// The files to which it gave new content.
    pub written: Held,
    /// The regular files that the sandbox sent, and whether each differs from what the run was given.
    pub files: Vec<(OutputFile, bool)>,
    pub saved: [Option<OutputFile>; 2],
    /// The first few that could not be kept.
    pub skipped: Vec<String>,
}

/// Feeds a sandbox's reports into a transaction. After an error it only discards.
pub struct Keeper {
    transaction: Result<Transaction, sandglass_store::Error>,
    base: Snapshot,
    removed: BTreeSet<FileName>,
    execution: String,
    max_entries: usize,
    /// How much of the current file is still to come, and whether it is wanted.
    incoming: Option<(u64, bool)>,
    sent: Vec<OutputFile>,
    symlinks: usize,
    folders: Vec<FileName>,
    saved: [Option<OutputFile>; 2],
    skipped: Vec<String>,
}

impl Keeper {
    pub fn new(to: &Destination) -> Self {
        let (incoming, sent, folders, saved, skipped) = Default::default();
        let (transaction, execution) = (Ok(to.store.begin(&to.base, to.quota)), clip(&to.execution, 200));
        Self {
            transaction,
            base: to.base.clone(),
            removed: BTreeSet::new(),
            execution,
            max_entries: to.quota.workspace_files as usize,
            incoming,
            sent,
            symlinks: 0,
            folders,
            saved,
            skipped,
        }
    }

    /// Gives false if the report has no place here.
    pub async fn take(&mut self, report: Report, payload: &[u8]) -> bool {
        if self.incoming.is_some() != matches!(report, Report::Data)
            || (self.sent.len() + self.symlinks).max(self.folders.len()) > self.max_entries
        {
            return false;
        }
        match report {
            Report::Data => return self.write(payload).await,
            Report::Removed(name) => {
                if let (Ok(transaction), Ok(name)) = (&mut self.transaction, FileName::new(&name)) {
                    self.removed.extend(self.base.files().contains_key(&name).then(|| name.clone()));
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
                let name = format!("{}-{}.txt", self.execution, format!("{stream:?}").to_lowercase());
                let file = self.name(&name).map(|name| NewFile::new(Area::Outputs, name, Some(size)));
                self.saved[stream as usize] = Some(OutputFile { name, size });
                return self.begin(file, size).await;
            }
            Report::File(header) => {
                let name = self.name(&header.name);
                self.sent
                    .extend(name.iter().map(|name| OutputFile { name: name.to_string(), size: header.size }));
                let modified = Timestamp::from_second(header.modified).unwrap_or_else(|_| Timestamp::now());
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

    pub async fn commit(mut self) -> Result<Kept, sandglass_store::Error> {
        let mut transaction = self.transaction?;
        transaction.set_directories(self.folders);
        let committed = transaction.commit().await?;
        self.skipped.extend(committed.clashes.iter().take(MAX_SKIPPED).map(ToString::to_string));
        self.sent.retain(|file| !committed.clashes.iter().any(|name| name.as_str() == file.name));
        let is_changed = |file: &OutputFile| {
            committed.changed.binary_search_by(|(name, _)| name.as_str().cmp(&file.name)).is_ok()
        };
        let files = self.sent.into_iter().map(|file| (file.clone(), is_changed(&file))).collect();
        let stored = committed.changed.into_iter().map(|(name, file)| (name, Some(file.sha256)));
        let written = stored.chain(committed.clashes.into_iter().map(|name| (name, None))).collect();
        Ok(Kept { removed: self.removed, written, files, saved: self.saved, skipped: self.skipped })
    }

    fn name(&mut self, name: &str) -> Option<FileName> {
        let valid = FileName::new(name).ok();
        if valid.is_none() && self.skipped.len() < MAX_SKIPPED {
            self.skipped.push(name.into());
        }
        valid
    }

    async fn begin(&mut self, file: Option<NewFile>, size: u64) -> bool {
        self.incoming = Some((size, file.is_some()));
        if let (Ok(transaction), Some(file)) = (&mut self.transaction, file)
            && let Err(error) = transaction.start_file(file)
        {
            self.transaction = Err(error);
        }
        self.write(&[]).await
    }

    async fn write(&mut self, bytes: &[u8]) -> bool {
        let Some((left, is_wanted)) = self.incoming.take() else { return false };
        let Some(left) = left.checked_sub(bytes.len() as u64) else { return false };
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

/// Expires idle workspaces and deletes unused blobs, for as long as this replica leads.
pub async fn collect_garbage(context: Arc<Context>) {
    let Some(store) = &context.store else { return };
    let retention =
        Retention::new(Duration::from_secs(context.settings.retention.workspace_idle_seconds.into()));
    // Runs that an earlier leader left take their turns back first.
    let mut pause = retention.interval().min(Duration::from_secs(60));
    loop {
        tokio::time::sleep(std::mem::replace(&mut pause, retention.interval())).await;
        match store.collect(retention, Timestamp::now(), |id| context.turns.is_in_use(&id)).await {
            Ok(collected) => info!(?collected, "tidied the file store"),
            Err(error) => warn!(error = error.detail(), "cannot tidy the file store"),
        }
    }
}
