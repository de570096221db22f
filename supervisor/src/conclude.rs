//! Takes stock after a run.

use nix::sys::statvfs::statvfs;
use sandglass_protocol::{DATA_DIR, Ending, Exit, TMP_DIR, Usage, Volume};

use crate::collect::{self, Changes};
use crate::forwarder::Forwarder;
use crate::outbox::Conclusion;
use crate::packages;
use crate::run::Run;
use crate::staging::Folders;

/// A write that does not fit can leave a little room behind.
const FULL_BELOW_BYTES: u64 = 64 * 1024;

/// `earlier_cpu_ms` is what the process had used before this run, and is moved on past it.
pub fn run(
    run: &mut Run,
    ending: Ending,
    session_alive: bool,
    earlier_cpu_ms: &mut u64,
    folders: &mut Folders,
    forwarder: Option<&Forwarder>,
) -> Conclusion {
    let workspace = &mut folders.workspace;
    let duration_ms = run
        .started
        .elapsed()
        .as_millis()
        .try_into()
        .unwrap_or(u64::MAX);
    let usage = run.usage.map(|total| Usage {
        cpu_ms: total
            .cpu_ms
            .saturating_sub(std::mem::replace(earlier_cpu_ms, total.cpu_ms)),
        ..total
    });
    let has_failed = matches!(ending, Ending::Code(1..) | Ending::Signal(_));
    let volumes = [(Volume::Tmp, TMP_DIR), (Volume::Data, DATA_DIR)];
    let full = volumes
        .into_iter()
        .find(|(_, path)| has_failed && is_full(path))
        .map(|(volume, _)| volume);

    let has_run = !matches!(ending, Ending::Rejected(_) | Ending::NotStarted(_));
    let changes = match run.job.keep {
        Some(limits) => {
            let is_whole = !has_run || folders.code.adopt_strays(&run.job, workspace).is_ok();
            collect::changes(workspace, limits, run.operator.symlinks).filter(|_| is_whole)
        }
        None => Some(Changes::default()),
    };
    let too_much_to_keep = changes.is_none();
    let changes = changes.unwrap_or_default();
    if run.job.keep.is_some()
        && ending == Ending::Code(0)
        && changes.written.is_empty()
        && let Some(note) = folders.scratch.note_on_results(run.started_at)
    {
        run.note(note);
    }
    if let Some(note) = collect::note_on(&changes.unreadable) {
        run.note(note);
    }
    let installed = folders
        .packages
        .as_ref()
        .map(|_| packages::take_installed());
    let packages = match folders.packages.as_mut().zip(run.job.keep_packages) {
        Some((folder, limits)) => packages::changes(folder, limits)
            .map_err(|note| has_run.then(|| run.note(note)))
            .ok(),
        None => None,
    };
    // Last, so that a program with many refused hosts still hears of what was not kept.
    for note in forwarder.into_iter().flat_map(Forwarder::take_notes) {
        run.note(note);
    }
    let (skipped, notes) = (changes.skipped.clone(), run.notes.clone());
    Conclusion {
        exit: Exit {
            ending,
            duration_ms,
            usage,
            full,
            too_much_to_keep,
            skipped,
            notes,
            installed: installed.unwrap_or_default(),
            modules: run.modules.clone(),
            install_failed: run.install_failed,
            session_alive,
        },
        changes,
        packages,
    }
}

fn is_full(path: &str) -> bool {
    statvfs(path).is_ok_and(|it| {
        it.blocks() > 0 && it.blocks_available() < FULL_BELOW_BYTES / it.block_size().max(1)
    })
}
