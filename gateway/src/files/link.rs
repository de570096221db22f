//! Download and upload links. They are computed when asked for and never stored.

use std::{fmt, time::Duration};

use http::StatusCode;
use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sandglass_crds::FileName;
use sandglass_store::{Area, File, LinkKey, WorkspaceId};
use serde::Serialize;

use super::{Failure, Files};
use crate::hosts::BaseUrl;

pub const UPLOAD_LINK_LIFE: Duration = Duration::from_secs(3600);
/// More than a URL needs, so that a link also survives Markdown and a shell.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');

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
    /// `folder` is from [`Files::folder_url`].
    pub(super) fn new(folder: &str, name: &str, size: u64) -> Self {
        let url = format!("{folder}/{}", escape(name));
        Self { name: name.to_owned(), url, size, mime_type: mime_type(name).to_owned(), link: None }
    }

    /// For an entry of a workspace, which may be a symbolic link.
    pub(super) fn of(folder: &str, name: &FileName, file: &File) -> Self {
        let plain = Self::new(folder, name.as_str(), file.size);
        match &file.link {
            Some(target) => {
                Self { mime_type: "inode/symlink".to_owned(), link: Some(target.clone()), ..plain }
            }
            None => plain,
        }
    }
}

/// One line, for a model to read.
impl fmt::Display for FileLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.link {
            // Unlike a name, a target may hold a line break.
            Some(target) => write!(f, "{} -> {} (symbolic link)", self.name, target.escape_debug()),
            None => write!(f, "{} ({}, {} bytes) {}", self.name, self.mime_type, self.size, self.url),
        }
    }
}

impl Files {
    pub(super) fn folder_url(&self, base: &BaseUrl, id: WorkspaceId, area: Area) -> String {
        format!("{}/files/{}", base.0, self.store.links().token(id, area))
    }
}

pub fn escape(name: &str) -> String {
    utf8_percent_encode(name, ESCAPED).to_string()
}

pub fn mime_type(name: &str) -> &'static str {
    let extension =
        name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).unwrap_or_default();
    match extension.as_str() {
        // The registry takes `.ts` for video, and lacks the others.
        "ts" | "go" => "text/plain",
        "parquet" => "application/vnd.apache.parquet",
        "jsonl" | "ndjson" => "application/x-ndjson",
        other => mime_guess::from_ext(other).first_raw().unwrap_or("application/octet-stream"),
    }
}

/// What an upload link permits. It carries the owner's storage limit, since whoever uses it has no identity.
#[derive(Debug, PartialEq, Eq)]
pub struct UploadGrant {
    pub id: WorkspaceId,
    pub storage_mb: u32,
    pub expires: Timestamp,
    /// The one name that may be written, or `None` for any.
    pub name: Option<FileName>,
}

impl UploadGrant {
    /// Without a name the URL ends in a slash, to which `curl -T` adds the file's own.
    pub fn url(&self, key: &LinkKey, base: &BaseUrl) -> String {
        let name = self.name.as_ref().map(|name| escape(name.as_str())).unwrap_or_default();
        format!("{}/upload/{}/{name}", base.0, self.token(key))
    }

    /// Checks a request to write `name`.
    pub fn check(
        key: &LinkKey,
        token: &str,
        name: Option<&FileName>,
        now: Timestamp,
    ) -> Result<Self, Failure> {
        let grant = Self::parse(key, token, name).or_else(|| Self::parse(key, token, None));
        let grant =
            grant.ok_or_else(|| Failure::not_found("This upload link is not valid. Use it unchanged."))?;
        if grant.expires <= now {
            return Err(Failure::new(StatusCode::GONE, "This upload link has expired. Ask for a new one."));
        }
        Ok(grant)
    }

    fn token(&self, key: &LinkKey) -> String {
        let extra = [&self.storage_mb.to_be_bytes()[..], &self.expires.as_second().to_be_bytes()].concat();
        key.seal(&purpose(self.name.as_ref()), self.id, &extra)
    }

    fn parse(key: &LinkKey, token: &str, name: Option<&FileName>) -> Option<Self> {
        let (id, extra) = key.unseal(&purpose(name), token)?;
        let (storage_mb, expires) = extra.split_first_chunk()?;
        let expires = Timestamp::from_second(i64::from_be_bytes(expires.try_into().ok()?)).ok()?;
        Some(Self { id, storage_mb: u32::from_be_bytes(*storage_mb), expires, name: name.cloned() })
    }
}

fn purpose(name: Option<&FileName>) -> String {
    format!("upload/{}", name.map_or("", FileName::as_str))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_escapes_its_name_and_knows_its_type() {
        let link = FileLink::new("http://h/files/t", "d/ñ #2 (50%)?.CSV", 3);
        assert_eq!(link.url, "http://h/files/t/d/%C3%B1%20%232%20%2850%25%29%3F.CSV");
        assert_eq!(link.mime_type, "text/csv");
        assert_eq!(["a.ts", "png"].map(mime_type), ["text/plain", "application/octet-stream"]);
    }

    #[test]
    fn an_upload_link_is_bound_to_its_name_and_time() {
        let key = LinkKey::new(b"sixteen or more bytes").unwrap();
        let at = |second| Timestamp::from_second(second).unwrap();
        let (a, b) = (FileName::new("a").ok(), FileName::new("b").ok());
        let grant =
            |name| UploadGrant { id: WorkspaceId::new("n", None, "c"), storage_mb: 7, expires: at(9), name };
        let check =
            |token: &str, name: &Option<_>, now| UploadGrant::check(&key, token, name.as_ref(), at(now));

        let (bound, open) = (grant(a.clone()).token(&key), grant(None).token(&key));
        assert_eq!(check(&bound, &a, 8).unwrap(), grant(a.clone()));
        assert_eq!(check(&open, &b, 8).unwrap(), grant(None));
        assert!(check(&bound, &b, 8).unwrap_err().message.contains("not valid"));
        assert!(check(&bound, &None, 8).unwrap_err().message.contains("not valid"));
        assert!(check(&bound, &a, 9).unwrap_err().message.contains("expired"));
    }
}
