//! The parent of the program: starts commands for the server, reaps orphans and kills what is left.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::unistd::{Pid, dup2_stderr, dup2_stdin, dup2_stdout, getpid};
use sandglass_protocol::{Config, DATA_DIR, TMP_DIR, Usage};
use serde::{Deserialize, Serialize};

use crate::sys::{self, Reaped};
use crate::{cpus, namespaces, processes, proof};

/// Tells init to kill the command and all its descendants.
pub const STOP: Signal = Signal::SIGUSR1;
/// Tells init to interrupt the command, as Ctrl-C would.
pub const INTERRUPT: Signal = Signal::SIGUSR2;

const HOME: &str = "/tmp/home";
/// The longest that the processes which a command leaves behind may go on working.
const DRAIN_TIME: Duration = Duration::from_secs(1);
/// They are done when they have been found waiting this many times in a row, this far apart.
const IDLE_LOOKS: u32 = 3;
const LOOK_INTERVAL: Duration = Duration::from_millis(10);

/// From the server, as a line of JSON.
#[derive(Serialize, Deserialize)]
pub struct SpawnRequest {
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Whether this command runs the code, and so gets standard input. It is the last.
    pub is_last: bool,
    pub is_launcher: bool,
}

/// To the server, as a line of JSON.
#[derive(Serialize, Deserialize, Debug)]
pub enum Notice {
    Ready {
        only_loopback: bool,
    },
    Failed(String),
    /// The command and all its descendants are gone. The status is as `wait` gives it.
    Ended {
        status: i32,
        usage: Usage,
    },
}

/// The program's ends of its pipes.
pub struct Pipes {
    pub stdin: Option<OwnedFd>,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
    /// Descriptors 3 and 4 of a launcher.
    pub control: [OwnedFd; 2],
}

pub fn run(config: &Config, server: &UnixStream, mut pipes: Pipes) -> io::Result<i32> {
    let signals = SigSet::from_iter([Signal::SIGCHLD, STOP, INTERRUPT]);
    // Everything is blocked, so that a program which signals its parent does not end init by accident.
    SigSet::all().thread_block()?;
    send(
        server,
        &prepare(config).unwrap_or_else(|error| Notice::Failed(error.to_string())),
    )?;

    for line in BufReader::new(server).lines() {
        let request: SpawnRequest = serde_json::from_str(&line?)?;
        let notice = match spawn(config, &request, &mut pipes) {
            Ok(main) => wait_for(main, &signals)?,
            Err(error) => Notice::Failed(format!(
                "cannot start {:?}: {error}",
                request.command.join(" ")
            )),
        };
        send(server, &notice)?;
    }
    Ok(0)
}

/// Writes one line of JSON.
pub fn send(mut peer: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    peer.write_all((serde_json::to_string(message)? + "\n").as_bytes())
}

fn prepare(config: &Config) -> io::Result<Notice> {
    if config.inner_namespaces {
        namespaces::enter_inner(config)?;
    } else {
        nix::sys::prctl::set_child_subreaper(true)?;
    }
    if proof::is_under_gvisor() {
        // The limit holds either way. Without this, some programs only start more threads than they can use.
        let _ = cpus::hide_others(config);
    }
    set_limits(config)?;
    std::fs::create_dir_all(HOME)?;
    // gVisor lets the program open these through `/proc/1/fd`, and they lead to a log on the node's disk.
    let null = std::fs::File::options()
        .read(true)
        .write(true)
        .open("/dev/null")?;
    dup2_stdin(&null)
        .and_then(|()| dup2_stdout(&null))
        .and_then(|()| dup2_stderr(&null))?;
    let own_network = config.inner_namespaces && !config.network;
    Ok(Notice::Ready {
        only_loopback: own_network && sys::interfaces()? == ["lo"],
    })
}

/// Sets the program's limits on this process, whose children inherit them.
pub fn set_limits(config: &Config) -> io::Result<()> {
    let limits = [
        (Resource::RLIMIT_NPROC, config.processes),
        (Resource::RLIMIT_NOFILE, config.open_files),
        (Resource::RLIMIT_CORE, 0),
    ];
    for (resource, limit) in limits {
        setrlimit(resource, limit.into(), limit.into())?;
    }
    Ok(())
}

/// A command with the program's folder and environment, in a process group of its own.
pub fn command(config: &Config, words: &[String]) -> io::Result<Command> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(DATA_DIR)
        .process_group(0);
    // The kubelet adds the API server's address to every container, even without service links.
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"KUBERNETES_"))
    {
        command.env_remove(name);
    }
    command.envs([
        ("HOME", HOME),
        ("TMPDIR", TMP_DIR),
        ("LANG", "C.UTF-8"),
        ("PWD", DATA_DIR),
    ]);
    command.envs(cpus::variables(config)).envs(&config.env);
    Ok(command)
}

fn spawn(config: &Config, request: &SpawnRequest, pipes: &mut Pipes) -> io::Result<Pid> {
    let stdin = pipes
        .stdin
        .take_if(|_| request.is_last)
        .map_or_else(Stdio::null, Stdio::from);
    let mut command = command(config, &request.command)?;
    command
        .envs(&request.env)
        .stdin(stdin)
        .stdout(pipes.stdout.try_clone()?)
        .stderr(pipes.stderr.try_clone()?);
    let control = pipes.control.iter().filter(|_| request.is_launcher);
    sys::prepare_child(&mut command, control.map(AsRawFd::as_raw_fd).collect());
    Ok(Pid::from_raw(command.spawn()?.id().cast_signed()))
}

fn wait_for(main: Pid, signals: &SigSet) -> io::Result<Notice> {
    let mut was_stopped = false;
    loop {
        match signals.wait()? {
            STOP => {
                was_stopped = true;
                kill_descendants(main);
            }
            INTERRUPT => {
                // A group that is already gone is no failure.
                let _ = killpg(main, Signal::SIGINT);
            }
            _ => {}
        }
        while let Reaped::Child { pid, status, usage } = sys::reap(false)? {
            if pid == main {
                if !was_stopped {
                    drain()?;
                }
                while !matches!(sys::reap(false)?, Reaped::NoChildren) {
                    kill_descendants(main);
                    sys::reap(true)?;
                }
                return Ok(Notice::Ended {
                    status: status.into_raw(),
                    usage,
                });
            }
        }
    }
}

/// Lets the processes that a command left behind finish what they are doing, such as a `tee` that has yet to copy
/// its last input. One that only waits, as a daemon does, holds nothing up.
fn drain() -> io::Result<()> {
    let (deadline, mut idle_looks) = (Instant::now() + DRAIN_TIME, 0);
    while idle_looks < IDLE_LOOKS && Instant::now() < deadline {
        match sys::reap(false)? {
            Reaped::NoChildren => break,
            Reaped::Child { .. } => idle_looks = 0,
            Reaped::AllRunning => {
                std::thread::sleep(LOOK_INTERVAL);
                idle_looks = if processes::others().any(processes::is_busy) {
                    0
                } else {
                    idle_looks + 1
                };
            }
        }
    }
    Ok(())
}

/// Without a PID namespace this reaches only `main`'s group and init's children. The rest become
/// children as their parents die, so it is called until none is left.
fn kill_descendants(main: Pid) {
    // A target that is already gone is no failure.
    let this = getpid();
    if this.as_raw() == 1 {
        let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
        return;
    }
    let _ = killpg(main, Signal::SIGKILL);
    for child in processes::others().filter(|process| processes::parent_of(*process) == Some(this))
    {
        let _ = kill(child, Signal::SIGKILL);
    }
}
