//! A page of a conversation's files.

use sandglass_core::workspaces::{FileLink, Listing};
use schemars::JsonSchema;
use serde::Serialize;

use super::entry::{FileEntry, FolderEntry};

#[derive(Serialize, JsonSchema)]
pub struct FileList {
    /// The files, or a page of them.
    files: Vec<ListedFile>,
    /// On the first page: folders whose files come last.
    folders: Option<Vec<FolderEntry>>,
    /// How many files there are on all pages.
    total: usize,
    /// Their size.
    total_bytes: u64,
    /// Present when there are more.
    next_offset: Option<usize>,
    /// Present when the conversation is new, or has expired.
    message: Option<String>,
}

/// A file.
#[derive(Serialize, JsonSchema)]
struct ListedFile {
    #[serde(flatten)]
    entry: FileEntry,
    /// Present for a symbolic link: its target.
    link: Option<String>,
}

impl FileList {
    pub fn of(listing: &Listing) -> Self {
        let listed = |file: &FileLink| ListedFile {
            entry: file.into(),
            link: file.link.clone(),
        };
        Self {
            files: listing.files.iter().map(listed).collect(),
            folders: FolderEntry::if_any(&listing.folders),
            total: listing.total,
            total_bytes: listing.total_bytes,
            next_offset: listing.next_offset,
            message: listing.notice.clone(),
        }
    }
}
