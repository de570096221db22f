//! Access to `/data` that no symbolic link, FIFO or device can lead astray or hang.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, unlinkat};
use sandglass_supervisor::protocol::FileHeader;

/// Enough of a file's metadata to tell that it was not touched. A program cannot set the change time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp([i64; 6]);

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        let (inode, size) = (file.ino().cast_signed(), file.size().cast_signed());
        Self([inode, size, file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()])
    }
}

pub struct Workspace {
    pub path: PathBuf,
    root: File,
    /// The files that the operator knows of, as they were when it last knew.
    pub known: BTreeMap<String, Stamp>,
    /// Files for the current job only.
    pub additional: BTreeSet<String>,
    staged: BTreeSet<String>,
    incoming: Option<(FileHeader, File)>,
}

impl Workspace {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (known, additional, staged) = Default::default();
        Ok(Self { path: path.into(), root: File::open(path)?, known, additional, staged, incoming: None })
    }

    /// Starts a file whose bytes come through [`Self::append`].
    pub fn begin(&mut self, header: FileHeader) -> io::Result<()> {
        let file = self.create(&header.name)?;
        self.incoming = Some((header, file));
        self.append(&[])
    }

    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (mut header, mut file) = self.incoming.take().ok_or(ErrorKind::InvalidData)?;
        header.size = header.size.checked_sub(bytes.len() as u64).ok_or(ErrorKind::InvalidData)?;
        file.write_all(bytes)?;
        if header.size > 0 {
            self.incoming = Some((header, file));
            return Ok(());
        }
        if header.executable {
            file.set_permissions(Permissions::from_mode(0o755))?;
        }
        file.set_modified(
            SystemTime::UNIX_EPOCH + Duration::from_secs(header.modified.max(0).unsigned_abs()),
        )?;
        self.known.insert(header.name.clone(), Stamp::from(&file.metadata()?));
        self.staged.insert(header.name);
        Ok(())
    }

    /// Ends the transfer for one job. With `prune`, known files that were not part of it go.
    pub fn end_staging(&mut self, prune: bool) {
        let staged = std::mem::take(&mut self.staged);
        let stale: Vec<_> =
            self.known.keys().filter(|name| prune && !staged.contains(*name)).cloned().collect();
        stale.iter().for_each(|name| self.remove(name));
    }

    /// Writes a file that is not kept. A workspace file of the same name is hidden, not changed.
    pub fn add_for_job(&mut self, name: &str, content: &[u8]) -> io::Result<()> {
        self.known.remove(name);
        self.additional.insert(name.into());
        self.create(name)?.write_all(content)
    }

    /// Removes a file, if it is still there.
    pub fn remove(&mut self, name: &str) {
        self.known.remove(name);
        let _ =
            self.in_parent(name, false, |folder, leaf| unlinkat(folder, leaf, UnlinkatFlags::NoRemoveDir));
    }

    pub fn make_folder(&self, name: &str) -> io::Result<()> {
        self.in_parent(name, true, |folder, leaf| enter(folder, leaf, true)).map(drop)
    }

    /// Opens a regular file.
    pub fn read(&self, name: &str) -> io::Result<(File, Metadata)> {
        let file =
            File::from(self.in_parent(name, false, |folder, leaf| open(folder, leaf, OFlag::O_RDONLY))?);
        let metadata = file.metadata()?;
        if metadata.is_file() { Ok((file, metadata)) } else { Err(ErrorKind::InvalidInput.into()) }
    }

    /// Opens a file for writing, in place, so that a kept interpreter's handle to it stays good.
    /// A link or FIFO of that name is replaced.
    pub fn create(&self, name: &str) -> io::Result<File> {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC;
        let create = |folder: &File, leaf: &str| {
            open(folder, leaf, flags).or_else(|error| {
                unlinkat(folder, leaf, UnlinkatFlags::NoRemoveDir).map_err(|_| error)?;
                open(folder, leaf, flags)
            })
        };
        self.in_parent(name, true, create).map(File::from)
    }

    /// Walks to the folder of `name` one part at a time, following no link.
    fn in_parent<T>(
        &self,
        name: &str,
        create: bool,
        action: impl FnOnce(&File, &str) -> nix::Result<T>,
    ) -> io::Result<T> {
        if name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(ErrorKind::InvalidFilename.into());
        }
        let mut parts = name.split('/');
        let leaf = parts.next_back().unwrap_or(name);
        let mut folder = None;
        for part in parts {
            folder = Some(enter(folder.as_ref().unwrap_or(&self.root), part, create)?);
        }
        Ok(action(folder.as_ref().unwrap_or(&self.root), leaf)?)
    }
}

fn enter(folder: &File, name: &str, create: bool) -> nix::Result<File> {
    let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY;
    let entered = match open(folder, name, flags) {
        Err(Errno::ENOENT) if create => {
            mkdirat(folder, name, Mode::from_bits_truncate(0o755))?;
            open(folder, name, flags)
        }
        other => other,
    };
    entered.map(File::from)
}

fn open(folder: &File, name: &str, flags: OFlag) -> nix::Result<OwnedFd> {
    let careful = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
    openat(folder, name, flags | careful, Mode::from_bits_truncate(0o644))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_name_reaches_outside(parts in prop::collection::vec("|\\.|\\.\\.|a|up|link|fifo|secret|data", 1..5)) {
            let outside = tempfile::tempdir().unwrap();
            let (data, secret) = (outside.path().join("data"), outside.path().join("secret"));
            std::fs::create_dir(&data).unwrap();
            std::fs::write(&secret, "kept").unwrap();
            symlink(outside.path(), data.join("up")).unwrap();
            symlink(&secret, data.join("link")).unwrap();
            nix::unistd::mkfifo(&data.join("fifo"), Mode::S_IRWXU).unwrap();

            let (mut workspace, name) = (Workspace::open(&data).unwrap(), parts.join("/"));
            prop_assert!(workspace.read(&name).is_err());
            let _ = workspace.add_for_job(&name, b"changed");
            workspace.remove(&name);
            let _ = workspace.make_folder(&name);

            prop_assert_eq!(std::fs::read_to_string(&secret).unwrap(), "kept");
            prop_assert_eq!(std::fs::read_dir(outside.path()).unwrap().count(), 2);
        }
    }
}
