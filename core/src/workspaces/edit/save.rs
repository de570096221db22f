//! Edits a stored file. If another call changes it first, the edit is applied to the new content.

use std::{sync::Arc, time::Duration};

use sandglass_crds::FileName;
use sandglass_store::{Area, NewFile, Snapshot};

use super::{
    error::{EditError, MAX_EDIT_BYTES},
    replace::Edit,
};
use crate::{
    caller::Requester,
    error::Error,
    workspaces::{link::FileLink, names::file_name, save::modified_after, service::Workspaces},
};

const ATTEMPTS: u32 = 40;

pub struct EditRequest<'a> {
    pub filename: &'a str,
    pub old_text: &'a str,
    pub new_text: &'a str,
    pub replace_all: bool,
}

pub struct EditReport {
    /// The file that was changed, which a symbolic link may have led to.
    pub file: FileLink,
    pub replacements: usize,
    /// The changed lines and their neighbours, numbered.
    pub excerpt: String,
}

impl Workspaces {
    pub async fn edit(
        &self,
        requester: &Requester,
        conversation: &str,
        request: EditRequest<'_>,
    ) -> Result<EditReport, Error> {
        let name = file_name(request.filename)?;
        let edit = Edit::new(request.old_text, request.new_text, request.replace_all);
        let edit = Arc::new(edit.map_err(|error| unchanged(&name, error))?);
        for attempt in 1..=ATTEMPTS {
            let snapshot = self.open(requester, conversation).await?;
            if let Some(report) = self
                .try_edit(requester, snapshot, &name, edit.clone())
                .await?
            {
                return Ok(report);
            }
            tokio::time::sleep(Duration::from_millis(rand::random_range(
                0..=u64::from(attempt) * 20,
            )))
            .await;
        }
        Err(sandglass_store::Error::Conflict.into())
    }

    /// Gives `None` if the file has changed since `snapshot`, and nothing was written.
    async fn try_edit(
        &self,
        requester: &Requester,
        snapshot: Snapshot,
        name: &FileName,
        edit: Arc<Edit>,
    ) -> Result<Option<EditReport>, Error> {
        let (name, file) = self.find(&snapshot, name).await?;
        if file.size > MAX_EDIT_BYTES {
            return Err(unchanged(&name, EditError::TooLarge));
        }
        let snapshot = snapshot.narrowed_to(&name);
        // With `replace_all`, a small file can grow to the limit.
        let memory = self
            .reserve_for_text(if edit.may_multiply() {
                MAX_EDIT_BYTES
            } else {
                file.size
            })
            .await?;
        let content = self
            .store
            .read_to_vec(&snapshot, &file, 0..file.size)
            .await?;
        let edited = memory
            .run(move || edit.apply(content))
            .await?
            .map_err(|error| unchanged(&name, error))?;

        let size = edited.content.len() as u64;
        let mut transaction = self.store.begin(&snapshot, self.quota(requester));
        transaction.require_unchanged(name.clone());
        transaction.start_file(NewFile {
            modified: modified_after(Some(&file)),
            executable: file.executable,
            ..NewFile::new(Area::Files, name.clone(), Some(size))
        })?;
        transaction.write(&edited.content).await?;
        transaction.finish_file().await?;
        match transaction.commit().await {
            Err(sandglass_store::Error::Conflict) => return Ok(None),
            other => other?,
        };
        let file = self
            .links(&requester.base_url, &snapshot, Area::Files)
            .to(name.as_str(), size);
        Ok(Some(EditReport {
            file,
            replacements: edited.replacements,
            excerpt: edited.excerpt,
        }))
    }
}

fn unchanged(name: &FileName, cause: EditError) -> Error {
    Error::invalid(format!("\"{name}\" was not changed. {cause}")).caused_by(cause)
}
