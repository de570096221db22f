//! The files of a run, as its result shows them.

use sandglass_crds::{ExecutionStatus, OutputFile};
use sandglass_store::{Area, Snapshot, WorkspaceId};

use super::{
    image::{Image, MAX_IMAGE_BYTES, Room},
    link::{FileLink, mime_type},
    names::file_name,
    overview::Overview,
    reduce::NotShown,
    service::Workspaces,
};
use crate::{caller::Requester, error::Error, terminal};

/// The images in one result. Further ones are links only, and `read_file` shows them.
const MAX_IMAGES: usize = 8;
const MAX_IMAGES_BYTES: u64 = 2 * MAX_IMAGE_BYTES;
/// The images that one note names.
const MAX_IMAGES_NAMED: usize = 3;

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
        let is_image =
            |file: &&OutputFile| matches!(mime_type(&file.name), "image/png" | "image/jpeg");
        let images: Vec<_> = status.files.iter().filter(is_image).collect();
        // The run itself went well, so a store that fails now costs only the pictures. `Error` logs it.
        if !images.is_empty()
            && let Ok(snapshot) = self.store.snapshot(id).await.map_err(Error::from)
        {
            self.add_images(&snapshot, &images, &mut run).await;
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

    async fn add_images(&self, snapshot: &Snapshot, made: &[&OutputFile], run: &mut RunFiles) {
        let (whole, mut free) = (Room::whole(), MAX_IMAGES_BYTES);
        let mut notes = Vec::<(String, Vec<&str>)>::new();
        for (index, made_file) in made.iter().enumerate() {
            // Another size means that a later call has replaced it already.
            let file = snapshot
                .files()
                .get(made_file.name.as_str())
                .filter(|file| file.size == made_file.size);
            let Some(file) = file else { continue };
            let shown = match (MAX_IMAGES - run.images.len()).min(made.len() - index) as u64 {
                0 => Err(NotShown::NoRoom),
                still_to_show => {
                    let original_bytes = whole.original_bytes.min(free);
                    let reduced_bytes = whole.reduced_bytes.min(free / still_to_show);
                    self.image(
                        snapshot,
                        file,
                        Room {
                            original_bytes,
                            reduced_bytes,
                            ..whole
                        },
                    )
                    .await
                }
            };
            let note = match shown {
                Ok(shown) => {
                    free -= shown.bytes;
                    let is_reduced = shown.is_reduced;
                    run.images.push(shown);
                    if !is_reduced {
                        continue;
                    }
                    "Shown reduced, while the link gives the whole image".to_owned()
                }
                Err(cause) => format!("Not shown as an image ({cause})"),
            };
            match notes.iter_mut().find(|(other, _)| *other == note) {
                Some((_, names)) => names.push(&made_file.name),
                None => notes.push((note, vec![&made_file.name])),
            }
        }
        run.notes.extend(
            notes
                .iter()
                .map(|(note, names)| format!("{note}: {}.", first_few(names))),
        );
    }
}

fn first_few(names: &[&str]) -> String {
    match names.split_at_checked(MAX_IMAGES_NAMED) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
