//! Takes the files for the next job into the folders that the operator keeps in step with the store.

use std::io;
use std::path::Path;

use sandglass_protocol::{Config, DATA_DIR, Job, PACKAGES_DIR, Request};

use crate::job;
use crate::workspace::Workspace;

pub struct Folders {
    pub workspace: Workspace,
    /// Absent where packages cannot be installed.
    pub packages: Option<Workspace>,
    /// Set once the transfer has gone on to the packages: whether it sends all of them.
    prunes_packages: Option<bool>,
    /// The first thing that went wrong in the transfer.
    failure: Option<String>,
}

impl Folders {
    pub fn open(config: &Config) -> io::Result<Self> {
        let packages = config
            .packages
            .as_ref()
            .map(|_| Workspace::of_packages(Path::new(PACKAGES_DIR)));
        Ok(Self {
            workspace: Workspace::open(Path::new(DATA_DIR))?,
            packages: packages.transpose()?,
            prunes_packages: None,
            failure: None,
        })
    }

    /// Acts on one request of a transfer.
    pub fn take(&mut self, request: Request, payload: &[u8]) {
        let (folder, failure) = match (&mut self.packages, self.prunes_packages) {
            (Some(packages), Some(_)) => (packages, packages_failure as fn(io::Error) -> String),
            _ => (&mut self.workspace, files_failure as _),
        };
        let mut taken = Ok(());
        match request {
            Request::Packages { prune } => self.prunes_packages = Some(prune),
            Request::Directory(name) => taken = folder.make_folder(&name),
            Request::Remove(name) => folder.remove(&name),
            Request::File(header) => taken = folder.begin(header),
            Request::Data => taken = folder.append(payload),
            Request::Symlink(symlink) => taken = folder.add_symlink(symlink),
            _ => {}
        }
        self.failure = self.failure.take().or(taken.err().map(failure));
    }

    /// Forgets a transfer whose stream broke.
    pub fn abandon_transfer(&mut self) {
        self.prunes_packages = None;
        self.workspace.abandon_transfer();
        self.packages
            .iter_mut()
            .for_each(Workspace::abandon_transfer);
    }

    /// Ends the transfer and writes the job's own files. Gives the files that were changed while a session was
    /// writing to them, and why the job cannot start, if it cannot.
    pub fn finish(&mut self, job: &Job, stdin: &[u8]) -> (Vec<String>, Result<(), String>) {
        // Even after an error, since what is pruned may be what was in the way.
        let disturbed = self.workspace.end_staging(job.prune);
        if let (Some(packages), Some(prune)) = (&mut self.packages, self.prunes_packages.take()) {
            packages.end_staging(prune);
        }
        let written = match self.failure.take() {
            Some(failure) => Err(failure),
            None => job::install(job, stdin, &mut self.workspace).map_err(files_failure),
        };
        (disturbed, written)
    }
}

fn files_failure(error: io::Error) -> String {
    format!("its files do not fit in {DATA_DIR}: {error}")
}

fn packages_failure(error: io::Error) -> String {
    format!("the conversation's packages do not fit in the sandbox, so raise memory_mb: {error}")
}
