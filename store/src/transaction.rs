//! A set of changes that becomes visible all at once, or not at all.

use jiff::Timestamp;
use ring::digest::{Context, SHA256, digest};
use sandglass_crds::FileName;

use crate::{
    Area, Committed, Error, File, MAX_LINK_TARGET_BYTES, OnConflict, Quota, Result, Snapshot,
    Store, blobs::BlobWriter, changes::Changes,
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
        Self {
            area,
            name,
            size,
            modified: Timestamp::now(),
            executable: false,
        }
    }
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
    /// The length of their names and link targets.
    name_bytes: u64,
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
            name_bytes: 0,
        }
    }
}

impl Transaction {
    pub fn start_file(&mut self, file: NewFile) -> Result<()> {
        if self.current.is_some() {
            return Err(Error::OutOfOrder("a file began before the last one ended"));
        }
        self.check_size(file.area, file.size.unwrap_or(0))?;
        self.current = Some(Incoming {
            file,
            received: 0,
            hash: Context::new(&SHA256),
        });
        Ok(())
    }

    pub async fn write(&mut self, data: &[u8]) -> Result<()> {
        let current = self
            .current
            .as_mut()
            .ok_or(Error::OutOfOrder("data came before its file"))?;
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
        let Incoming {
            file: new,
            received,
            hash,
        } = self
            .current
            .take()
            .ok_or(Error::OutOfOrder("a file ended before it began"))?;
        if let Some(declared) = new.size.filter(|declared| received != *declared) {
            return Err(Error::WrongSize { declared, received });
        }
        let NewFile {
            area,
            name,
            modified,
            executable,
            ..
        } = new;
        let mut file = File {
            size: received,
            sha256: hex::encode(hash.finish()),
            modified,
            executable,
            link: None,
            extents: Vec::new(),
        };
        if area == Area::Outputs {
            file.extents = self.blobs.end_file().await?;
            self.changes.outputs.push((name, file));
            return Ok(());
        }
        if !self.admit(&name, &file)? {
            self.blobs.discard_file();
            return Ok(());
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

    /// Adds a symbolic link. Its target is kept as text, wherever it leads.
    pub fn put_link(&mut self, name: FileName, target: String, modified: Timestamp) -> Result<()> {
        if self.current.is_some() {
            return Err(Error::OutOfOrder("a link came before the last file ended"));
        }
        if !(1..=MAX_LINK_TARGET_BYTES).contains(&target.len()) || target.contains('\0') {
            return Err(Error::LinkTarget);
        }
        let sha256 = format!("link:{}", hex::encode(digest(&SHA256, target.as_bytes())));
        let link = File {
            size: 0,
            sha256,
            modified,
            executable: false,
            link: Some(target),
            extents: Vec::new(),
        };
        if self.admit(&name, &link)? {
            self.changes.written.insert(name, link);
        }
        Ok(())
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

    /// Makes the commit fail with [`Error::Conflict`] if someone has changed this file since the base.
    pub fn require_unchanged(&mut self, name: FileName) {
        self.changes.required.push(name);
    }

    /// Says what to do about a written file that someone else has changed since the base.
    pub fn on_conflict(&mut self, policy: OnConflict) {
        self.changes.on_conflict = policy;
    }

    /// Whether a commit would have anything to write.
    pub fn has_changes(&self) -> bool {
        !self.changes.is_empty(&self.base.manifest)
    }

    /// Drops earlier changes to `name`, and gives whether `file` is a change, which is then known to have room.
    fn admit(&mut self, name: &FileName, file: &File) -> Result<bool> {
        self.changes.removed.remove(name);
        self.changes.written.remove(name);
        if self
            .base
            .files()
            .get(name)
            .is_some_and(|old| old.same_as(file))
        {
            return Ok(false);
        }
        if self.changes.written.len() as u64 >= self.quota.workspace_files {
            return Err(Error::WorkspaceFiles(self.quota.workspace_files));
        }
        self.name_bytes += file.name_bytes(name);
        if self.name_bytes > self.quota.name_bytes() {
            return Err(Error::NameBytes(self.quota.name_bytes()));
        }
        Ok(true)
    }

    /// Applies the changes on top of whatever was committed since the base. With no changes it does no I/O.
    pub async fn commit(mut self) -> Result<Committed> {
        if self.current.is_some() {
            return Err(Error::OutOfOrder("the last file did not end"));
        }
        self.blobs.flush().await?;
        self.store
            .commit(&self.base, self.changes, self.quota, &mut self.blobs)
            .await
    }

    /// Stops a writer as soon as what it alone has sent cannot fit. The exact check is at the commit.
    fn check_size(&self, area: Area, size: u64) -> Result<()> {
        let total = self.written_bytes.saturating_add(size);
        let Quota {
            output_bytes,
            workspace_bytes,
            caller_bytes,
            user_bytes,
            ..
        } = self.quota;
        match area {
            Area::Outputs if size > output_bytes => Err(Error::OutputBytes(output_bytes)),
            Area::Files if total > workspace_bytes => Err(Error::WorkspaceBytes(workspace_bytes)),
            Area::Files if total > caller_bytes => Err(Error::CallerBytes(caller_bytes)),
            Area::Files => match user_bytes {
                Some(limit) if total > limit => Err(Error::UserBytes(limit)),
                _ => Ok(()),
            },
            Area::Outputs => Ok(()),
        }
    }
}
