//! The stored description of one version of a workspace.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use sandglass_crds::FileName;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    format::{FIRST_FORMAT, FORMAT},
};

/// How many saved outputs a workspace keeps. The oldest make room for the newest.
pub const MAX_OUTPUTS: usize = 10;

/// A regular file or a symbolic link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    pub size: u64,
    /// Of the content, in hex. For a symbolic link it is `link:` and the hash of the target.
    pub sha256: String,
    pub modified: Timestamp,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub executable: bool,
    /// The target of a symbolic link, which has size 0 and no content. See [`crate::Snapshot::resolve`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// The content, in order.
    pub(crate) extents: Vec<Extent>,
}

impl File {
    /// Whether the two differ in nothing but their time and their place in storage.
    pub(crate) fn same_as(&self, other: &Self) -> bool {
        self.sha256 == other.sha256 && self.executable == other.executable
    }

    /// The bytes of text that this entry adds to a manifest under `name`.
    pub(crate) fn name_bytes(&self, name: &FileName) -> u64 {
        (name.as_str().len() + self.link.as_ref().map_or(0, String::len)) as u64
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub blob: String,
    pub offset: u64,
    pub length: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Manifest {
    pub format: u32,
    /// The last use. Expiry counts from here.
    pub used: Timestamp,
    /// Set on the empty manifest that stands in for an expired workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expired: Option<Timestamp>,
    /// The number of the version that last erased the workspace, or 0. Links and transactions are good for one
    /// epoch only.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub epoch: u64,
    /// The collector may delete blobs begun before this, so no commit may introduce one.
    pub fence: Timestamp,
    pub files: BTreeMap<FileName, File>,
    /// Folders that exist whether or not a file is in them.
    pub directories: BTreeSet<FileName>,
    /// Oldest first.
    pub outputs: Vec<(FileName, File)>,
}

impl Default for Manifest {
    fn default() -> Self {
        Self {
            format: FIRST_FORMAT,
            used: Timestamp::UNIX_EPOCH,
            expired: None,
            epoch: 0,
            fence: Timestamp::UNIX_EPOCH,
            files: BTreeMap::new(),
            directories: BTreeSet::new(),
            outputs: Vec::new(),
        }
    }
}

impl Manifest {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        /// Read first and alone, since nothing else about another format can be assumed.
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        match serde_json::from_slice::<Header>(bytes)?.format {
            FIRST_FORMAT..=FORMAT => Ok(serde_json::from_slice(bytes)?),
            other => Err(Error::Format(other)),
        }
    }

    /// An empty manifest to follow this one.
    pub fn emptied(&self) -> Self {
        let empty = Self {
            epoch: self.epoch,
            fence: self.fence,
            ..Self::default()
        };
        Self {
            format: empty.least_format(),
            ..empty
        }
    }

    /// The oldest format that can hold it.
    pub fn least_format(&self) -> u32 {
        if self.epoch > 0 || self.files.values().any(|file| file.link.is_some()) {
            FORMAT
        } else {
            FIRST_FORMAT
        }
    }

    /// The size of what a program sees.
    pub fn file_bytes(&self) -> u64 {
        self.files.values().map(|file| file.size).sum()
    }

    /// The size that counts against the owner's storage.
    pub fn stored_bytes(&self) -> u64 {
        self.contents().map(|file| file.size).sum()
    }

    pub fn entries(&self) -> u64 {
        (self.files.len() + self.directories.len()) as u64
    }

    /// The length of all names and link targets.
    pub fn name_bytes(&self) -> u64 {
        let files = self.files.iter().map(|(name, file)| file.name_bytes(name));
        files
            .chain(
                self.directories
                    .iter()
                    .map(|name| name.as_str().len() as u64),
            )
            .sum()
    }

    pub fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.contents().flat_map(|file| &file.extents)
    }

    fn contents(&self) -> impl Iterator<Item = &File> {
        self.files
            .values()
            .chain(self.outputs.iter().map(|(_, file)| file))
    }
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}
