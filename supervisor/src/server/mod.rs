//! The event loop that joins the operator's connection to the program. `requests.rs` starts jobs,
//! `output.rs` reads what they write, and `termination.rs` says when the loop ends.

mod output;
mod requests;
mod termination;

use std::collections::HashSet;
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use nix::poll::PollFlags;
use sandglass_protocol::{self as protocol, Capabilities, Config, Ending, Proof, Report, Stream};

use self::termination::Termination;
use crate::capture::Capture;
use crate::code_folder::CODE_DIR;
use crate::connection::Connection;
use crate::events::{Event, Events};
use crate::forwarder::Forwarder;
use crate::init::{self, Notice};
use crate::installer::Installation;
use crate::memory::MemoryWatch;
use crate::outbox::{Conclusion, Outbox};
use crate::program::{PIPE_BYTES, Program};
use crate::ring::Ring;
use crate::run::Run;
use crate::staging::Folders;
use crate::{conclude, wait};

/// A launcher that has reported its exit is killed this much later, so that tearing it down does
/// not compete for the CPU with its result, or with runs that began beside it.
const TEARDOWN_DELAY: Duration = Duration::from_secs(1);
/// For this long after a job arrives, output waits in its pipes and nothing is sent. Each write to the stream
/// wakes five programs on its way to the operator, and a short run then makes only one.
const QUIET_TIME: Duration = Duration::from_millis(25);
const WARM_UP_CHARS: usize = 1000;

pub struct Server<'a> {
    listener: &'a UnixListener,
    config: &'a Config,
    proof: Proof,
    program: Program,
    forwarder: Option<Forwarder>,
    folders: Folders,
    /// The Runner's packages, until the operator's first grant lets them be installed.
    awaited_install: Option<&'a protocol::Install>,
    /// Of the run's packages or, before there is a run, of the Runner's.
    installation: Option<Installation>,
    connection: Option<(Connection, Outbox)>,
    /// What the operator on that connection understands.
    operator: Capabilities,
    events: Events,
    /// `Ready` or `Failed`, once the program is one or the other.
    readiness: Option<Report>,
    /// What the launcher said that it can do, if it said.
    launcher_features: Option<Vec<String>>,
    /// What a launcher printed while warming up.
    warm_up: Capture,
    /// CPU time that the launcher used before the current job.
    earlier_cpu_ms: u64,
    /// Of every job so far. The age limit of a session bounds their number.
    job_ids: HashSet<String>,
    run: Option<Run>,
    conclusion: Option<Conclusion>,
    teardown: Option<Instant>,
    /// Until when output is left in its pipes.
    gathering: Option<Instant>,
    /// By stream, once the program has said that it uses one.
    rings: [Option<Ring>; 2],
    /// When to read the rings and the folders' watches next. Neither wakes the server, as both can be very busy.
    next_look: Option<Instant>,
    /// Present while a program runs for an operator that takes its reports.
    memory: Option<MemoryWatch>,
    termination: Termination,
}

#[derive(Clone, Copy)]
enum Source {
    Output(Stream),
    Events,
    Init,
    Installer,
    Input,
    Connection,
    Listener,
    Deletion,
}

impl<'a> Server<'a> {
    pub fn new(
        listener: &'a UnixListener,
        config: &'a Config,
        proof: Proof,
        program: Program,
        forwarder: Option<Forwarder>,
        deletion: PipeReader,
    ) -> io::Result<Self> {
        std::fs::create_dir_all(CODE_DIR)?;
        let mut server = Self {
            listener,
            config,
            proof,
            program,
            forwarder,
            folders: Folders::open(config)?,
            awaited_install: config.packages.as_ref().and_then(|it| it.install.as_ref()),
            installation: None,
            connection: None,
            operator: Capabilities::default(),
            events: Events::default(),
            readiness: None,
            launcher_features: None,
            warm_up: Capture::new(WARM_UP_CHARS, 0),
            earlier_cpu_ms: 0,
            job_ids: HashSet::new(),
            run: None,
            conclusion: None,
            teardown: None,
            gathering: None,
            rings: [None, None],
            next_look: None,
            memory: None,
            termination: Termination::new(deletion),
        };
        if server.awaited_install.is_none() {
            server.warm_up()?;
        }
        Ok(server)
    }

    /// Serves until the Pod is deleted and nothing here is needed any more.
    pub fn run(mut self) -> io::Result<()> {
        let mut buffer = vec![0; PIPE_BYTES];
        let mut has_more = false;
        loop {
            let ready = match self.quiet_until() {
                Some(end) => self.wait_quietly(end)?,
                None => self.wait(has_more)?,
            };
            if self.conclusion.is_some() && self.connection.is_some() {
                self.termination.keep_result(Instant::now());
            }
            for source in ready {
                match source {
                    Source::Output(stream) => self.read_output(stream, &mut buffer),
                    Source::Events => self.read_events(&mut buffer),
                    Source::Init => self.read_notice(&mut buffer),
                    // `keep_time` looks at it, as it has a deadline too.
                    Source::Installer => {}
                    Source::Input => self.program.write_input(),
                    Source::Connection => self.read_requests(&mut buffer),
                    Source::Listener => self.accept()?,
                    Source::Deletion => self.on_sigterm(),
                }
            }
            self.look_if_due(&mut buffer);
            self.keep_time();
            self.watch_memory();
            has_more = self.quiet_until().is_some() || self.report();
            let is_in_use = self.is_running() || self.connection.is_some();
            if self.termination.may_exit(is_in_use, Instant::now()) {
                return Ok(());
            }
        }
    }

    /// A node that shuts down stops its Pods without deleting them, so only this report takes an unused one out of
    /// its pool. A job that is already on its way still runs.
    fn on_sigterm(&mut self) {
        self.termination.on_signal();
        if let (Some((connection, _)), None) = (&mut self.connection, &self.run) {
            connection.send(&Report::Failed("its Pod is being stopped".into()), &[]);
        }
    }

    fn is_running(&self) -> bool {
        self.run.is_some() && self.conclusion.is_none()
    }

    /// Only gVisor's figures are the sandbox's own. Another kernel may show the node's.
    fn watch_memory(&mut self) {
        let is_wanted = self.is_running() && self.operator.memory && self.proof.gvisor;
        let Some((connection, _)) = self.connection.as_mut().filter(|_| is_wanted) else {
            self.memory = None;
            return;
        };
        let watch = self.memory.get_or_insert_with(MemoryWatch::start);
        if let Some(is_near_limit) = watch.sample_if_due(Instant::now()) {
            connection.send(&Report::Memory { is_near_limit }, &[]);
        }
    }

    fn quiet_until(&self) -> Option<Instant> {
        let run = self.run.as_ref().filter(|_| self.conclusion.is_none())?;
        Some(run.started + QUIET_TIME).filter(|end| Instant::now() < *end)
    }

    fn wait_quietly(&self, end: Instant) -> io::Result<Vec<Source>> {
        let interests = [
            (Source::Events, self.program.events_fd(), PollFlags::POLLIN),
            (Source::Init, self.program.notices_fd(), PollFlags::POLLIN),
            (Source::Input, self.program.input_fd(), PollFlags::POLLOUT),
        ];
        wait::for_any(&interests, Some(end))
    }

    fn wait(&self, has_more: bool) -> io::Result<Vec<Source>> {
        let (program, connection) = (
            &self.program,
            self.connection.as_ref().map(|(connection, _)| connection),
        );
        let has_room = connection.is_some_and(Connection::has_room);
        let mut connection_flags = PollFlags::POLLIN;
        connection_flags.set(
            PollFlags::POLLOUT,
            has_more || connection.is_some_and(|connection| !connection.is_flushed()),
        );
        let deadlines = [
            self.run
                .as_ref()
                .filter(|run| run.ending.is_none())
                .map(|run| run.deadline),
            self.connection
                .as_ref()
                .zip(self.run.as_ref())
                .filter(|_| has_room)
                .and_then(|((_, outbox), run)| outbox.due(run)),
            connection.and_then(Connection::heartbeat_due),
            self.installation.as_ref().map(|it| it.deadline),
            self.teardown,
            self.gathering,
            self.next_look,
            self.memory.as_ref().map(|watch| watch.due),
            self.termination.due(Instant::now()),
        ];
        let output = |stream| {
            program
                .output_fd(stream)
                .filter(|_| self.gathering.is_none())
        };
        let interests = [
            (
                Source::Output(Stream::Stdout),
                output(Stream::Stdout),
                PollFlags::POLLIN,
            ),
            (
                Source::Output(Stream::Stderr),
                output(Stream::Stderr),
                PollFlags::POLLIN,
            ),
            (Source::Events, program.events_fd(), PollFlags::POLLIN),
            (Source::Init, program.notices_fd(), PollFlags::POLLIN),
            (
                Source::Installer,
                self.installation.as_ref().map(Installation::fd),
                PollFlags::POLLIN,
            ),
            (Source::Input, program.input_fd(), PollFlags::POLLOUT),
            (
                Source::Connection,
                connection.map(Connection::fd),
                connection_flags,
            ),
            (
                Source::Listener,
                Some(self.listener.as_fd()),
                PollFlags::POLLIN,
            ),
            (Source::Deletion, self.termination.fd(), PollFlags::POLLIN),
        ];
        wait::for_any(&interests, deadlines.into_iter().flatten().min())
    }

    fn read_events(&mut self, buffer: &mut [u8]) {
        let events = self.events.push(self.program.read_events(buffer));
        self.open_rings(&events);
        self.drain_output(buffer);
        for event in events {
            match (event, &mut self.run) {
                (Event::Ready { cpu_ms, features }, None) => {
                    self.launcher_features = features;
                    self.earlier_cpu_ms = cpu_ms;
                    self.announce(Report::Ready(self.proof));
                }
                (event, Some(run)) if run.ending.is_none() => run.on_event(event),
                _ => {}
            }
        }
    }

    fn read_notice(&mut self, buffer: &mut [u8]) {
        self.read_events(buffer);
        let notice = self.program.read_notice();
        let cause = match &notice {
            Notice::Failed(reason) => reason.clone(),
            _ if self.run.is_some() => "the interpreter has ended".into(),
            _ => {
                let output = self.warm_up.tail().unwrap_or(self.warm_up.head());
                format!(
                    "the launcher ended before its job: {}",
                    String::from_utf8_lossy(output).trim()
                )
            }
        };
        match &mut self.run {
            Some(run) if run.ending.is_none() => run.on_notice(notice, &mut self.program),
            _ => {}
        }
        if matches!(self.config.program, protocol::Program::Launcher(_)) {
            self.announce(Report::Failed(cause));
        }
    }

    /// Records whether a job could start, and says so unless one is being reported.
    fn announce(&mut self, readiness: Report) {
        if let (Some((connection, _)), None) = (&mut self.connection, &self.run) {
            connection.send(&readiness, &[]);
        }
        self.readiness = Some(readiness);
    }

    fn accept(&mut self) -> io::Result<()> {
        let mut connection = Connection::new(self.listener.accept()?.0)?;
        let job = self.run.as_ref().map(|run| run.job.id.clone());
        connection.send(
            &Report::Hello {
                job,
                capabilities: Some(Capabilities {
                    egress: self.config.egress.is_some(),
                    packages: self.config.packages.is_some(),
                    ..Capabilities::CURRENT
                }),
                addresses: self
                    .forwarder
                    .as_ref()
                    .map(|it| it.addresses.clone())
                    .unwrap_or_default(),
            },
            &[],
        );
        self.operator = Capabilities::default();
        self.folders.abandon_transfer();
        if let (Some(readiness), None) = (&self.readiness, &self.run) {
            connection.send(readiness, &[]);
        }
        self.connection = Some((connection, Outbox::default()));
        Ok(())
    }

    fn read_requests(&mut self, buffer: &mut [u8]) {
        match self
            .connection
            .as_mut()
            .map(|(connection, _)| connection.receive(buffer))
        {
            Some(Ok(requests)) => requests
                .into_iter()
                .for_each(|request| self.on_request(request)),
            _ => self.connection = None,
        }
    }

    fn keep_time(&mut self) {
        self.follow_installation();
        let now = Instant::now();
        self.gathering.take_if(|end| *end <= now);
        if self.teardown.take_if(|due| *due <= now).is_some() {
            self.program.signal(init::STOP);
        }
        let Some(run) = self.run.as_mut().filter(|_| self.conclusion.is_none()) else {
            return;
        };
        if run.ending.is_none() && run.deadline <= now {
            run.stop(Ending::TimedOut, &self.program);
        }
        if let Some(ending) = run.ending.clone() {
            (self.installation, self.rings) = (None, [None, None]);
            let is_alive = run.job.session
                && !run.was_killed()
                && matches!(self.readiness, Some(Report::Ready(_)));
            self.conclusion = Some(conclude::run(
                run,
                ending,
                is_alive,
                &mut self.earlier_cpu_ms,
                &mut self.folders,
                self.forwarder.as_ref(),
            ));
            self.termination.keep_result(now);
            self.teardown = (!is_alive).then(|| Instant::now() + TEARDOWN_DELAY);
        }
    }

    /// Sends what it can. Returns whether more is waiting for room.
    fn report(&mut self) -> bool {
        let Some((connection, outbox)) = &mut self.connection else {
            return false;
        };
        let pumped = match &self.run {
            Some(run) => outbox.pump(run, self.conclusion.as_ref(), &self.folders, connection),
            None => Ok(false),
        };
        if connection.flush().is_err() || pumped.is_err() {
            self.connection = None;
        }
        pumped.unwrap_or(false)
    }
}
