//! From the name that a tool was given to a file, or to the reason why there is none.

use sandglass_crds::FileName;
use sandglass_store::{File, Snapshot};

use super::{near, service::Workspaces};
use crate::error::{Error, ErrorKind};

/// For a tool that looks into a conversation in which nothing was ever stored.
pub const NEW_CONVERSATION: &str = "This conversation is new and empty. If you expected files, check that \
    conversation_id is exactly the one that an earlier result gave.";

/// The regular file that `name` leads to, and its own name. Links are followed within the workspace.
pub fn follow(snapshot: &Snapshot, name: &FileName) -> Result<(FileName, File), Error> {
    let Some(resolved) = snapshot.resolve(name)? else {
        return Err(is_a_folder(name));
    };
    match snapshot.files().get(&resolved) {
        Some(file) => Ok((resolved, file.clone())),
        None if resolved != *name && !snapshot.is_folder(resolved.as_str()) => {
            Err(Error::not_found(format!(
                "\"{name}\" leads by a symbolic link to \"{resolved}\", which does not exist."
            )))
        }
        None => Err(no_such_file(snapshot, &resolved)),
    }
}

pub fn is_a_folder(name: &FileName) -> Error {
    Error::not_found(format!("\"{name}\" is a folder, not a file."))
}

/// Why `snapshot` has no file of this name.
pub fn no_such_file(snapshot: &Snapshot, name: &FileName) -> Error {
    if snapshot.is_folder(name.as_str()) {
        is_a_folder(name)
    } else {
        missing(snapshot, "file", name)
    }
}

/// For a name that `snapshot` does not have at all. `kind` is what was looked for.
pub fn missing(snapshot: &Snapshot, kind: &str, name: &FileName) -> Error {
    match snapshot.expiry_notice() {
        Some(notice) => Error::new(ErrorKind::Gone, notice),
        None => Error::not_found(format!("This conversation has no {kind} named \"{name}\".")),
    }
}

impl Workspaces {
    /// Like [`follow`], with advice on failure.
    pub(super) async fn find(
        &self,
        snapshot: &Snapshot,
        name: &FileName,
    ) -> Result<(FileName, File), Error> {
        match follow(snapshot, name) {
            Err(error) => Err(self.with_advice(error, snapshot, name).await),
            found => found,
        }
    }

    /// Adds what the caller may have meant by a name that does not exist. That gives other names away, so it is
    /// only for the workspace's owner, and never for the holder of a link.
    pub(super) async fn with_advice(
        &self,
        error: Error,
        snapshot: &Snapshot,
        name: &FileName,
    ) -> Error {
        let advice = if snapshot.is_new() {
            Some(NEW_CONVERSATION.to_owned())
        } else if snapshot.files().contains_key(name) || snapshot.is_folder(name.as_str()) {
            None
        } else {
            let (snapshot, name) = (snapshot.clone(), name.clone());
            let search = async {
                self.reserve_for_text(0)
                    .await?
                    .run(move || near::suggestion(&snapshot, &name))
                    .await
            };
            search.await.unwrap_or_default()
        };
        match advice {
            Some(advice) => error.with_advice(&advice),
            None => error,
        }
    }
}
