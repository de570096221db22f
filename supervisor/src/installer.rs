//! One run of a Runner's installer. See `docs/launchers.md`.
//!
//! It runs packages' own build scripts, so it is confined as the program is. It gets none of the caller's variables.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use sandglass_protocol::tunnel::Index;
use sandglass_protocol::{Access, Config, Install, JOB_DIR};
use serde_json::json;

use crate::root::Root;
use crate::{init, namespaces, packages, sys};

/// These are names within [`JOB_DIR`].
const REQUEST_FILE: &str = "install.json";
const LOG_FILE: &str = "install.log";
/// How much of the end of its output explains a failure.
const CAUSE_BYTES: u64 = 900;
/// `EX_TEMPFAIL`, the exit code for a mirror that is down.
const TRY_AGAIN: i32 = 75;

/// Dropping it kills the installer.
pub struct Installation {
    pub deadline: Instant,
    time_limit: Duration,
    /// Gone once it has been reaped.
    process: Option<Pid>,
    /// Becomes readable when a child of the server ends.
    exits: SignalFd,
}

pub struct Failure {
    pub message: String,
    /// Whether the same request may work later.
    pub is_temporary: bool,
}

/// Where an installer runs, and what it fills.
pub struct Site<'a> {
    pub config: &'a Config,
    pub init: Pid,
    pub target: &'a str,
}

impl Installation {
    pub fn start(
        install: &Install,
        access: &Access,
        Site {
            config,
            init,
            target,
        }: Site,
    ) -> io::Result<Self> {
        let installer = &config
            .packages
            .as_ref()
            .ok_or(io::ErrorKind::Unsupported)?
            .installer;
        let listed = |index| {
            install
                .requirements
                .get(&index)
                .cloned()
                .unwrap_or_default()
        };
        let request =
            json!({"target": target, "pypi": listed(Index::Pypi), "npm": listed(Index::Npm)});
        let folder = Root::open(Path::new(JOB_DIR))?;
        folder
            .create(REQUEST_FILE)?
            .write_all(request.to_string().as_bytes())?;
        let mut log = folder.create(LOG_FILE)?;

        let mut command = init::command(config, installer)?;
        command
            .envs(packages::mirror_variables(access))
            .env("SANDGLASS_INSTALL", format!("{JOB_DIR}/{REQUEST_FILE}"))
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        sys::prepare_child(&mut command, Vec::new());
        // The server has had this signal blocked since it started.
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        let exits = SignalFd::with_flags(&SigSet::from(Signal::SIGCHLD), flags)?;
        // Until it execs, the child has a copy of the grant and is in sight of the program.
        prctl::set_dumpable(false)?;
        let process = sys::fork(|| {
            let confined =
                namespaces::join_inner(init, config).and_then(|()| init::set_limits(config));
            let error = confined.map_or_else(|error| error, |()| command.exec());
            writeln!(log, "cannot start {:?}: {error}", installer.join(" ")).map(|()| 1)
        })?;
        let time_limit = Duration::from_millis(install.timeout_ms);
        Ok(Self {
            deadline: Instant::now() + time_limit,
            time_limit,
            process: Some(process),
            exits,
        })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.exits.as_fd()
    }

    /// How it ended, once it has or its time is up.
    pub fn result(&mut self) -> Option<Result<(), Failure>> {
        let failed = |cause: String, is_temporary| Failure {
            message: format!("The packages could not be installed: {cause}"),
            is_temporary,
        };
        // Only to clear the descriptor: `waitpid` says whether it was this child.
        let _ = self.exits.read_signal();
        let ended = match waitpid(self.process?, Some(WaitPidFlag::WNOHANG)) {
            Ok(WaitStatus::StillAlive) if Instant::now() < self.deadline => return None,
            Ok(WaitStatus::StillAlive) => {
                let seconds = self.time_limit.as_secs();
                let cause = format!(
                    "it took over the limit of {seconds} s (`packages.installSeconds`). Ask for fewer at once"
                );
                return Some(Err(failed(cause, false)));
            }
            Ok(WaitStatus::Exited(_, 0)) => Ok(()),
            Ok(WaitStatus::Exited(_, code)) => Err(failed(last_output(), code == TRY_AGAIN)),
            _ => Err(failed("the installer was killed".into(), false)),
        };
        // What it left in the background. A group that is already gone is no failure.
        let _ = killpg(self.process.take()?, Signal::SIGKILL);
        Some(ended)
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        if let Some(process) = self.process {
            // It has no group of its own until it is about to exec.
            let _ = (
                kill(process, Signal::SIGKILL),
                killpg(process, Signal::SIGKILL),
            );
            let _ = waitpid(process, None);
        }
    }
}

fn last_output() -> String {
    let read = || {
        let (mut log, metadata) = Root::open(Path::new(JOB_DIR))?.read(LOG_FILE)?;
        log.seek(SeekFrom::Start(metadata.len().saturating_sub(CAUSE_BYTES)))?;
        let mut end = Vec::new();
        log.take(CAUSE_BYTES).read_to_end(&mut end).map(|_| end)
    };
    match read() {
        Ok(end) => String::from_utf8_lossy(&end).trim().into(),
        Err(error) => format!("the installer's output cannot be read: {error}"),
    }
}
