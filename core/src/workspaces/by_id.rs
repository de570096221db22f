//! Files by id, for clients that keep a reference to a file instead of its name.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};
use sandglass_crds::FileName;
use sandglass_store::{File, Snapshot};

use super::service::Workspaces;
use crate::{caller::Requester, error::Error};

/// LibreChat takes ids of no other length.
const ID_CHARS: usize = 21;

/// A regular file, with an id that lasts until the file changes.
pub struct IdentifiedFile {
    pub id: String,
    pub name: FileName,
    pub file: File,
}

impl Workspaces {
    /// A conversation's regular files, by name. One that does not exist has none.
    pub async fn identified_files(
        &self,
        requester: &Requester,
        conversation: &str,
    ) -> Result<Vec<IdentifiedFile>, Error> {
        Ok(identify(&self.open(requester, conversation).await?).collect())
    }

    pub async fn file_by_id(
        &self,
        requester: &Requester,
        conversation: &str,
        id: &str,
    ) -> Result<IdentifiedFile, Error> {
        identify(&self.open(requester, conversation).await?)
            .find(|file| file.id == id)
            .ok_or_else(unknown_id)
    }
}

pub fn unknown_id() -> Error {
    Error::not_found("There is no such file, or it has expired.")
}

pub(super) fn identify(snapshot: &Snapshot) -> impl Iterator<Item = IdentifiedFile> {
    let regular = (snapshot.files().iter()).filter(|(_, file)| file.link.is_none());
    regular.map(|(name, file)| IdentifiedFile {
        id: id_of(name, file),
        name: name.clone(),
        file: file.clone(),
    })
}

/// Ids are computed and never stored. The content and the time go in, so that one cannot be guessed from a name.
fn id_of(name: &FileName, file: &File) -> String {
    let facts = format!("{name}\0{}\0{}", file.sha256, file.modified);
    let mut id = URL_SAFE_NO_PAD.encode(digest(&SHA256, facts.as_bytes()));
    id.truncate(ID_CHARS);
    id
}
