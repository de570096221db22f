//! Notices what programs do in a folder, so that the files which they leave alone need not even be looked at.
//!
//! Each system call is slow under gVisor: the metadata of 5,000 files takes ten times as long as a short run.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, WatchDescriptor};

/// In a folder of no more files than this, looking at them all costs less than following what happens to them.
pub const FEW_FILES: usize = 64;
/// Past this many names, following them has no more use.
const MAX_NAMES: usize = 100_000;
/// These can hide a change: a file may have been written through a hard link that is gone again.
const RESHAPING: Flags = Flags::IN_DELETE
    .union(Flags::IN_MOVE)
    .union(Flags::IN_DELETE_SELF)
    .union(Flags::IN_MOVE_SELF);
const TOUCHING: Flags = Flags::IN_OPEN
    .union(Flags::IN_MODIFY)
    .union(Flags::IN_ATTRIB)
    .union(Flags::IN_CREATE);

pub struct Watch {
    inotify: Inotify,
    root: PathBuf,
    flags: Flags,
    /// The prefix of the names in each watched folder.
    folders: HashMap<WatchDescriptor, String>,
    watched: HashSet<String>,
    /// Whether every folder has been watched for every kind of change.
    is_thorough: bool,
    seen: Activity,
}

/// What has happened since it was last taken.
#[derive(Default)]
pub struct Activity {
    /// Files that were open for writing, and are now closed and no longer mapped.
    pub closed: BTreeSet<String>,
    /// All the files that can have changed or appeared. Absent if any can have.
    pub touched: Option<BTreeSet<String>>,
    /// Folders may have moved or gone, so a watch must start again to know their names.
    pub has_moved_folders: bool,
}

impl Watch {
    /// With `is_thorough` false, it notices only [`Activity::closed`].
    pub fn start(root: &Path, is_thorough: bool) -> io::Result<Self> {
        let thorough = if is_thorough {
            TOUCHING
        } else {
            Flags::empty()
        };
        Ok(Self {
            inotify: Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?,
            root: root.into(),
            flags: Flags::IN_CLOSE_WRITE
                | Flags::IN_ONLYDIR
                | Flags::IN_DONT_FOLLOW
                | RESHAPING
                | thorough,
            folders: HashMap::new(),
            watched: HashSet::new(),
            is_thorough,
            seen: Activity::default(),
        })
    }

    pub fn is_thorough(&self) -> bool {
        self.is_thorough
    }

    /// Watches the folder whose names start with `prefix`, which is empty or ends in a slash.
    pub fn cover(&mut self, prefix: &str) {
        if !self.watched.insert(prefix.to_owned()) {
            return;
        }
        match self
            .inotify
            .add_watch(&self.root.join(prefix.trim_end_matches('/')), self.flags)
        {
            Ok(watch) => drop(self.folders.insert(watch, prefix.to_owned())),
            Err(_) => (self.is_thorough, self.seen.touched) = (false, None),
        }
    }

    /// Says that all files are about to be looked at, or were just written, so only later changes count.
    pub fn take(&mut self) -> Activity {
        self.drain();
        let touched = self.is_thorough.then(BTreeSet::new);
        std::mem::replace(
            &mut self.seen,
            Activity {
                touched,
                ..Activity::default()
            },
        )
    }

    /// Takes the events from the kernel, where they count as the sandbox's memory.
    pub fn drain(&mut self) {
        while let Ok(events) = self.inotify.read_events() {
            for event in events {
                let (mask, is_folder) = (event.mask, event.mask.contains(Flags::IN_ISDIR));
                let name = (self.folders.get(&event.wd).zip(event.name))
                    .and_then(|(prefix, name)| Some(format!("{prefix}{}", name.to_str()?)));
                match name {
                    _ if is_folder && mask.intersects(Flags::IN_OPEN) => {}
                    Some(name) if !is_folder && !mask.intersects(RESHAPING) => {
                        self.seen.add(name, mask)
                    }
                    _ => self.seen.touched = None,
                }
                self.seen.has_moved_folders |= (is_folder && mask.intersects(RESHAPING))
                    || mask.contains(Flags::IN_Q_OVERFLOW);
            }
        }
    }
}

impl Activity {
    fn add(&mut self, name: String, mask: Flags) {
        if mask.contains(Flags::IN_CLOSE_WRITE) && self.closed.len() < MAX_NAMES {
            self.closed.insert(name.clone());
        }
        self.touched.take_if(|touched| touched.len() >= MAX_NAMES);
        if let Some(touched) = &mut self.touched {
            touched.insert(name);
        }
    }
}

/// The prefixes of all folders on the way to `name`, from the root's.
pub fn folders_of(name: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(name.match_indices('/').map(|(slash, _)| &name[..=slash]))
}
