//! A set of changes that becomes visible all at once, or not at all.

use std::time::Duration;

use jiff::Timestamp;
use ring::digest::{Context, SHA256};
use sandglass_crds::FileName;

use crate::{
    Area, Error, File, Quota, Result, Snapshot, Store,
    blobs::BlobWriter,
    changes::{Changes, rebase},
    history::ATTEMPTS,
};

/// What is known about a file before its content.
#[derive(Clone, Debug)]
pub struct NewFile {
    pub area: Area,
    pub name: FileName,
    /// When given, a file that is too large fails at once, and one of another size fails at all.
    pub size: Option<u64>,
    pub modified: Timestamp,
    pub executable: bool,
}

impl NewFile {
    /// Modified now, and not executable.
    pub fn new(area: Area, name: FileName, size: Option<u64>) -> Self {
        Self { area, name, size, modified: Timestamp::now(), executable: false }
    }
}

#[derive(Debug)]
pub struct Committed {
    /// The workspace afterwards.
    pub snapshot: Snapshot,
    /// The files that are new or whose content differs from the transaction's base, by name.
    pub changed: Vec<(FileName, File)>,
    /// Files that were not kept, because the workspace has a folder of that name or a file in their path.
    pub clashes: Vec<FileName>,
}

/// For each file call `start_file`, `write` and `finish_file`; then `commit`. Dropping it changes nothing, and
/// is the only thing left to do after an error.
pub struct Transaction {
    store: Store,
    base: Snapshot,
    quota: Quota,
    blobs: BlobWriter,
    changes: Changes,
    current: Option<Incoming>,
    /// The size of the finished files that differ from the base.
    written_bytes: u64,
}

struct Incoming {
    file: NewFile,
    received: u64,
    hash: Context,
}

impl Store {
    /// Starts changes to the workspace as `base` shows it. Does no I/O.
    pub fn begin(&self, base: &Snapshot, quota: Quota) -> Transaction {
        Transaction {
            store: self.clone(),
            base: base.clone(),
            quota,
            blobs: BlobWriter::new(self.clone(), base.id),
            changes: Changes::default(),
            current: None,
            written_bytes: 0,
        }
    }
}

impl Transaction {
    pub fn start_file(&mut self, file: NewFile) -> Result<()> {
        if self.current.is_some() {
            return Err(Error::OutOfOrder("a file began before the last one ended"));
        }
        self.check_size(file.area, file.size.unwrap_or(0))?;
        self.current = Some(Incoming { file, received: 0, hash: Context::new(&SHA256) });
        Ok(())
    }

    pub async fn write(&mut self, data: &[u8]) -> Result<()> {
        let current = self.current.as_mut().ok_or(Error::OutOfOrder("data came before its file"))?;
        current.received += data.len() as u64;
        current.hash.update(data);
        let (area, received) = (current.file.area, current.received);
        if let Some(declared) = current.file.size.filter(|declared| received > *declared) {
            return Err(Error::WrongSize { declared, received });
        }
        self.check_size(area, received)?;
        self.blobs.write(data).await
    }

    pub async fn finish_file(&mut self) -> Result<()> {
        let Incoming { file: new, received, hash } =
            self.current.take().ok_or(Error::OutOfOrder("a file ended before it began"))?;
        if let Some(declared) = new.size.filter(|declared| received != *declared) {
            return Err(Error::WrongSize { declared, received });
        }
        let NewFile { area, name, modified, executable, .. } = new;
        let mut file = File {
            size: received,
            sha256: hex::encode(hash.finish()),
            modified,
            executable,
            extents: Vec::new(),
        };
        if area == Area::Outputs {
            file.extents = self.blobs.end_file().await?;
            self.changes.outputs.push((name, file));
            return Ok(());
        }
        self.changes.removed.remove(&name);
        self.changes.written.remove(&name);
        if self.base.files().get(&name).is_some_and(|old| old.same_as(&file)) {
            self.blobs.discard_file();
            return Ok(());
        }
        if self.changes.written.len() as u64 >= self.quota.workspace_files {
            return Err(Error::WorkspaceFiles(self.quota.workspace_files));
        }
        file.extents = self.blobs.end_file().await?;
        self.written_bytes += file.size;
        self.changes.written.insert(name, file);
        Ok(())
    }

    /// Adds a file whose content is at hand. A saved output is such a file in [`Area::Outputs`].
    pub async fn put(&mut self, area: Area, name: FileName, content: &[u8]) -> Result<()> {
        self.start_file(NewFile::new(area, name, Some(content.len() as u64)))?;
        self.write(content).await?;
        self.finish_file().await
    }

    /// Removes a file, unless someone has replaced it since the base. Other names are ignored.
    pub fn remove(&mut self, name: FileName) {
        self.changes.written.remove(&name);
        if self.base.files().contains_key(&name) {
            self.changes.removed.insert(name);
        }
    }

    /// Replaces the base's [`Snapshot::directories`]. Only empty folders need naming.
    pub fn set_directories(&mut self, directories: impl IntoIterator<Item = FileName>) {
        self.changes.directories = Some(directories.into_iter().collect());
    }

    /// Applies the changes on top of whatever was committed since the base. With no changes it does no I/O.
    pub async fn commit(mut self) -> Result<Committed> {
        if self.current.is_some() {
            return Err(Error::OutOfOrder("the last file did not end"));
        }
        self.blobs.flush().await?;
        let mut head = self.base.clone();
        for attempt in 0..ATTEMPTS {
            let (mut next, clashes) = rebase(&self.changes, &self.base.manifest, &head.manifest);
            if next == *head.manifest {
                return Ok(self.report(head, clashes));
            }
            if attempt == 0 {
                // The base is as old as the run or the upload, so limits are judged on a fresh look.
                head = self.store.snapshot(head.id).await?;
                continue;
            }
            if self.blobs.began().is_some_and(|began| began < head.manifest.fence) {
                return Err(Error::TooSlow);
            }
            self.store.check_quota(self.quota, &head, &next).await?;
            (next.used, next.expired) = (Timestamp::now(), None);
            self.blobs.keep(next.extents());
            if let Some(snapshot) = self.store.append(&head, next).await? {
                return Ok(self.report(snapshot, clashes));
            }
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..=u64::from(attempt) * 15))).await;
            head = self.store.snapshot(head.id).await?;
        }
        Err(Error::Contended)
    }

    fn report(self, snapshot: Snapshot, clashes: Vec<FileName>) -> Committed {
        let mut written = self.changes.written;
        for name in &clashes {
            written.remove(name);
        }
        written.retain(|name, file| self.base.files().get(name).is_none_or(|old| old.sha256 != file.sha256));
        Committed { snapshot, changed: written.into_iter().collect(), clashes }
    }

    /// Stops a writer as soon as what it alone has sent cannot fit. The exact check is at the commit.
    fn check_size(&self, area: Area, size: u64) -> Result<()> {
        let total = self.written_bytes.saturating_add(size);
        let Quota { output_bytes, workspace_bytes, caller_bytes, .. } = self.quota;
        match area {
            Area::Outputs if size > output_bytes => Err(Error::OutputBytes(output_bytes)),
            Area::Files if total > workspace_bytes => Err(Error::WorkspaceBytes(workspace_bytes)),
            Area::Files if total > caller_bytes => Err(Error::CallerBytes(caller_bytes)),
            _ => Ok(()),
        }
    }
}
