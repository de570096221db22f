//! One job, from its start to the verdict.

use std::collections::VecDeque;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant, SystemTime};

use nix::sys::signal::Signal;
use sandglass_protocol::{
    self as protocol, Capabilities, Diagnostic, Ending, Job, MAX_MODULES, MAX_NOTES, Stream, Usage,
};

use crate::capture::Capture;
use crate::events::{self, Event, MAX_DIAGNOSTICS};
use crate::init::{self, Notice, SpawnRequest};
use crate::job;
use crate::program::Program;

/// How long each way of stopping a program gets before the next, harsher one.
const GRACE: Duration = Duration::from_secs(2);

pub struct Run {
    pub job: Job,
    /// What the operator that sent the job understands.
    pub operator: Capabilities,
    pub output: [Capture; 2],
    pub started: Instant,
    /// The same moment by the clock that stamps files.
    pub started_at: SystemTime,
    /// When to take the next step towards stopping the program.
    pub deadline: Instant,
    /// Set once the run is over.
    pub ending: Option<Ending>,
    pub usage: Option<Usage>,
    pub notes: Vec<String>,
    pub modules: Vec<String>,
    pub install_failed: bool,
    /// Commands that have yet to start.
    commands: VecDeque<SpawnRequest>,
    is_checking: bool,
    stop_signals: VecDeque<Signal>,
    /// Outranks whatever the program then exits with.
    stopped_for: Option<Ending>,
    diagnostics: Vec<Diagnostic>,
}

impl Run {
    pub fn new(job: Job, operator: Capabilities) -> Self {
        let started = Instant::now();
        let interrupt = job.session.then_some(init::INTERRUPT);
        Self {
            output: captures(&job),
            operator,
            started,
            started_at: SystemTime::now(),
            notes: Vec::new(),
            modules: Vec::new(),
            install_failed: false,
            deadline: started + Duration::from_millis(job.timeout_ms),
            ending: None,
            usage: None,
            commands: VecDeque::new(),
            is_checking: false,
            stop_signals: interrupt
                .into_iter()
                .chain([init::STOP, Signal::SIGKILL])
                .collect(),
            stopped_for: None,
            diagnostics: Vec::new(),
            job,
        }
    }

    /// Counts the time limit from `start`. While packages are installed, that is the installation's deadline.
    pub fn count_time_from(&mut self, start: Instant) {
        self.deadline = start + Duration::from_millis(self.job.timeout_ms);
    }

    /// Starts the run's clock again, once its packages are installed.
    pub fn restart_clock(&mut self) {
        (self.started, self.started_at) = (Instant::now(), SystemTime::now());
        self.count_time_from(self.started);
    }

    /// Sets the program going. The job's files must be in place.
    pub fn start(&mut self, how: &protocol::Program, program: &mut Program) -> io::Result<()> {
        let protocol::Program::Commands { checks, run } = how else {
            return program.wake();
        };
        let (entry, env) = (job::entry_path(&self.job), job::environment(&self.job));
        let request = |command: &Vec<String>, is_last| SpawnRequest {
            command: command
                .iter()
                .map(|word| word.replace("{file}", &entry))
                .collect(),
            env: env.clone(),
            is_last,
            is_launcher: false,
        };
        self.commands
            .extend(checks.iter().map(|command| request(command, false)));
        self.commands
            .extend((!self.job.check_only).then(|| request(run, true)));
        self.next_command(program)
    }

    /// Takes the next step towards stopping the program.
    pub fn stop(&mut self, reason: Ending, program: &Program) {
        self.stopped_for.get_or_insert(reason);
        self.deadline = Instant::now() + GRACE;
        match self.stop_signals.pop_front() {
            Some(signal) => program.signal(signal),
            None => self.end(Ending::Signal(Signal::SIGKILL.to_string())),
        }
    }

    /// What a check prints is shown only if it fails, so it is not sent while it runs.
    pub fn holds_output(&self) -> bool {
        self.is_checking && self.ending.is_none()
    }

    /// Whether init was told to kill the program, even if that has since answered.
    pub fn was_killed(&self) -> bool {
        !self.stop_signals.contains(&init::STOP)
    }

    pub fn on_event(&mut self, event: Event) {
        match event {
            Event::Diagnostic(diagnostic) if self.diagnostics.len() < MAX_DIAGNOSTICS => {
                self.diagnostics.push(diagnostic)
            }
            Event::Rejected(message) => {
                self.stopped_for.get_or_insert(Ending::Rejected(message));
            }
            Event::Note(note) => self.note(note),
            Event::Modules(names) => {
                self.modules.extend(names);
                self.modules.truncate(MAX_MODULES);
            }
            Event::Exit { code, usage } => {
                self.usage = usage;
                self.end_with_code(code);
            }
            Event::Diagnostic(_) | Event::Ready { .. } | Event::Ring(_) => {}
        }
    }

    /// Adds advice for the caller, unless it is a repeat or there is enough.
    pub fn note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Takes init's word that a command is over. Its output must have been drained.
    pub fn on_notice(&mut self, notice: Notice, program: &mut Program) {
        let (status, usage) = match notice {
            Notice::Ended { status, usage } => (ExitStatus::from_raw(status), usage),
            Notice::Failed(reason) => return self.end(Ending::NotStarted(reason)),
            Notice::Ready { .. } => return,
        };
        self.usage = Some(usage);
        match status.code() {
            Some(0) if self.is_checking && self.stopped_for.is_none() => {
                self.output = captures(&self.job);
                if let Err(error) = self.next_command(program) {
                    self.end(Ending::NotStarted(error.to_string()));
                }
            }
            Some(code) => {
                if self.is_checking {
                    let output = [Stream::Stderr, Stream::Stdout]
                        .map(|stream| self.output[stream as usize].head());
                    self.diagnostics = events::diagnostics_in(
                        &String::from_utf8_lossy(&output.concat()),
                        &self.job.entrypoint,
                    );
                }
                self.end_with_code(code);
            }
            None => {
                let number = status.signal().unwrap_or_default();
                let name = Signal::try_from(number)
                    .map_or_else(|_| format!("signal {number}"), |it| it.to_string());
                self.end(Ending::Signal(name));
            }
        }
    }

    pub fn end(&mut self, ending: Ending) {
        self.ending
            .get_or_insert(self.stopped_for.take().unwrap_or(ending));
    }

    fn end_with_code(&mut self, code: i32) {
        let diagnostics = std::mem::take(&mut self.diagnostics);
        let compiled = code == 0 || diagnostics.is_empty();
        self.end(if compiled {
            Ending::Code(code)
        } else {
            Ending::CompileError { code, diagnostics }
        });
    }

    fn next_command(&mut self, program: &mut Program) -> io::Result<()> {
        let Some(request) = self.commands.pop_front() else {
            self.end(Ending::Code(0));
            return Ok(());
        };
        self.is_checking = !request.is_last;
        program.start(&request)
    }
}

fn captures(job: &Job) -> [Capture; 2] {
    Stream::BOTH.map(|_| {
        Capture::new(
            job.output_chars,
            job.keep.map_or(0, |limits| limits.saved_output_bytes),
        )
    })
}
