//! Turns a complete report into a verdict, committing the files first.

use sandglass_crds::Outcome;
use sandglass_supervisor::protocol::MAX_NOTES;
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use super::Run;
use crate::executions::follow::Follower;
use crate::executions::keep::Kept;
use crate::executions::listing;
use crate::executions::verdict::{Bounds, Verdict, hint};
use crate::text::clip;

const MAX_NOTE_CHARS: usize = 500;

impl Run {
    /// `is_resumed` says that an earlier leader may have committed these files already.
    pub(super) async fn result(&mut self, follower: Follower, bounds: Bounds, is_resumed: bool) -> Verdict {
        let Some(exit) = follower.exit else { return Verdict::lost("it gave no result") };
        let verdict = Verdict::of_exit(&exit, bounds, &mut self.status);
        if let (Some(runner), Some(stderr), true) =
            (&self.runner, &self.status.stderr, verdict.outcome != Outcome::Ok)
        {
            self.notes.extend(hint(&runner.spec, stderr, self.execution.spec.network));
        }
        self.notes.extend(exit.notes.iter().take(MAX_NOTES).map(|note| clip(note, MAX_NOTE_CHARS)));
        if !exit.session_alive && self.session.is_some() {
            self.link = None;
        }
        // Until a commit says otherwise, what a session's Pod has in /data is not known.
        self.session.iter_mut().for_each(|session| session.files = None);

        let started = Instant::now();
        let (outcome, cause) = match follower.keeper {
            // Files that were only half copied in would replace the whole ones in the store.
            _ if matches!(verdict.outcome, Outcome::Rejected | Outcome::Unavailable) => return verdict,
            None if exit.too_much_to_keep => {
                let limits = &self.context.settings.limits;
                (
                    Outcome::OutOfDisk,
                    format!(
                        "a workspace holds at most {} files and {} MiB, and must fit in /data",
                        limits.workspace_files, limits.workspace_mb
                    ),
                )
            }
            None => return verdict,
            Some(keeper) => match timeout_at(follower.deadline, keeper.commit()).await {
                Err(_) => {
                    let message = "The code ran, but the file store did not answer, so its files may not have been kept";
                    return Verdict::new(Outcome::Lost, message);
                }
                Ok(Ok(mut kept)) => {
                    self.observe("commit", started.elapsed());
                    // A run that was resumed does not know what its Pod was given.
                    if !is_resumed {
                        self.note_session_files(&kept.removed, std::mem::take(&mut kept.written));
                    }
                    self.list_files(kept, &exit.skipped, is_resumed);
                    return verdict;
                }
                Ok(Err(error)) if error.is_limit() => (Outcome::OutOfDisk, error.to_string()),
                Ok(Err(error)) => {
                    warn!(error = error.detail(), "cannot commit a run's files");
                    (Outcome::Lost, error.to_string())
                }
            },
        };
        // A caller who sees `Ok` must be able to count on the files.
        let message = format!(
            "The code ran, but none of its changes to files were kept: {cause}. Earlier files are intact"
        );
        if verdict.outcome == Outcome::Ok {
            return Verdict::new(outcome, message);
        }
        self.notes.push(message);
        verdict
    }

    fn list_files(&mut self, kept: Kept, skipped_inside: &[String], is_resumed: bool) {
        let files: Vec<_> = kept
            .files
            .into_iter()
            .filter(|(_, is_changed)| *is_changed || is_resumed)
            .map(|(file, _)| file)
            .collect();
        self.status.file_count = u32::try_from(files.len()).ok().filter(|count| *count > 0);
        (self.status.files, self.status.folders) = listing::summarise(files);
        [self.status.stdout_file, self.status.stderr_file] = kept.saved;

        let skipped: Vec<_> = skipped_inside
            .iter()
            .chain(&kept.skipped)
            .take(10)
            .map(|name| format!("{:?}", clip(name, 100)))
            .collect();
        if !skipped.is_empty() {
            self.notes.push(format!(
                "Only regular files, folders and links with usable names are kept, and these were not: {}",
                skipped.join(", ")
            ));
        }
    }
}
