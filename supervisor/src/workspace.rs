//! `/data`, or the packages' folder: takes in what the operator sends, and remembers what the operator knows of it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sandglass_protocol::{FileHeader, Symlink};

use crate::activity::{self, Activity, FEW_FILES, Watch};
use crate::collect::Changes;
use crate::mapped_writes;
use crate::open_files::{self, OpenFiles, Use};
use crate::root::Root;

/// Enough of a file's metadata to tell that it was not touched. A program cannot set the change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp([i64; 6]);

impl Stamp {
    fn inode(self) -> u64 {
        self.0[0].cast_unsigned()
    }

    pub fn size(self) -> u64 {
        self.0[1].cast_unsigned()
    }
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        let (inode, size) = (file.ino().cast_signed(), file.size().cast_signed());
        Self([
            inode,
            size,
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ])
    }
}

pub struct Workspace {
    pub path: PathBuf,
    pub root: Root,
    /// The files and links that the operator knows of, as they were when it last knew.
    pub known: BTreeMap<String, Stamp>,
    /// Files for the current job only.
    pub additional: BTreeSet<String>,
    /// Folders that were empty after the last job, or have lost a file since. Those that are empty at the end of
    /// the next transfer, and were not part of it, have been deleted from the workspace.
    pub maybe_empty: BTreeSet<String>,
    /// The CRC-32 of known files. It holds only while the file has the stamp beside it.
    checksums: BTreeMap<String, (Stamp, u32)>,
    /// What the last look at the folder found, but for what had changed. It holds until a file does.
    pub at_rest: Option<Changes>,
    pub watch: Option<Watch>,
    /// Whether a program may have been at work in the folder.
    has_had_job: bool,
    transfer: Transfer,
    /// A package's file is replaced, never written in place, since a session may have it mapped as a library.
    holds_packages: bool,
}

/// What has arrived since the last job.
#[derive(Default)]
struct Transfer {
    names: BTreeSet<String>,
    /// The folders among them, each with a final slash.
    folders: BTreeSet<String>,
    incoming: Option<(FileHeader, File, crc32fast::Hasher)>,
    /// Looked up when the transfer first touches a file that a session has had.
    open_files: Option<OpenFiles>,
    /// The files that it changed while the session was writing to them.
    disturbed: Vec<String>,
}

impl Workspace {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path.into(),
            root: Root::open(path)?,
            known: BTreeMap::new(),
            additional: BTreeSet::new(),
            maybe_empty: BTreeSet::new(),
            checksums: BTreeMap::new(),
            at_rest: None,
            watch: None,
            has_had_job: false,
            transfer: Transfer::default(),
            holds_packages: false,
        })
    }

    pub fn of_packages(path: &Path) -> io::Result<Self> {
        Ok(Self {
            holds_packages: true,
            ..Self::open(path)?
        })
    }

    /// Starts a file whose bytes come through [`Self::append`].
    pub fn begin(&mut self, header: FileHeader) -> io::Result<()> {
        self.disturb(&header.name);
        if self.holds_packages && self.known.contains_key(&header.name) {
            self.remove(&header.name);
        }
        let file = self.root.create(&header.name)?;
        self.transfer.incoming = Some((header, file, crc32fast::Hasher::new()));
        self.append(&[])
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (mut header, mut file, mut hasher) = self
            .transfer
            .incoming
            .take()
            .ok_or(ErrorKind::InvalidData)?;
        header.size = header
            .size
            .checked_sub(bytes.len() as u64)
            .ok_or(ErrorKind::InvalidData)?;
        file.write_all(bytes)?;
        hasher.update(bytes);
        if header.size > 0 {
            self.transfer.incoming = Some((header, file, hasher));
            return Ok(());
        }
        // A file that is rewritten in place may have been executable before.
        if header.executable || self.known.contains_key(&header.name) {
            file.set_permissions(Permissions::from_mode(if header.executable {
                0o755
            } else {
                0o644
            }))?;
        }
        file.set_modified(
            SystemTime::UNIX_EPOCH + Duration::from_secs(header.modified.max(0).unsigned_abs()),
        )?;
        let metadata = file.metadata()?;
        self.checksums.insert(
            header.name.clone(),
            (Stamp::from(&metadata), hasher.finalize()),
        );
        self.record(header.name, &metadata);
        Ok(())
    }

    /// Forgets a transfer whose stream broke. A file that had only partly come is removed, so that it is not taken
    /// for the program's work.
    pub fn abandon_transfer(&mut self) {
        self.transfer.names.clear();
        self.transfer.folders.clear();
        if let Some((header, ..)) = self.transfer.incoming.take() {
            self.remove(&header.name);
        }
    }

    pub fn add_symlink(&mut self, Symlink { name, target }: Symlink) -> io::Result<()> {
        self.disturb(&name);
        self.root.symlink(&name, &target)?;
        let metadata = self.path.join(&name).symlink_metadata()?;
        self.record(name, &metadata);
        Ok(())
    }

    pub fn make_folder(&mut self, name: &str) -> io::Result<()> {
        self.transfer.names.insert(name.into());
        self.transfer.folders.insert(format!("{name}/"));
        self.root.make_folder(name).map(drop)
    }

    /// Removes a file, if it is still there.
    ///
    /// One that the session is writing to is emptied instead, and comes back among the next job's changes. Without
    /// its name, what the session goes on to write would be lost: SQLite's write-ahead log is such a file.
    pub fn remove(&mut self, name: &str) {
        let _ = match self.disturb(name) {
            None => self.root.remove_file(name),
            Some(Use::Written) => self.root.create(name).map(drop),
            // Touching a mapped page past the end of its file would kill the session.
            Some(Use::Mapped { size }) => {
                self.root.create(name).and_then(|file| file.set_len(size))
            }
        };
        self.known.remove(name);
        self.checksums.remove(name);
        self.at_rest = None;
        self.maybe_empty
            .extend(name.rsplit_once('/').map(|(folder, _)| folder.to_owned()));
    }

    /// Removes everything that can be removed, known or not. It follows no link.
    pub fn clear(&mut self) {
        for entry in std::fs::read_dir(&self.path)
            .into_iter()
            .flatten()
            .flatten()
        {
            let _ = std::fs::remove_file(entry.path())
                .or_else(|_| std::fs::remove_dir_all(entry.path()));
        }
        self.known.clear();
        self.checksums.clear();
        self.at_rest = None;
    }

    /// Ends the transfer for one job. With `prune`, known files that were not part of it go.
    /// Gives the files that were changed while the session was writing to them.
    pub fn end_staging(&mut self, prune: bool) -> Vec<String> {
        if prune {
            // Such a transfer sends every file, whether or not it has changed.
            self.transfer.disturbed.clear();
        }
        let is_stale = |name: &&String| prune && !self.transfer.names.contains(*name);
        let mut stale: Vec<_> = self.known.keys().filter(is_stale).cloned().collect();
        stale.extend(
            std::mem::take(&mut self.additional)
                .into_iter()
                .filter(|it| !self.known.contains_key(it)),
        );
        stale.iter().for_each(|name| self.remove(name));

        let transfer = std::mem::take(&mut self.transfer);
        // A folder sorts before what is in it, so this goes from the inside out.
        while let Some(folder) = self.maybe_empty.pop_last() {
            if !transfer.names.contains(&folder) && self.root.remove_folder(&folder).is_ok() {
                self.maybe_empty
                    .extend(folder.rsplit_once('/').map(|(parent, _)| parent.to_owned()));
            }
        }
        self.watch_folders(&transfer.folders, &transfer.names);
        transfer.disturbed
    }

    /// From now on, a file may be other than it was sent.
    pub fn begin_job(&mut self) {
        self.has_had_job = true;
    }

    /// Makes the watch cover the files and folders that a transfer has brought.
    fn watch_folders(&mut self, folders: &BTreeSet<String>, names: &BTreeSet<String>) {
        let is_large = self.known.len() > FEW_FILES;
        // Only a large folder of packages needs one, as no package is changed through `mmap`.
        if !is_large && (self.known.is_empty() || self.holds_packages) {
            return;
        }
        let is_new = self
            .watch
            .as_ref()
            .is_none_or(|watch| is_large && !watch.is_thorough());
        if is_new {
            self.watch = Watch::start(&self.path, is_large).ok();
        }
        let Some(watch) = &mut self.watch else { return };
        let files: Vec<_> = if is_new {
            self.known.keys().collect()
        } else {
            names.iter().collect()
        };
        let prefixes: BTreeSet<_> = files
            .into_iter()
            .chain(folders)
            .flat_map(|name| activity::folders_of(name))
            .collect();
        prefixes.into_iter().for_each(|prefix| watch.cover(prefix));
        // Before the first job, whatever has happened was the transfer's own doing.
        if !self.has_had_job {
            let activity = watch.take();
            self.at_rest
                .take_if(|_| activity.touched.is_none_or(|touched| !touched.is_empty()));
            if activity.has_moved_folders {
                self.watch = None;
                self.watch_folders(folders, names);
            }
        }
    }

    /// What has happened since the last call, or since the transfer before the first job.
    pub fn take_activity(&mut self) -> Activity {
        let activity = self.watch.as_mut().map(Watch::take).unwrap_or_default();
        if activity.has_moved_folders {
            self.watch = None;
        }
        activity
    }

    /// The known files whose content the job changed through `mmap`. Only those that were open for writing are read.
    pub fn changed_in_place(&mut self, closed: &BTreeSet<String>) -> BTreeSet<String> {
        if self.holds_packages || self.known.is_empty() || !self.has_had_job {
            return BTreeSet::new();
        }
        let mapped = open_files::mapped_for_writing();
        let mut changed = BTreeSet::new();
        for (name, &stamp) in &self.known {
            if (closed.contains(name) || mapped.contains(&stamp.inode()))
                && let Ok((file, metadata)) = self.root.read(name)
                && Stamp::from(&metadata) == stamp
                && let Ok(checksum) = mapped_writes::checksum(file)
                && self.checksums.insert(name.clone(), (stamp, checksum)) != Some((stamp, checksum))
            {
                changed.insert(name.clone());
            }
        }
        changed
    }

    /// Writes a file that is not kept. A workspace file of the same name is hidden, not changed.
    pub fn add_for_job(&mut self, name: &str, content: &[u8]) -> io::Result<()> {
        self.known.remove(name);
        self.at_rest = None;
        self.additional.insert(name.into());
        self.root.create(name)?.write_all(content)
    }

    fn record(&mut self, name: String, metadata: &Metadata) {
        self.known.insert(name.clone(), Stamp::from(metadata));
        self.transfer.names.insert(name);
        self.at_rest = None;
    }

    /// How the session is using a file that the transfer is about to change, if it is writing to it.
    fn disturb(&mut self, name: &str) -> Option<Use> {
        self.known.get(name).filter(|_| !self.holds_packages)?;
        let open_files = self.transfer.open_files.get_or_insert_with(OpenFiles::find);
        let used = open_files.use_of(&self.path.join(name).symlink_metadata().ok()?)?;
        self.transfer.disturbed.push(name.into());
        Some(used)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_file_that_the_session_writes_to_is_emptied_and_not_removed() {
        let data = tempfile::tempdir().unwrap();
        let mut workspace = Workspace::open(data.path()).unwrap();
        for name in ["written", "read"] {
            workspace
                .begin(FileHeader {
                    name: name.into(),
                    size: 3,
                    executable: false,
                    modified: 1,
                })
                .unwrap();
            workspace.append(b"old").unwrap();
        }
        assert_eq!(workspace.end_staging(false), [""; 0]);
        let written = File::options()
            .append(true)
            .open(data.path().join("written"))
            .unwrap();
        let read = File::open(data.path().join("read")).unwrap();
        let mut session = Command::new("sleep")
            .arg("60")
            .stdin(read)
            .stdout(written)
            .spawn()
            .unwrap();

        workspace.remove("written");
        workspace.remove("read");
        session.kill().and_then(|()| session.wait()).unwrap();
        assert_eq!(workspace.end_staging(false), ["written"]);
        assert_eq!(fs::read(data.path().join("written")).unwrap(), b"");
        assert!(!data.path().join("read").exists() && workspace.known.is_empty());
    }
}
