//! A launcher's process, with the test in the supervisor's place.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use sandglass_crds::RunnerSpec;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::unix::pipe::{OpenOptions, Receiver, Sender};
use tokio::process::{Child, Command};

use crate::{Deferred, Program, ensure, until};

/// Only keeps a launcher that hangs from hanging the tests.
const DEADLINE: Duration = Duration::from_secs(120);
const EVENTS: &str = "diagnostic,rejected,note,exit";
const MOUNTS: [&str; 4] = ["control", "data", "sandglass", "tmp"];

/// A buildah container of a language's image, which is removed when this is dropped.
pub struct Image {
    container: String,
    _removal: Deferred,
}

impl Image {
    pub async fn open(reference: &str) -> Self {
        let buildah = || Program::new("buildah");
        let created = buildah().args(["from", "--pull=never", reference]).ok();
        let container = created.await.trim().to_owned();
        Self {
            _removal: buildah().args(["rm", &container]).on_drop(),
            container,
        }
    }
}

/// What a job came to.
#[derive(Debug, Default)]
pub struct Ending {
    /// From the `exit` event, or else from the process.
    pub code: i32,
    /// All but `exit`.
    pub events: Vec<String>,
    pub stdout: String,
    pub stderr: String,
}

pub struct Launcher {
    /// Its first event.
    pub ready: String,
    entrypoint: String,
    process: Child,
    wake: Sender,
    interrupt: Sender,
    events: Lines<BufReader<Receiver>>,
    /// How much of standard output belongs to earlier jobs.
    stdout_seen: usize,
    folder: tempfile::TempDir,
}

impl Launcher {
    /// Returns when the launcher has sent its first event.
    pub async fn start(image: &Image, runner: &RunnerSpec, stdin: &str) -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        let path = |name: &str| folder.path().join(name);
        for name in MOUNTS.into_iter().chain(["sandglass/code"]) {
            fs::create_dir(path(name)).expect("a folder");
            fs::set_permissions(path(name), Permissions::from_mode(0o777)).expect("our folder");
        }
        fs::write(path("control/start.sh"), include_str!("start.sh")).expect("a file");
        fs::write(path("control/stdin"), stdin).expect("a file");
        for name in ["control/stdout", "control/stderr"] {
            fs::write(path(name), "").expect("a file");
            fs::set_permissions(path(name), Permissions::from_mode(0o666)).expect("our file");
        }
        let fifos = ["control/wake", "control/interrupt", "control/events"].map(path);
        let mkfifo = Program::new("mkfifo").args(["--mode=666"]).args(&fifos);
        mkfifo.ok().await;
        // Opened for both directions, so that neither side waits for the other to open its end.
        let mut both_ways = OpenOptions::new();
        both_ways.read_write(true);
        let [wake, interrupt, events] = fifos;
        let wake = both_ways.open_sender(wake).expect("a FIFO");
        let interrupt = both_ways.open_sender(interrupt).expect("a FIFO");
        let events = both_ways.open_receiver(events).expect("a FIFO");

        let mut buildah = Command::new("buildah");
        buildah.args(["run", "--isolation=chroot", "--workingdir=/data"]);
        buildah.args(MOUNTS.map(|name| format!("--volume={}:/{name}", path(name).display())));
        let usual = [
            "HOME=/tmp/home",
            "TMPDIR=/tmp",
            "LANG=C.UTF-8",
            "SANDGLASS_CPUS=1",
        ];
        buildah.args(usual.map(|variable| format!("--env={variable}")));
        buildah.args(
            runner
                .env
                .iter()
                .map(|(name, value)| format!("--env={name}={value}")),
        );
        buildah.args([&image.container, "--", "bash", "-p", "/control/start.sh"]);
        buildah.args(runner.launcher.as_ref().expect("a launcher"));
        let process = buildah.stdin(Stdio::null()).kill_on_drop(true).spawn();

        let mut launcher = Self {
            ready: String::new(),
            entrypoint: runner.entrypoint.clone(),
            process: process.expect("buildah starts"),
            wake,
            interrupt,
            events: BufReader::new(events).lines(),
            stdout_seen: 0,
            folder,
        };
        launcher.ready = match launcher.next_event().await {
            Some(event) => event,
            None => panic!("the launcher ended: {}", launcher.read("control/stderr")),
        };
        // The supervisor drops what is printed before then.
        launcher.write("control/stdout", "");
        launcher.write("control/stderr", "");
        launcher
    }

    /// Puts a job in place and wakes the launcher. `fields` come after `mode` and `entry`.
    pub async fn give(&mut self, mode: &str, code: &str, fields: &[&str]) {
        let entry = format!("sandglass/code/{}", self.entrypoint);
        fs::create_dir_all(self.path("sandglass/code")).expect("a folder");
        fs::write(self.path(&entry), code).expect("a file");
        let more: String = fields.iter().map(|field| format!("{field}\0")).collect();
        let job = format!("mode={mode}\0entry=/{entry}\0events={EVENTS}\0{more}");
        fs::write(self.path("sandglass/job"), job).expect("a file");
        self.wake.write_all(b"\n").await.expect("room in the FIFO");
    }

    /// Waits for the `exit` event, or for the process to end.
    pub async fn ending(&mut self) -> Ending {
        let mut events = Vec::new();
        let code = loop {
            let Some(event) = self.next_event().await else {
                let status = self.process.wait().await.expect("an exit status");
                break status.code().expect("an exit code");
            };
            match event.split(' ').collect::<Vec<_>>()[..] {
                ["exit", code, ..] => break code.parse().expect("an exit code"),
                _ => events.push(event),
            }
        };
        let stdout = self.new_stdout();
        self.stdout_seen += stdout.len();
        Ending {
            code,
            events,
            stdout,
            stderr: self.read("control/stderr"),
        }
    }

    /// What the current job has printed so far.
    pub fn new_stdout(&self) -> String {
        self.read("control/stdout").split_off(self.stdout_seen)
    }

    /// Sends SIGINT to the launcher's process group, and returns once it is sent.
    pub async fn interrupt(&mut self) {
        self.interrupt
            .write_all(b"\n")
            .await
            .expect("room in the FIFO");
        until("the signal is sent", async || {
            let removed = fs::remove_file(self.path("control/interrupted"));
            ensure(removed.is_ok(), removed)
        })
        .await;
    }

    /// A file by its path in the container, without the first slash. It is empty if it does not exist.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.path(name), content).expect("a file");
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Gives nothing once the process has ended and its events have all been read.
    async fn next_event(&mut self) -> Option<String> {
        let next = async {
            tokio::select! {
                biased;
                line = self.events.next_line() => line.expect("an event in UTF-8"),
                _ = self.process.wait() => None,
            }
        };
        match tokio::time::timeout(DEADLINE, next).await {
            Ok(event) => event,
            Err(_) => panic!("the launcher hangs: {}", self.read("control/stderr")),
        }
    }
}
