//! Which workspace a call means, and where its objects are.

use std::fmt;

use object_store::path::Path;
use ring::digest::{Context, SHA256};

const HALF: usize = 10;
pub(crate) const MANIFESTS: &str = "manifests";
pub(crate) const BLOBS: &str = "blobs";

/// A hash of the owner followed by a hash of the conversation. No text from a caller reaches a storage
/// path, and one owner's workspaces share a prefix, which is how their total size is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkspaceId(pub(crate) [u8; Self::BYTES]);

/// The part of a [`WorkspaceId`] that all of one owner's workspaces share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Owner([u8; HALF]);

impl WorkspaceId {
    pub(crate) const BYTES: usize = 2 * HALF;

    /// `caller` is `None` for an Execution made with kubectl.
    pub fn new(namespace: &str, caller: Option<&str>, conversation: &str) -> Self {
        let owner: Vec<&str> = [Some(namespace), caller].into_iter().flatten().collect();
        let mut id = [0; Self::BYTES];
        id[..HALF].copy_from_slice(&hash(&owner));
        id[HALF..].copy_from_slice(&hash(&[&owner[..], &[conversation]].concat()));
        Self(id)
    }

    /// Where the conversation's packages are kept: a second workspace of the same owner, which no conversation id
    /// leads to.
    pub fn packages(&self) -> Self {
        let mut id = self.0;
        // No namespace has a slash in its name.
        id[HALF..].copy_from_slice(&hash(&["/packages", &self.to_string()]));
        Self(id)
    }

    pub fn owner(&self) -> Owner {
        Owner(*self.0.first_chunk().expect("it is the first half"))
    }

    /// The workspace that holds the object at `tree/owner/conversation/...`.
    pub(crate) fn of_path(path: &Path) -> Option<Self> {
        let mut parts = path.parts().skip(1);
        let mut id = [0; Self::BYTES];
        for half in id.chunks_mut(HALF) {
            hex::decode_to_slice(parts.next()?.as_ref(), half).ok()?;
        }
        Some(Self(id))
    }

    pub(crate) fn owner_folder(&self, tree: &str) -> Path {
        Path::from(tree).join(hex::encode(&self.0[..HALF]))
    }

    pub(crate) fn folder(&self, tree: &str) -> Path {
        self.owner_folder(tree).join(hex::encode(&self.0[HALF..]))
    }

    pub(crate) fn blob(&self, name: &str) -> Path {
        self.folder(BLOBS).join(name)
    }

    pub(crate) fn manifest(&self, version: u64) -> Path {
        self.folder(MANIFESTS).join(format!("{version:012}.json"))
    }
}

/// 40 hex digits: safe in a log, a label or a path.
impl fmt::Display for WorkspaceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// Each field is preceded by its length, so that ("ab", "c") and ("a", "bc") differ.
fn hash(fields: &[&str]) -> [u8; HALF] {
    let mut context = Context::new(&SHA256);
    for field in fields {
        context.update(&(field.len() as u64).to_be_bytes());
        context.update(field.as_bytes());
    }
    let mut short = [0; HALF];
    short.copy_from_slice(&context.finish().as_ref()[..HALF]);
    short
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_part_of_the_identity_counts() {
        let ids = [
            WorkspaceId::new("a", Some("b"), "c"),
            WorkspaceId::new("a", Some("b"), "d"),
            WorkspaceId::new("a", Some("bc"), ""),
            WorkspaceId::new("ab", Some(""), "c"),
            WorkspaceId::new("a", Some(""), "c"),
            WorkspaceId::new("a", None, "c"),
            WorkspaceId::new("z", None, "c"),
        ];
        assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    }

    #[test]
    fn paths_lead_back_to_their_workspace() {
        let id = WorkspaceId::new("team", Some("ana"), "../../x");
        assert_eq!(WorkspaceId::of_path(&id.manifest(3)), Some(id));
        assert_eq!(WorkspaceId::of_path(&Path::from("blobs/notes.txt")), None);
    }
}
