//! Download links. They are computed when asked for and never stored.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sandglass_crds::FileName;
use sandglass_store::File;
use serde::Serialize;

/// More than a URL needs, so that a link also survives Markdown and a shell.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'/');

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FileLink {
    pub name: String,
    pub url: String,
    pub size: u64,
    pub mime_type: String,
    /// The target, for a symbolic link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
}

impl FileLink {
    /// `folder` is from `Workspaces::folder_url`.
    pub(super) fn new(folder: &str, name: &str, size: u64) -> Self {
        let url = format!("{folder}/{}", escape(name));
        Self {
            name: name.to_owned(),
            url,
            size,
            mime_type: mime_type(name).to_owned(),
            link: None,
        }
    }

    /// For an entry of a workspace, which may be a symbolic link.
    pub(super) fn of(folder: &str, name: &FileName, file: &File) -> Self {
        let plain = Self::new(folder, name.as_str(), file.size);
        match &file.link {
            Some(target) => Self {
                mime_type: "inode/symlink".to_owned(),
                link: Some(target.clone()),
                ..plain
            },
            None => plain,
        }
    }
}

/// One line, for a model to read.
impl fmt::Display for FileLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.link {
            // Unlike a name, a target may hold a line break.
            Some(target) => write!(
                f,
                "{} -> {} (symbolic link)",
                self.name,
                target.escape_debug()
            ),
            None => write!(
                f,
                "{} ({}, {} bytes) {}",
                self.name, self.mime_type, self.size, self.url
            ),
        }
    }
}

pub fn escape(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

pub fn mime_type(name: &str) -> &'static str {
    let extension = name
        .rsplit_once('.')
        .map(|(_, extension)| extension.to_ascii_lowercase())
        .unwrap_or_default();
    match extension.as_str() {
        // The registry takes `.ts` for video, and lacks the others.
        "ts" | "go" => "text/plain",
        "parquet" => "application/vnd.apache.parquet",
        "jsonl" | "ndjson" => "application/x-ndjson",
        other => mime_guess::from_ext(other)
            .first_raw()
            .unwrap_or("application/octet-stream"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_escapes_its_name_and_knows_its_type() {
        let link = FileLink::new("http://h/files/t", "d/ñ #2 (50%)?.CSV", 3);
        assert_eq!(
            link.url,
            "http://h/files/t/d/%C3%B1%20%232%20%2850%25%29%3F.CSV"
        );
        assert_eq!(link.mime_type, "text/csv");
        assert_eq!(
            ["a.ts", "png"].map(mime_type),
            ["text/plain", "application/octet-stream"]
        );
    }
}
