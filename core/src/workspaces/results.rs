//! The files of a run, as its result shows them.

use sandglass_crds::{ExecutionStatus, OutputFile};
use sandglass_store::{Area, WorkspaceId};
use serde_json::json;

use super::{
    image::Image, link::FileLink, names::file_name, overview::Overview,
    run_images::is_named_as_image, service::Workspaces,
};
use crate::{caller::Requester, error::Error, terminal};

#[derive(Default)]
pub struct RunFiles {
    pub files: Vec<FileLink>,
    /// Whether the links differ only in the name at their end.
    pub links_start_alike: bool,
    pub images: Vec<Image>,
    /// Which images were reduced or left out, and why.
    pub notes: Vec<String>,
    /// The whole of a stream that was truncated.
    pub stdout_url: Option<String>,
    pub stderr_url: Option<String>,
    /// What a terminal would show of that whole, if the stream has control codes.
    pub stdout_screen: Option<String>,
    pub stderr_screen: Option<String>,
}

impl Workspaces {
    /// What the run added or changed. Only images, and truncated streams with control codes, cost any I/O.
    pub(crate) async fn of_run(
        &self,
        requester: &Requester,
        conversation: &str,
        status: &ExecutionStatus,
        with_images: bool,
    ) -> RunFiles {
        let id = WorkspaceId::of(&requester.principal(), conversation);
        let epoch = status
            .plan
            .and_then(|plan| plan.workspace_epoch)
            .unwrap_or(0);
        let links = |area| self.links_in_epoch(&requester.base_url, id, epoch, area);
        let link = |area, file: &OutputFile| links(area).to(&file.name, file.size);
        let mut run = RunFiles {
            files: status
                .files
                .iter()
                .map(|file| link(Area::Files, file))
                .collect(),
            stdout_url: status
                .stdout_file
                .as_ref()
                .map(|file| link(Area::Outputs, file).url),
            stderr_url: status
                .stderr_file
                .as_ref()
                .map(|file| link(Area::Outputs, file).url),
            stdout_screen: self
                .screen(id, &status.stdout, status.stdout_bytes, &status.stdout_file)
                .await,
            stderr_screen: self
                .screen(id, &status.stderr, status.stderr_bytes, &status.stderr_file)
                .await,
            links_start_alike: links(Area::Files).grant.expires.is_none(),
            ..RunFiles::default()
        };
        let made = status.files.iter();
        let images: Vec<_> = made.filter(|file| is_named_as_image(&file.name)).collect();
        if with_images && self.shows_images && !images.is_empty() {
            let text = json!([status.stdout, status.stderr, status.message, run.files]);
            self.add_images(id, &images, text.to_string().len() as u64, &mut run)
                .await;
        }
        run
    }

    /// The first `limit` regular files of the workspace, and the number of them all.
    pub async fn first_files(
        &self,
        requester: &Requester,
        conversation: &str,
        limit: usize,
    ) -> Result<(Vec<FileLink>, usize), Error> {
        let snapshot = self.open(requester, conversation).await?;
        let links = self.links(&requester.base_url, &snapshot, Area::Files);
        let mut entries: Vec<_> = snapshot
            .files()
            .iter()
            .filter(|(_, file)| file.link.is_none())
            .collect();
        if entries.len() > limit {
            let overview = Overview::new(&entries, None);
            entries = [overview.listed, overview.summarised].concat();
        }
        let first = entries
            .iter()
            .take(limit)
            .map(|(name, file)| links.to_entry(name, file));
        Ok((first.collect(), entries.len()))
    }

    /// Whether the run that has just ended was the first to see its workspace, and found it empty.
    pub(crate) async fn was_empty_before(
        &self,
        requester: &Requester,
        conversation: &str,
        status: &ExecutionStatus,
    ) -> bool {
        let made_files = status.file_count.is_some_and(|count| count > 0);
        self.store
            .snapshot(WorkspaceId::of(&requester.principal(), conversation))
            .await
            .is_ok_and(|now| match now.commits() {
                0 => true,
                // The only commit is this run's own, or holds no file.
                1 => made_files || now.files().is_empty(),
                _ => false,
            })
    }

    /// Redraws can push a program's real output into the part that truncation drops, so the saved copy is read.
    async fn screen(
        &self,
        id: WorkspaceId,
        truncated: &Option<String>,
        bytes: Option<u64>,
        saved: &Option<OutputFile>,
    ) -> Option<String> {
        let saved = saved.as_ref().filter(|saved| Some(saved.size) == bytes)?;
        truncated
            .as_deref()
            .filter(|text| terminal::has_controls(text))?;
        let name = file_name(&saved.name).ok()?;
        let snapshot = self.store.snapshot(id).await.ok()?;
        let file = snapshot.get(Area::Outputs, &name)?;
        let memory = self.reserve_for_text(file.size).await.ok()?;
        let whole = self
            .store
            .read_to_vec(&snapshot, file, 0..file.size)
            .await
            .ok()?;
        let max_chars = self.limits.output_chars;
        memory
            .run(move || terminal::render(&String::from_utf8_lossy(&whole), max_chars))
            .await
            .ok()
    }
}
