//! The files of a run, as its result shows them.

use rmcp::model::ContentBlock;
use sandglass_crds::{ExecutionStatus, FileName, OutputFile};
use sandglass_store::{Area, WorkspaceId};

use super::{Failure, FileLink, Files, image::MAX_IMAGE_BYTES, link::mime_type, workspace};
use crate::{auth::Caller, hosts::BaseUrl, tools::ToolError};

/// The images in one result. Further ones are links only, and `read_file` shows them.
const MAX_IMAGES: usize = 8;
const MAX_IMAGES_BYTES: u64 = 2 * MAX_IMAGE_BYTES;

#[derive(Default)]
pub struct RunFiles {
    pub files: Vec<FileLink>,
    pub images: Vec<ContentBlock>,
    /// The whole of a stream that was truncated.
    pub stdout_url: Option<String>,
    pub stderr_url: Option<String>,
}

impl Files {
    /// What the run added or changed. Only images cost any I/O.
    pub async fn of_run(
        &self,
        caller: &Caller,
        base: &BaseUrl,
        conversation: &str,
        status: &ExecutionStatus,
    ) -> RunFiles {
        let id = workspace(caller, conversation);
        let link =
            |area, file: &OutputFile| FileLink::new(&self.folder_url(base, id, area), &file.name, file.size);
        RunFiles {
            files: status.files.iter().map(|file| link(Area::Files, file)).collect(),
            // The run itself went well, so a store that fails now costs only the pictures. It has been logged.
            images: self.images(id, &status.files).await.unwrap_or_default(),
            stdout_url: status.stdout_file.as_ref().map(|file| link(Area::Outputs, file).url),
            stderr_url: status.stderr_file.as_ref().map(|file| link(Area::Outputs, file).url),
        }
    }

    /// Every file in the workspace.
    pub async fn list(
        &self,
        caller: &Caller,
        base: &BaseUrl,
        conversation: &str,
    ) -> Result<Vec<FileLink>, ToolError> {
        let snapshot = self.visit(workspace(caller, conversation)).await?;
        let folder = self.folder_url(base, snapshot.id(), Area::Files);
        Ok(snapshot
            .files()
            .iter()
            .map(|(name, file)| FileLink::new(&folder, name.as_str(), file.size))
            .collect())
    }

    async fn images(&self, id: WorkspaceId, made: &[OutputFile]) -> Result<Vec<ContentBlock>, Failure> {
        let is_candidate = |file: &&OutputFile| matches!(mime_type(&file.name), "image/png" | "image/jpeg");
        let candidates: Vec<_> = made.iter().filter(is_candidate).collect();
        let mut images = Vec::new();
        if candidates.is_empty() {
            return Ok(images);
        }
        let snapshot = self.store.snapshot(id).await.map_err(Failure::from)?;
        let mut room = MAX_IMAGES_BYTES;
        for made in candidates {
            let file = FileName::new(&made.name).ok().and_then(|name| snapshot.files().get(&name));
            // Another size means that a later call has replaced it already.
            if let Some(file) = file.filter(|file| file.size == made.size && file.size <= room)
                && images.len() < MAX_IMAGES
                && let Some(image) = self.image(&snapshot, file).await?
            {
                images.push(image);
                room -= file.size;
            }
        }
        Ok(images)
    }
}
