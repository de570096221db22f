//! The folder of the entry point. It has a link to each top-level entry of the workspace, so that a path relative to
//! the script finds the workspace even where no launcher sees to that.
//!
//! The folder is kept from job to job while nothing disturbs it. Watching it takes fewer system calls than making it
//! again, and a workspace can have thousands of such entries.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use sandglass_protocol::{JOB_DIR, Job};

use crate::activity::{FEW_FILES, Watch};
use crate::root::Root;
use crate::workspace::Workspace;

pub const CODE_DIR: &str = "/sandglass/code";
/// Its name within [`JOB_DIR`]. A program can plant links there, so it is only ever used through a [`Root`].
const CODE: &str = "code";

#[derive(Default)]
pub struct CodeFolder {
    /// Opened when it is first filled.
    root: Option<Root>,
    linked: BTreeSet<String>,
    /// The entry point of the last job.
    entry: Option<String>,
    /// Present while the folder is known to hold nothing but those.
    watch: Option<Watch>,
}

impl CodeFolder {
    /// Brings the links up to date, and writes the job's code if there is a job yet.
    pub fn fill(
        &mut self,
        job_dir: &Root,
        job: Option<&Job>,
        workspace: &Workspace,
    ) -> io::Result<()> {
        if self.entry.is_some() && !self.is_undisturbed() {
            // This follows no link. If it fails, what is left is replaced below or does no harm.
            let _ = fs::remove_dir_all(CODE_DIR);
            *self = Self::default();
        }
        let root = match &self.root {
            Some(root) => root,
            None => self.root.insert(job_dir.make_folder(CODE)?),
        };
        let entry = job.map(|job| job.entrypoint.as_str());
        let names = workspace.known.keys().chain(&workspace.additional);
        let mut wanted: BTreeSet<_> = names.filter_map(|name| name.split('/').next()).collect();
        wanted.retain(|name| Some(*name) != entry);

        let stale = self
            .linked
            .extract_if(.., |name| !wanted.contains(name.as_str()));
        for name in stale.chain(std::mem::replace(&mut self.entry, entry.map(String::from))) {
            let _ = root.remove_file(&name);
        }
        for name in wanted {
            if !self.linked.contains(name) {
                root.symlink(name, &workspace.path.join(name).to_string_lossy())?;
                self.linked.insert(name.into());
            }
        }
        if let Some(job) = job {
            root.create(&job.entrypoint)?
                .write_all(job.code.as_bytes())?;
        }
        let is_worth_watching = self.linked.len() > FEW_FILES || job.is_some_and(|job| job.session);
        if self.watch.is_none() && is_worth_watching {
            self.watch = Watch::start(Path::new(CODE_DIR), true).ok();
        }
        if let Some(watch) = &mut self.watch {
            watch.cover("");
            watch.take();
        }
        Ok(())
    }

    /// Whether nothing has been made or removed in the folder since it was filled.
    fn is_undisturbed(&mut self) -> bool {
        let touched = self.watch.as_mut().and_then(|watch| watch.take().touched);
        let is_undisturbed =
            touched.is_some_and(|names| names.iter().all(|name| Some(name) == self.entry.as_ref()));
        self.watch.take_if(|_| !is_undisturbed);
        is_undisturbed
    }

    /// Moves what the program saved beside its script into the workspace, where it was meant to go.
    /// After an error the workspace may hold half a file.
    pub fn adopt_strays(&mut self, job: &Job, workspace: &Workspace) -> io::Result<()> {
        if self.is_undisturbed() {
            return Ok(());
        }
        let mut folders = vec![String::new()];
        let mut budget = job.keep.map_or(0, |limits| limits.files);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(Path::new(CODE_DIR).join(&folder))
                .into_iter()
                .flatten()
                .flatten()
            {
                let (Ok(kind), Ok(leaf)) = (entry.file_type(), entry.file_name().into_string())
                else {
                    continue;
                };
                let name = format!("{folder}{leaf}");
                if kind.is_symlink() || name == job.entrypoint || leaf == "__pycache__" {
                    continue;
                }
                budget = budget.checked_sub(1).ok_or(io::ErrorKind::QuotaExceeded)?;
                if kind.is_dir() {
                    folders.push(name + "/");
                } else if kind.is_file() {
                    adopt(&name, workspace)?;
                }
            }
        }
        Ok(())
    }

    pub fn drain_watch(&mut self) {
        self.watch.iter_mut().for_each(Watch::drain);
    }
}

/// It goes by the path, since the program may have replaced the folder.
fn adopt(name: &str, workspace: &Workspace) -> io::Result<u64> {
    let (mut file, _) = Root::open(Path::new(JOB_DIR))?.read(&format!("{CODE}/{name}"))?;
    io::copy(&mut file, &mut workspace.root.create(name)?)
}
