//! Access to a folder that no symbolic link, FIFO or device in it can lead astray or hang.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use nix::dir::Dir;
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, readlinkat};
use nix::sys::stat::{Mode, mkdirat};
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};
use sandglass_protocol::MAX_DEPTH;

/// Names are relative to it. What creates a name also creates its folders, and replaces whatever is in the way,
/// but for a folder that has a file in it.
pub struct Root(File);

impl Root {
    pub fn open(path: &Path) -> io::Result<Self> {
        File::open(path).map(Self)
    }

    /// Opens a regular file.
    pub fn read(&self, name: &str) -> io::Result<(File, Metadata)> {
        self.open_regular(name, OFlag::O_RDONLY)
    }

    /// Opens a regular file that exists, for reading and writing.
    pub fn update(&self, name: &str) -> io::Result<File> {
        Ok(self.open_regular(name, OFlag::O_RDWR)?.0)
    }

    fn open_regular(&self, name: &str, flags: OFlag) -> io::Result<(File, Metadata)> {
        let file =
            File::from(self.in_parent(name, false, |folder, leaf| open(folder, leaf, flags))?);
        let metadata = file.metadata()?;
        if metadata.is_file() {
            Ok((file, metadata))
        } else {
            Err(ErrorKind::InvalidInput.into())
        }
    }

    pub fn read_link(&self, name: &str) -> io::Result<String> {
        let target = self.in_parent(name, false, |folder, leaf| readlinkat(folder, leaf))?;
        target
            .into_string()
            .map_err(|_| ErrorKind::InvalidData.into())
    }

    /// Opens a file for writing, in place, so that a kept interpreter's handle to it stays good.
    pub fn create(&self, name: &str) -> io::Result<File> {
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_TRUNC;
        self.replace(name, |folder, leaf| open(folder, leaf, flags))
            .map(File::from)
    }

    pub fn symlink(&self, name: &str, target: &str) -> io::Result<()> {
        self.replace(name, |folder, leaf| symlinkat(target, folder, leaf))
    }

    /// Gives the folder too.
    pub fn make_folder(&self, name: &str) -> io::Result<Self> {
        self.in_parent(name, true, |folder, leaf| enter(folder, leaf, true))
            .map(Self)
    }

    pub fn remove_file(&self, name: &str) -> io::Result<()> {
        self.in_parent(name, false, |folder, leaf| {
            unlinkat(folder, leaf, UnlinkatFlags::NoRemoveDir)
        })
    }

    /// Removes a folder, if it is empty.
    pub fn remove_folder(&self, name: &str) -> io::Result<()> {
        self.in_parent(name, false, |folder, leaf| {
            unlinkat(folder, leaf, UnlinkatFlags::RemoveDir)
        })
    }

    fn replace<T>(
        &self,
        name: &str,
        create: impl Fn(&File, &str) -> nix::Result<T>,
    ) -> io::Result<T> {
        self.in_parent(name, true, |folder, leaf| {
            create(folder, leaf).or_else(|error| {
                unlinkat(folder, leaf, UnlinkatFlags::NoRemoveDir)
                    .or_else(|_| remove_empty_tree(folder, leaf, MAX_DEPTH))
                    .map_err(|_| error)?;
                create(folder, leaf)
            })
        })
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
            folder = Some(enter(folder.as_ref().unwrap_or(&self.0), part, create)?);
        }
        Ok(action(folder.as_ref().unwrap_or(&self.0), leaf)?)
    }
}

fn enter(folder: &File, name: &str, create: bool) -> nix::Result<File> {
    let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY;
    let entered = match open(folder, name, flags) {
        Err(error @ (Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP)) if create => {
            if error != Errno::ENOENT {
                unlinkat(folder, name, UnlinkatFlags::NoRemoveDir)?;
            }
            mkdirat(folder, name, Mode::from_bits_truncate(0o755))?;
            open(folder, name, flags)
        }
        other => other,
    };
    entered.map(File::from)
}

/// Removes a folder that holds nothing but folders, to at most `depth` levels.
fn remove_empty_tree(parent: &File, name: &str, depth: usize) -> nix::Result<()> {
    let folder = enter(parent, name, false)?;
    let depth = depth.checked_sub(1).ok_or(Errno::ELOOP)?;
    let mut listing = Dir::openat(
        folder.as_fd(),
        ".",
        OFlag::O_RDONLY | OFlag::O_CLOEXEC,
        Mode::empty(),
    )?;
    for entry in listing.iter().collect::<nix::Result<Vec<_>>>()? {
        match entry.file_name().to_str().map_err(|_| Errno::ENOTEMPTY)? {
            "." | ".." => {}
            child => remove_empty_tree(&folder, child, depth)?,
        }
    }
    unlinkat(parent, name, UnlinkatFlags::RemoveDir)
}

fn open(folder: &File, name: &str, flags: OFlag) -> nix::Result<OwnedFd> {
    let careful = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_CLOEXEC;
    openat(
        folder,
        name,
        flags | careful,
        Mode::from_bits_truncate(0o644),
    )
}

#[cfg(test)]
mod tests {
    use std::io::Write;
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

            let (root, name) = (Root::open(&data).unwrap(), parts.join("/"));
            prop_assert!(root.read(&name).is_err());
            let _ = root.create(&name).and_then(|mut file| file.write_all(b"changed"));
            let _ = root.symlink(&name, secret.to_str().unwrap());
            let _ = root.create(&name).and_then(|mut file| file.write_all(b"changed"));
            let _ = root.remove_file(&name);
            let _ = root.make_folder(&name);
            let _ = root.remove_folder(&name);

            prop_assert_eq!(std::fs::read_to_string(&secret).unwrap(), "kept");
            prop_assert_eq!(std::fs::read_dir(outside.path()).unwrap().count(), 2);
        }
    }

    #[test]
    fn a_name_can_change_between_file_folder_and_link() {
        let data = tempfile::tempdir().unwrap();
        let root = Root::open(data.path()).unwrap();
        root.make_folder("x/empty/deep").unwrap();
        root.create("x").unwrap();
        root.symlink("x", "elsewhere").unwrap();
        assert_eq!(root.read_link("x").unwrap(), "elsewhere");
        root.create("x/file").unwrap();
        assert!(root.create("x").is_err() && root.read("x/file").is_ok());
    }
}
