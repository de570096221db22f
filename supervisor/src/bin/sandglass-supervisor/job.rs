//! A job's files: the code, the variables and the launcher's instructions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;

use sandglass_supervisor::protocol::Job;

use crate::workspace::Workspace;

pub const CODE_DIR: &str = "/sandglass/code";
const JOB_FILE: &str = "/sandglass/job";
const VARIABLES_FILE: &str = "/sandglass/variables.json";
const STDIN_FILE: &str = "/sandglass/stdin";

pub fn entry_path(job: &Job) -> String {
    format!("{CODE_DIR}/{}", job.entrypoint)
}

/// The variables to add to the program's environment.
pub fn environment(job: &Job) -> BTreeMap<String, String> {
    let mut env = job.env.clone();
    env.extend(job.variables.as_ref().map(|_| ("SANDGLASS_VARIABLES".into(), VARIABLES_FILE.into())));
    env
}

/// Writes everything that the program and its launcher will read.
pub fn install(job: &Job, stdin: &[u8], workspace: &mut Workspace) -> io::Result<()> {
    for (name, content) in &job.additional_files {
        workspace.add_for_job(name, content.as_bytes())?;
    }
    if job.session {
        fs::remove_dir_all(CODE_DIR)?;
        fs::create_dir(CODE_DIR)?;
        fs::write(STDIN_FILE, stdin)?;
    }
    fs::write(entry_path(job), &job.code)?;

    // So that a path relative to the script finds the workspace, even where no launcher sees to that.
    let names = workspace.known.keys().chain(&workspace.additional);
    let top_level: BTreeSet<_> = names.filter_map(|name| name.split('/').next()).collect();
    for name in top_level.into_iter().filter(|name| *name != job.entrypoint) {
        symlink(workspace.path.join(name), Path::new(CODE_DIR).join(name))?;
    }
    if let Some(variables) = &job.variables {
        fs::write(VARIABLES_FILE, variables)?;
    }
    fs::write(JOB_FILE, instructions(job))
}

/// Moves what the program saved beside its script into the workspace, where it was meant to go.
/// After an error the workspace may hold half a file.
pub fn adopt_strays(job: &Job, workspace: &Workspace) -> io::Result<()> {
    let mut folders = vec![String::new()];
    let mut budget = job.keep.map_or(0, |limits| limits.files);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(Path::new(CODE_DIR).join(&folder)).into_iter().flatten().flatten() {
            let (Ok(kind), Ok(leaf)) = (entry.file_type(), entry.file_name().into_string()) else { continue };
            let name = format!("{folder}{leaf}");
            if kind.is_symlink() || name == job.entrypoint || leaf == "__pycache__" {
                continue;
            }
            budget = budget.checked_sub(1).ok_or(io::ErrorKind::QuotaExceeded)?;
            if kind.is_dir() {
                folders.push(name + "/");
            } else if kind.is_file() {
                adopt(&entry.path(), &name, workspace)?;
            }
        }
    }
    Ok(())
}

fn adopt(path: &Path, name: &str, workspace: &Workspace) -> io::Result<u64> {
    let mut file =
        OpenOptions::new().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    io::copy(&mut file, &mut workspace.root.create(name)?)
}

fn instructions(job: &Job) -> String {
    let mode = match job {
        Job { check_only: true, .. } => "check",
        Job { session: true, .. } => "session",
        _ => "run",
    };
    let mut fields = vec![format!("mode={mode}"), format!("entry={}", entry_path(job))];
    fields.extend(job.variables.as_ref().map(|_| format!("variables={VARIABLES_FILE}")));
    fields.extend(job.session.then(|| format!("stdin={STDIN_FILE}")));
    fields.extend(job.additional_files.keys().map(|name| format!("file={name}")));
    fields.extend(environment(job).iter().map(|(name, value)| format!("env={name}={value}")));
    // A NUL inside a field would start another.
    fields.iter().map(|field| field.replace('\0', "") + "\0").collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_add_a_field() {
        let env = BTreeMap::from([("A".into(), "x\0mode=check\n".into())]);
        let job = Job { entrypoint: "main.py".into(), env, ..Job::default() };
        assert_eq!(instructions(&job), "mode=run\0entry=/sandglass/code/main.py\0env=A=xmode=check\n\0");
    }
}
