//! A conversation's packages. They are a second workspace, which travels after the first and has its own limit.

use sandglass_crds::{MIB, Runner};
use sandglass_protocol::KeepLimits;
use sandglass_store::{OnConflict, Quota, Snapshot, WorkspaceId};
use tokio::time::{Instant, timeout_at};
use tracing::warn;

use super::common::Run;
use crate::executions::files_in::digests_after;
use crate::executions::files_out::FileReceiver;
use crate::sandbox::package_bytes;
use crate::sessions::FileDigests;

/// Where the run's packages are kept, if it has a conversation and may install any.
pub fn id(runner: &Runner, run: &Run) -> Option<WorkspaceId> {
    let indexes = run
        .context
        .settings
        .indexes_for(&run.allowance, &runner.spec);
    Some(
        run.workspace_id()
            .filter(|_| !indexes.is_empty())?
            .packages(),
    )
}

/// Leaves out packages that no sandbox of this caller's has room for, as after a limit was lowered. They would
/// otherwise keep every run of the conversation from starting.
pub fn if_they_fit(packages: Snapshot, max_memory_mb: u32, run: &mut Run) -> Option<Snapshot> {
    let room = package_bytes(max_memory_mb, &run.context.settings);
    if packages.bytes() <= room {
        return Some(packages);
    }
    run.notes.push(format!(
        "This ran without the conversation's packages, and what it installed is not kept: they take {} MiB, and a \
         sandbox has room for {}. Start a new conversation to install packages",
        packages.bytes().div_ceil(MIB),
        room / MIB
    ));
    None
}

pub fn quota(run: &Run) -> Quota {
    let settings = &run.context.settings;
    Quota {
        workspace_bytes: u64::from(settings.packages.conversation_mb) * MIB,
        output_bytes: 0,
        ..run.quota()
    }
}

pub fn keep_limits(run: &Run) -> KeepLimits {
    let quota = quota(run);
    KeepLimits {
        files: quota.workspace_files as usize,
        bytes: quota.workspace_bytes,
        saved_output_bytes: 0,
    }
}

/// Stores what the run installed, and gives what its sandbox now holds. A failure is only a note, since the
/// packages can be installed again.
pub async fn commit(
    receiver: FileReceiver,
    given: &Snapshot,
    deadline: Instant,
    run: &mut Run,
) -> Option<FileDigests> {
    // The files of two installs that ran side by side can be mixed only if they agree.
    let cause = match timeout_at(deadline, receiver.commit(run.on_conflict(OnConflict::Fail))).await
    {
        Ok(Ok(files)) => {
            let given = given
                .files()
                .iter()
                .map(|(name, file)| (name, &file.sha256));
            return Some(digests_after(given, &[], &files.removed, files.written));
        }
        Ok(Err(error)) => {
            if !error.is_limit() {
                warn!(
                    error = error.detail(),
                    "cannot commit a conversation's packages"
                );
            }
            error.to_string()
        }
        Err(_) => "the file store did not answer".into(),
    };
    run.notes.push(format!(
        "This run's changes to the conversation's packages were not kept: {cause}"
    ));
    None
}
