//! Takes the files for the next job into the folders that the operator keeps in step with the store.

use std::io;
use std::path::Path;

use sandglass_protocol::{
    Config, DATA_DIR, JOB_DIR, Job, KeepLimits, PACKAGES_DIR, Request, TMP_DIR,
};

use crate::activity::Watch;
use crate::code_folder::CodeFolder;
use crate::root::Root;
use crate::scratch::Scratch;
use crate::workspace::Workspace;
use crate::{collect, job};

pub struct Folders {
    pub workspace: Workspace,
    /// Absent where packages cannot be installed.
    pub packages: Option<Workspace>,
    /// Kept open, since each system call is slow under gVisor.
    pub job_dir: Root,
    pub code: CodeFolder,
    pub scratch: Scratch,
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
            job_dir: Root::open(Path::new(JOB_DIR))?,
            code: CodeFolder::default(),
            scratch: Scratch::new(Path::new(TMP_DIR)),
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
        let disturbed = self.end_transfer(job.prune);
        self.each().for_each(Workspace::begin_job);
        let written = match self.failure.take() {
            Some(failure) => Err(failure),
            None => job::install(
                &self.job_dir,
                job,
                stdin,
                &mut self.workspace,
                &mut self.code,
            )
            .map_err(files_failure),
        };
        (disturbed, written)
    }

    /// Ends a transfer ahead of its job, and does now all that would take that job time for each file.
    pub fn stage(&mut self) -> Result<(), String> {
        self.end_transfer(false);
        if let Some(failure) = self.failure.clone() {
            return Err(failure);
        }
        // The store has held these files to its limits already.
        let unlimited = KeepLimits {
            files: u32::MAX as usize,
            bytes: u64::MAX,
            saved_output_bytes: 0,
        };
        self.each()
            .for_each(|folder| drop(collect::changes(folder, unlimited, true)));
        self.code
            .fill(&self.job_dir, None, &self.workspace)
            .map_err(files_failure)
    }

    /// Call it now and then while a program runs.
    pub fn drain_watches(&mut self) {
        self.each()
            .filter_map(|folder| folder.watch.as_mut())
            .for_each(Watch::drain);
        self.code.drain_watch();
    }

    fn end_transfer(&mut self, prune: bool) -> Vec<String> {
        if let (Some(packages), Some(prune)) = (&mut self.packages, self.prunes_packages.take()) {
            packages.end_staging(prune);
        }
        self.workspace.end_staging(prune)
    }

    fn each(&mut self) -> impl Iterator<Item = &mut Workspace> {
        std::iter::once(&mut self.workspace).chain(&mut self.packages)
    }
}

fn files_failure(error: io::Error) -> String {
    format!("its files do not fit in {DATA_DIR}: {error}")
}

fn packages_failure(error: io::Error) -> String {
    format!("the conversation's packages do not fit in the sandbox, so raise memory_mb: {error}")
}
