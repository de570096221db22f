//! From the name that a tool was given to a file, or to the reason why there is none.

use sandglass_crds::FileName;
use sandglass_store::{File, Snapshot};

use super::{Failure, Files, near};

/// For a tool that looks into a conversation in which nothing was ever stored.
pub const NEW_CONVERSATION: &str = "This conversation is new and empty. If you expected files, check that \
    conversation_id is exactly the one that an earlier result gave.";

/// The regular file that `name` leads to, and its own name. Links are followed within the workspace.
pub fn follow(snapshot: &Snapshot, name: &FileName) -> Result<(FileName, File), Failure> {
    let Some(resolved) = snapshot.resolve(name)? else { return Err(Failure::is_a_folder(name)) };
    match snapshot.files().get(&resolved) {
        Some(file) => Ok((resolved, file.clone())),
        None if resolved != *name && !snapshot.is_folder(resolved.as_str()) => Err(Failure::not_found(
            format!("\"{name}\" leads by a symbolic link to \"{resolved}\", which does not exist."),
        )),
        None => Err(Failure::no_such_file(snapshot, &resolved)),
    }
}

impl Files {
    /// Like [`follow`], with advice on failure.
    pub(super) async fn find(
        &self,
        snapshot: &Snapshot,
        name: &FileName,
    ) -> Result<(FileName, File), Failure> {
        match follow(snapshot, name) {
            Err(failure) => Err(self.with_advice(failure, snapshot, name).await),
            found => found,
        }
    }

    /// Adds what the caller may have meant by a name that does not exist. That gives other names away, so it is
    /// only for the workspace's owner, and never for the holder of a link.
    pub(super) async fn with_advice(
        &self,
        failure: Failure,
        snapshot: &Snapshot,
        name: &FileName,
    ) -> Failure {
        let advice = if snapshot.version() == 0 {
            Some(NEW_CONVERSATION.to_owned())
        } else if snapshot.files().contains_key(name) || snapshot.is_folder(name.as_str()) {
            None
        } else {
            let (snapshot, name) = (snapshot.clone(), name.clone());
            let search = async {
                self.reserve_for_text(0).await?.run(move || near::suggestion(&snapshot, &name)).await
            };
            search.await.unwrap_or_default()
        };
        match advice {
            Some(advice) => Failure::new(failure.status, format!("{} {advice}", failure.message)),
            None => failure,
        }
    }
}
