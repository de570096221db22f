//! How outputs show a file and a folder.

use sandglass_core::workspaces::FileLink;
use sandglass_crds::OutputFolder;
use schemars::JsonSchema;
use serde::Serialize;

/// A file.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FileEntry {
    /// Its path within /data.
    name: String,
    /// A download link that needs no token.
    url: String,
    /// Its size in bytes.
    size: u64,
    /// Its media type, going by its name.
    mime_type: String,
}

/// A folder.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FolderEntry {
    /// Its path within /data.
    name: String,
    /// The number of those files, at any depth.
    file_count: u32,
    /// Their size in bytes.
    size: u64,
}

impl From<&FileLink> for FileEntry {
    fn from(file: &FileLink) -> Self {
        Self {
            name: file.name.clone(),
            url: file.url.clone(),
            size: file.size,
            mime_type: file.mime_type.clone(),
        }
    }
}

impl FolderEntry {
    pub fn if_any(folders: &[OutputFolder]) -> Option<Vec<Self>> {
        let entry = |folder: &OutputFolder| Self {
            name: folder.name.clone(),
            file_count: folder.file_count,
            size: folder.size,
        };
        (!folders.is_empty()).then(|| folders.iter().map(entry).collect())
    }
}
