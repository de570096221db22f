//! Deletes a file or a folder.

use super::{
    lookup::{is_a_folder, no_such_file},
    names::{file_name, folder_name},
    service::Workspaces,
};
use crate::{caller::Requester, error::Error};

impl Workspaces {
    /// Gives a sentence that says what was deleted.
    pub async fn delete(
        &self,
        requester: &Requester,
        conversation: &str,
        path: &str,
        is_recursive: bool,
    ) -> Result<String, Error> {
        let name = if is_recursive {
            folder_name(path)?
        } else {
            Some(file_name(path)?)
        };
        let name = name.ok_or_else(|| {
            Error::invalid(
                "/data itself cannot be deleted. Name a file or folder in it, or start a new conversation.",
            )
        })?;
        let snapshot = self.open(requester, conversation).await?;
        let name = snapshot.resolve_folders(&name)?;
        let mut transaction = self.store.begin(&snapshot, self.quota(requester));

        let message = if snapshot.files().contains_key(&name) {
            transaction.remove(name.clone());
            format!("Deleted /data/{name}.")
        } else if !snapshot.is_folder(name.as_str()) {
            return Err(self
                .with_advice(no_such_file(&snapshot, &name), &snapshot, &name)
                .await);
        } else if is_recursive {
            let mut count = 0;
            for (inside, _) in snapshot.files_in(Some(&name)) {
                transaction.remove(inside.clone());
                count += 1;
            }
            let kept = snapshot
                .directories()
                .iter()
                .filter(|folder| **folder != name && !name.contains(folder));
            transaction.set_directories(kept.cloned());
            format!(
                "Deleted the folder /data/{name}, with {count} file{}.",
                if count == 1 { "" } else { "s" }
            )
        } else {
            return Err(is_a_folder(&name)
                .with_advice("To delete it with everything in it, set `recursive`."));
        };
        transaction.commit().await?;
        Ok(message)
    }
}
