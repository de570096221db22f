//! Download links. They are computed when asked for and never stored.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sandglass_crds::FileName;
use sandglass_store::{DownloadGrant, File, LinkKey};
use serde::Serialize;

use crate::caller::BaseUrl;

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

/// Makes the links of one area of one workspace.
pub(super) struct Links {
    pub base: BaseUrl,
    pub key: LinkKey,
    pub grant: DownloadGrant,
}

impl Links {
    pub fn to(&self, name: &str, size: u64) -> FileLink {
        let token = self.key.token(self.grant, name);
        FileLink {
            name: name.to_owned(),
            url: format!("{}/files/{token}/{}", self.base.0, escape(name)),
            size,
            mime_type: mime_type(name).to_owned(),
            link: None,
        }
    }

    /// For an entry of a workspace, which may be a symbolic link.
    pub fn to_entry(&self, name: &FileName, file: &File) -> FileLink {
        let plain = self.to(name.as_str(), file.size);
        match &file.link {
            Some(target) => FileLink {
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
    use sandglass_store::{Area, WorkspaceId};

    use super::*;

    #[test]
    fn a_link_escapes_its_name_and_knows_its_type() {
        let id = WorkspaceId::new("n", None, "c");
        let links = Links {
            base: BaseUrl("http://h".into()),
            key: LinkKey::new(b"sixteen or more bytes").unwrap(),
            grant: DownloadGrant {
                id,
                area: Area::Files,
                epoch: 0,
                expires: None,
            },
        };
        let link = links.to("d/ñ #2 (50%)?.CSV", 3);
        let token = links.key.token(links.grant, "");
        assert_eq!(
            link.url,
            format!("http://h/files/{token}/d/%C3%B1%20%232%20%2850%25%29%3F.CSV")
        );
        assert_eq!(link.mime_type, "text/csv");
        assert_eq!(
            ["a.ts", "png"].map(mime_type),
            ["text/plain", "application/octet-stream"]
        );
    }
}
