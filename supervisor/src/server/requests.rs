//! What the server does with the operator's requests, up to the start of the program.

use std::io;

use sandglass_protocol::frame::Frame;
use sandglass_protocol::{self as protocol, Access, Ending, Job, PACKAGES_DIR, Report, Request};

use super::Server;
use crate::forwarder::Forwarder;
use crate::init::SpawnRequest;
use crate::installer::{Installation, Site};
use crate::outbox::Outbox;
use crate::packages::{self, RUNNER_PACKAGES_DIR};
use crate::run::Run;
use crate::{job, open_files, proof};

impl<'a> Server<'a> {
    pub(super) fn on_request(&mut self, Frame { message, payload }: Frame<Request>) {
        match (message, &mut self.run) {
            (Request::Hello { capabilities }, _) => self.operator = capabilities,
            (Request::Access(access), _) => self.take_access(access),
            (Request::Cancel, Some(run)) if self.installation.is_some() => {
                run.end(Ending::Cancelled)
            }
            (Request::Cancel, Some(run)) if run.ending.is_none() => {
                run.stop(Ending::Cancelled, &self.program)
            }
            (Request::Cancel, _) => {}
            (Request::Release, _) => self.termination.on_release(),
            // A second job is taken only in a session, and only when the first is over.
            (_, Some(run)) if !run.job.session || self.conclusion.is_none() => {
                self.connection = None
            }
            // No job runs twice. Whoever repeats the last one finds its reports on the next connection.
            (Request::Job(job), _) if self.job_ids.contains(&job.id) => self.connection = None,
            (Request::Probe { forbidden, control }, _) => {
                let report = proof::probe(forbidden, control);
                if let Some((connection, _)) = &mut self.connection {
                    connection.send(&report, &[]);
                }
            }
            (Request::Preload { modules }, None) => self.preload(&modules),
            (Request::Stage, None) => match self.folders.stage() {
                Ok(()) => self.announce_again(),
                Err(cause) => self.announce(Report::Failed(cause)),
            },
            (Request::Job(job), _) => self.take_job(*job, payload),
            (transfer, _) => self.folders.take(transfer, &payload),
        }
    }

    /// Starts the launcher. A sandbox without one is ready at once.
    pub(super) fn warm_up(&mut self) -> io::Result<()> {
        let protocol::Program::Launcher(command) = &self.config.program else {
            self.announce(Report::Ready(self.proof));
            return Ok(());
        };
        self.program.start(&SpawnRequest {
            command: command.clone(),
            env: [].into(),
            is_last: true,
            is_launcher: true,
        })
    }

    /// Goes on from an installation that has ended.
    pub(super) fn follow_installation(&mut self) {
        let Some(result) = self.installation.as_mut().and_then(Installation::result) else {
            return;
        };
        self.installation = None;
        match (&mut self.run, result) {
            (Some(run), _) if run.ending.is_some() => {}
            (Some(run), Ok(())) => {
                run.restart_clock();
                self.start_program();
            }
            (Some(run), Err(failure)) => {
                run.install_failed = true;
                let ending = if failure.is_temporary {
                    Ending::NotStarted
                } else {
                    Ending::Rejected
                };
                run.end(ending(failure.message));
            }
            (None, Ok(())) => {
                // The Runner's packages are not the first run's.
                packages::take_installed();
                if let Err(error) = self.warm_up() {
                    self.announce(Report::Failed(error.to_string()));
                }
            }
            (None, Err(failure)) => self.announce(Report::Failed(failure.message)),
        }
    }

    /// A launcher that can preload says `ready` again when it has.
    fn preload(&mut self, modules: &[String]) {
        if !self
            .launcher_features
            .iter()
            .flatten()
            .any(|feature| feature == "preload")
        {
            return self.announce_again();
        }
        let written = job::write_preload(&self.folders.job_dir, modules);
        if let Err(error) = written.and_then(|()| self.program.wake()) {
            self.announce(Report::Failed(error.to_string()));
        }
    }

    fn announce_again(&mut self) {
        if let Some(readiness) = self.readiness.clone() {
            self.announce(readiness);
        }
    }

    fn take_access(&mut self, access: Access) {
        self.set_access(Some(&access));
        if let Some(install) = self.awaited_install.take() {
            match Installation::start(install, &access, self.site(RUNNER_PACKAGES_DIR)) {
                Ok(installation) => self.installation = Some(installation),
                Err(error) => self.announce(Report::Failed(format!(
                    "cannot start the installer: {error}"
                ))),
            }
        }
    }

    fn take_job(&mut self, job: Job, stdin: Vec<u8>) {
        self.job_ids.insert(job.id.clone());
        self.set_access(job.access.as_ref());
        // These are about what a session did between calls.
        self.forwarder
            .iter()
            .flat_map(Forwarder::take_notes)
            .for_each(drop);
        let (disturbed, written) = self.folders.finish(&job, &stdin);
        let site = self.site(PACKAGES_DIR);
        let run = self.run.insert(Run::new(job, self.operator));
        if let Some(note) = open_files::note_on(&disturbed) {
            run.note(note);
        }
        self.conclusion = None;
        if let Some((connection, outbox)) = &mut self.connection {
            connection.send(&Report::Accepted, &[]);
            *outbox = Outbox::default();
        }
        self.program
            .give_input(if run.job.session { Vec::new() } else { stdin });

        let unsupported = job::unsupported_mode(&run.job, self.launcher_features.as_deref());
        match (&self.readiness, unsupported, written) {
            (Some(Report::Failed(cause)), ..) => run.end(Ending::NotStarted(cause.clone())),
            (_, Some(mode), _) => {
                let cause = format!("this language's launcher has no mode `{mode}`");
                run.end(Ending::Rejected(cause.clone()));
                // So that no session is kept open in it.
                self.readiness = Some(Report::Failed(cause));
            }
            (.., Err(cause)) => run.end(Ending::Rejected(cause)),
            (.., Ok(())) => match run.job.install.as_ref().zip(run.job.access.as_ref()) {
                None => self.start_program(),
                Some((install, access)) => match Installation::start(install, access, site) {
                    Ok(installation) => {
                        run.count_time_from(self.installation.insert(installation).deadline)
                    }
                    Err(error) => run.end(Ending::NotStarted(format!(
                        "cannot start the installer: {error}"
                    ))),
                },
            },
        }
    }

    fn start_program(&mut self) {
        if let Some(run) = &mut self.run
            && let Err(error) = run.start(&self.config.program, &mut self.program)
        {
            run.end(Ending::NotStarted(error.to_string()));
        }
    }

    fn set_access(&self, access: Option<&Access>) {
        if let Some(forwarder) = &self.forwarder {
            forwarder.set_access(access.cloned());
        }
    }

    fn site(&self, target: &'static str) -> Site<'a> {
        Site {
            config: self.config,
            init: self.program.init,
            target,
        }
    }
}
