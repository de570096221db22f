//! Which files the sandbox's processes hold open for writing.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::processes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Written,
    /// It is also mapped into memory.
    Mapped {
        size: u64,
    },
}

/// As they were at one moment.
pub struct OpenFiles {
    /// Device and inode numbers.
    written: HashSet<(u64, u64)>,
    /// Inode numbers.
    mapped: HashSet<u64>,
}

impl OpenFiles {
    pub fn find() -> Self {
        let mut found = Self {
            written: HashSet::new(),
            mapped: mapped_for_writing(),
        };
        for process in processes::others().map(|pid| Path::new("/proc").join(pid.to_string())) {
            for descriptor in fs::read_dir(process.join("fd"))
                .into_iter()
                .flatten()
                .flatten()
            {
                let about = process.join("fdinfo").join(descriptor.file_name());
                if let Ok(file) = fs::metadata(descriptor.path())
                    && file.is_file()
                    && fs::read_to_string(about).is_ok_and(|about| is_writable(&about))
                {
                    found.written.insert((file.dev(), file.ino()));
                }
            }
        }
        found
    }

    pub fn use_of(&self, file: &Metadata) -> Option<Use> {
        let used = if self.mapped.contains(&file.ino()) {
            Use::Mapped { size: file.len() }
        } else {
            Use::Written
        };
        self.written
            .contains(&(file.dev(), file.ino()))
            .then_some(used)
    }
}

/// The inode numbers of the files that any process has in a shared, writable mapping.
pub fn mapped_for_writing() -> HashSet<u64> {
    let mut inodes = HashSet::new();
    for process in processes::others() {
        let maps = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
        inodes.extend(
            String::from_utf8_lossy(&maps)
                .lines()
                .filter_map(shared_inode),
        );
    }
    inodes
}

/// What to tell the caller about files that were changed from outside while the session was writing to them.
pub fn note_on(names: &[String]) -> Option<String> {
    let first = Some(&names[..names.len().min(3)]).filter(|names| !names.is_empty())?;
    Some(format!(
        "Another call changed or deleted files that this session holds open for writing: {first:?}. They have the \
         new content, and a deleted one is empty. Reopen them, or the session may write over that change"
    ))
}

/// Reads a file of `/proc/PID/fdinfo`.
fn is_writable(about: &str) -> bool {
    let flags = about
        .lines()
        .find_map(|line| i64::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
    flags.is_some_and(|flags| flags & i64::from(libc::O_ACCMODE) != i64::from(libc::O_RDONLY))
}

/// Reads a line of `/proc/PID/maps`: addresses, permissions, offset, device, inode and path.
fn shared_inode(mapping: &str) -> Option<u64> {
    let mut fields = mapping.split_whitespace();
    fields
        .nth(1)
        .filter(|permissions| permissions.contains('w') && permissions.ends_with('s'))?;
    fields.nth(2)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shared_and_writable_mapping_counts() {
        assert_eq!(
            shared_inode("7f00-7f80 r--s 00000000 00:1c 11      /data/a.npy"),
            None
        );
        assert_eq!(
            shared_inode("7f00-7f80 rw-s 00000000 00:1c 12      /data/a.db-shm"),
            Some(12)
        );
        assert_eq!(
            shared_inode("7f00-7f80 r-xp 00000000 00:1c 13      /data/lib.so"),
            None
        );
    }
}
