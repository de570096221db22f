//! Turns a complete report into a verdict, committing the files first.

use sandglass_crds::deadlines::TRANSFER_TIME;
use sandglass_crds::{FileName, Outcome, Transfer};
use sandglass_protocol::{Exit, MAX_NOTES};
use sandglass_store::{OnConflict, Snapshot};
use tokio::time::{Instant, timeout_at};
use tracing::{instrument, warn};

use super::common::Run;
use super::packages;
use crate::executions::files_in::digests_after;
use crate::executions::files_out::{CommittedFiles, FileReceiver};
use crate::executions::follow::Follower;
use crate::executions::listing;
use crate::executions::verdict::{Bounds, Verdict, hint};
use crate::sessions::Session;
use crate::text::clip;

const MAX_NOTE_CHARS: usize = 500;
const MAX_CONFLICTS_NAMED: usize = 5;

/// Why a run's files are not known to be in the store.
enum NotCommitted {
    /// The outcome and the cause.
    Refused(Outcome, String),
    /// The commit may or may not have happened.
    NoAnswer,
}

/// A run's changes to its workspace, as they are yet to be committed.
struct Files<'a> {
    receiver: Option<FileReceiver>,
    given: Option<&'a Snapshot>,
    deadline: Instant,
}

/// `given` and `given_packages` are as the run was given them.
pub async fn conclude(
    follower: Follower,
    bounds: Bounds,
    given: Option<&Snapshot>,
    given_packages: Option<&Snapshot>,
    mut session: Option<&mut Session>,
    run: &mut Run,
) -> Verdict {
    let Some(exit) = follower.exit else {
        return Verdict::lost("it gave no result");
    };
    let verdict = Verdict::of_exit(&exit, bounds, &mut run.status);
    add_advice(&exit, verdict.outcome, run);
    if let Some(wish) = &mut run.next_pod {
        wish.add_modules(&exit.modules);
    }
    // Until a commit says otherwise, what a session's Pod holds is not known.
    if let Some(session) = &mut session {
        session.interpreter.forget_files();
    }
    // The job did not start. Files that were only half copied in would replace the whole ones in the store.
    if matches!(verdict.outcome, Outcome::Rejected | Outcome::Unavailable) && !exit.install_failed {
        return verdict;
    }

    let receivers = [&follower.receiver, &follower.package_receiver];
    if receivers
        .into_iter()
        .flatten()
        .any(FileReceiver::has_changes)
        || session
            .as_ref()
            .is_some_and(|session| !session.is_continued)
    {
        register(follower.deadline, run).await;
    }
    // The files come first, so that packages never take the room or the time that they need.
    let files = Files {
        receiver: follower.receiver,
        given,
        deadline: follower.deadline,
    };
    let verdict = keep_files(files, &exit, verdict, session.as_deref_mut(), run).await;
    if let Some((receiver, given)) = follower.package_receiver.zip(given_packages) {
        let held = packages::commit(receiver, given, follower.deadline, run).await;
        if let Some(session) = session {
            session.interpreter.packages = held;
        }
    }
    verdict
}

/// Puts the conversation on its owner's list. If the store fails, the commit that follows says so.
async fn register(deadline: Instant, run: &mut Run) {
    let (Some(store), Some(workspace)) = (
        run.context.store.clone(),
        run.execution.spec.workspace.clone(),
    ) else {
        return;
    };
    let principal = run.principal.clone();
    let write = timeout_at(deadline, store.register(&principal, &workspace.id));
    if let Ok(Err(error)) = run
        .during_transfer(Transfer::FilesOut, deadline - TRANSFER_TIME, write)
        .await
    {
        warn!(error = error.detail(), "cannot register a conversation");
    }
}

/// Commits the workspace. Gives `verdict`, or the one that a failure calls for.
async fn keep_files(
    Files {
        receiver,
        given,
        deadline,
    }: Files<'_>,
    exit: &Exit,
    verdict: Verdict,
    session: Option<&mut Session>,
    run: &mut Run,
) -> Verdict {
    let committed = match receiver {
        Some(receiver) => commit(receiver, deadline, run).await,
        None if exit.too_much_to_keep => {
            let limits = &run.context.settings.limits;
            let cause = format!(
                "a workspace holds at most {} files and {} MiB, and must fit in /data",
                limits.workspace_files, limits.workspace_mb
            );
            Err(NotCommitted::Refused(Outcome::OutOfDisk, cause))
        }
        None => return verdict,
    };
    match committed {
        Ok(mut files) => {
            // Without a plan, `given` is only the newest version, which the Pod may not have.
            if let (Some(session), Some(given), Some(_)) = (session, given, run.status.plan) {
                let additional = run.execution.spec.additional_files.iter();
                let hidden: Vec<_> = additional
                    .filter_map(|file| FileName::new(&file.filename).ok())
                    .collect();
                let given = given
                    .files()
                    .iter()
                    .map(|(name, file)| (name, &file.sha256));
                let written = std::mem::take(&mut files.written);
                session.interpreter.files =
                    Some(digests_after(given, &hidden, &files.removed, written));
            }
            list_files(files, &exit.skipped, run);
            verdict
        }
        Err(NotCommitted::NoAnswer) => Verdict::new(
            Outcome::Lost,
            "The code ran, but the file store did not answer, so its files may not have been kept",
        ),
        Err(NotCommitted::Refused(outcome, cause)) => {
            let message = format!(
                "The code ran, but none of its changes to files were kept: {cause}. Earlier files are intact"
            );
            // A caller who sees `Ok` must be able to count on the files.
            if verdict.outcome == Outcome::Ok {
                return Verdict::new(outcome, message);
            }
            run.notes.push(message);
            verdict
        }
    }
}

/// Adds the Runner's hint for a failure, and the sandbox's notes.
fn add_advice(exit: &Exit, outcome: Outcome, run: &mut Run) {
    if outcome != Outcome::Ok
        && let Some(stderr) = &run.status.stderr
        && let Some(runner) = run.runner()
    {
        let can_install = !run
            .context
            .settings
            .indexes_for(&run.allowance, &runner.spec)
            .is_empty();
        run.notes.extend(hint(
            &runner.spec,
            stderr,
            run.execution.spec.network,
            can_install,
        ));
    }
    run.notes.extend(
        exit.notes
            .iter()
            .take(MAX_NOTES)
            .map(|note| clip(note, MAX_NOTE_CHARS)),
    );
}

#[instrument(skip_all)]
async fn commit(
    receiver: FileReceiver,
    deadline: Instant,
    run: &mut Run,
) -> Result<CommittedFiles, NotCommitted> {
    let began = Instant::now();
    let commit = timeout_at(
        deadline,
        receiver.commit(run.on_conflict(OnConflict::KeepBoth)),
    );
    match run
        .during_transfer(Transfer::FilesOut, deadline - TRANSFER_TIME, commit)
        .await
    {
        Ok(Ok(files)) => {
            run.observe("commit", began.elapsed());
            Ok(files)
        }
        Ok(Err(error)) if error.is_limit() => {
            Err(NotCommitted::Refused(Outcome::OutOfDisk, error.to_string()))
        }
        Ok(Err(error @ sandglass_store::Error::Erased)) => {
            Err(NotCommitted::Refused(Outcome::Cancelled, error.to_string()))
        }
        Ok(Err(error)) => {
            warn!(error = error.detail(), "cannot commit a run's files");
            Err(NotCommitted::Refused(Outcome::Lost, error.to_string()))
        }
        Err(_) => Err(NotCommitted::NoAnswer),
    }
}

fn list_files(committed: CommittedFiles, skipped_inside: &[String], run: &mut Run) {
    let status = &mut run.status;
    status.file_count = u32::try_from(committed.changed.len())
        .ok()
        .filter(|count| *count > 0);
    (status.files, status.folders) = listing::summarise(committed.changed);
    [status.stdout_file, status.stderr_file] = committed.saved;

    run.notes.extend(conflict_note(&committed.conflicts));

    let skipped = skipped_inside.iter().chain(&committed.skipped).take(10);
    let skipped: Vec<_> = skipped
        .map(|name| format!("{:?}", clip(name, 100)))
        .collect();
    if !skipped.is_empty() {
        run.notes.push(format!(
            "Only regular files, folders and links with usable names are kept, and these were not: {}",
            skipped.join(", ")
        ));
    }
}

fn conflict_note(conflicts: &[(FileName, FileName)]) -> Option<String> {
    let quoted = |name: &FileName| format!("{:?}", clip(name.as_str(), 100));
    let mut named: Vec<_> = (conflicts.iter().take(MAX_CONFLICTS_NAMED))
        .map(|(name, copy)| format!("{} as {}", quoted(name), quoted(copy)))
        .collect();
    if conflicts.len() > named.len() {
        named.push(format!(
            "{} more in the same way",
            conflicts.len() - named.len()
        ));
    }
    (!named.is_empty()).then(|| {
        format!(
            "Another call changed some of the same files meanwhile, so both versions are kept. This run's has the \
             file's name, and the other was saved: {}",
            named.join(", ")
        )
    })
}
