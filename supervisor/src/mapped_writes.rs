//! Finds the files that a job may have changed through `mmap`.
//!
//! gVisor updates no timestamp for such a write, so the file's metadata does not show it.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::Path;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};

const READ_BYTES: usize = 1 << 20;

/// Notices files that were open for writing, as they are closed and no longer mapped.
pub struct CloseWatch {
    inotify: Inotify,
    /// The prefix of the names in each watched folder.
    folders: HashMap<WatchDescriptor, String>,
}

impl CloseWatch {
    /// Watches the folders of `names`, which are relative to `root`.
    pub fn start<'a>(root: &Path, names: impl Iterator<Item = &'a String>) -> io::Result<Self> {
        let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
        let prefixes: BTreeSet<_> = names
            .map(|name| name.trim_end_matches(|it| it != '/'))
            .collect();
        let flags = AddWatchFlags::IN_CLOSE_WRITE | AddWatchFlags::IN_ONLYDIR;
        let mut folders = HashMap::new();
        for prefix in prefixes {
            // A session may have removed the folder since its last job, and then no file in it is left to change.
            if let Ok(watch) = inotify.add_watch(&root.join(prefix), flags) {
                folders.insert(watch, prefix.to_owned());
            }
        }
        Ok(Self { inotify, folders })
    }

    pub fn closed_names(self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        while let Ok(events) = self.inotify.read_events() {
            names.extend(events.into_iter().filter_map(|event| {
                Some(format!(
                    "{}{}",
                    self.folders.get(&event.wd)?,
                    event.name?.to_str()?
                ))
            }));
        }
        names
    }
}

pub fn checksum(mut file: impl Read) -> io::Result<u32> {
    let (mut hasher, mut buffer) = (crc32fast::Hasher::new(), vec![0; READ_BYTES]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
