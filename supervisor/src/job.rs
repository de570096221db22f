//! A job's files: the code, the variables and the launcher's instructions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use sandglass_protocol::{JOB_DIR, Job};

use crate::events::JOB_EVENTS;
use crate::packages;
use crate::root::Root;
use crate::workspace::Workspace;

pub const CODE_DIR: &str = "/sandglass/code";
/// These are names within [`JOB_DIR`]. A program can plant links there, so it is only ever used through a [`Root`].
const CODE: &str = "code";
const JOB_FILE: &str = "job";
const VARIABLES_FILE: &str = "variables.json";
const STDIN_FILE: &str = "stdin";

pub fn entry_path(job: &Job) -> String {
    format!("{CODE_DIR}/{}", job.entrypoint)
}

/// The variables to add to the program's environment.
pub fn environment(job: &Job) -> BTreeMap<String, String> {
    let mut env: BTreeMap<_, _> = job
        .access
        .iter()
        .flat_map(packages::mirror_variables)
        .collect();
    env.extend(job.env.clone());
    env.extend(job.variables.as_ref().map(|_| {
        (
            "SANDGLASS_VARIABLES".into(),
            format!("{JOB_DIR}/{VARIABLES_FILE}"),
        )
    }));
    env
}

/// Writes everything that the program and its launcher will read.
pub fn install(job: &Job, stdin: &[u8], workspace: &mut Workspace) -> io::Result<()> {
    for (name, content) in &job.additional_files {
        workspace.add_for_job(name, content.as_bytes())?;
    }
    let folder = Root::open(Path::new(JOB_DIR))?;
    let write = |name: &str, content: &[u8]| folder.create(name)?.write_all(content);
    if job.session {
        // This follows no link. If it fails, what is left is replaced below or does no harm.
        let _ = fs::remove_dir_all(CODE_DIR);
        write(STDIN_FILE, stdin)?;
    }
    write(&format!("{CODE}/{}", job.entrypoint), job.code.as_bytes())?;

    // So that a path relative to the script finds the workspace, even where no launcher sees to that.
    let names = workspace.known.keys().chain(&workspace.additional);
    let top_level: BTreeSet<_> = names.filter_map(|name| name.split('/').next()).collect();
    for name in top_level.into_iter().filter(|name| *name != job.entrypoint) {
        folder.symlink(
            &format!("{CODE}/{name}"),
            &workspace.path.join(name).to_string_lossy(),
        )?;
    }
    if let Some(variables) = &job.variables {
        write(VARIABLES_FILE, variables.as_bytes())?;
    }
    write(JOB_FILE, instructions(job).as_bytes())
}

/// Moves what the program saved beside its script into the workspace, where it was meant to go.
/// After an error the workspace may hold half a file.
pub fn adopt_strays(job: &Job, workspace: &Workspace) -> io::Result<()> {
    let mut folders = vec![String::new()];
    let mut budget = job.keep.map_or(0, |limits| limits.files);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(Path::new(CODE_DIR).join(&folder))
            .into_iter()
            .flatten()
            .flatten()
        {
            let (Ok(kind), Ok(leaf)) = (entry.file_type(), entry.file_name().into_string()) else {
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

fn adopt(name: &str, workspace: &Workspace) -> io::Result<u64> {
    let (mut file, _) = Root::open(Path::new(JOB_DIR))?.read(&format!("{CODE}/{name}"))?;
    io::copy(&mut file, &mut workspace.root.create(name)?)
}

/// The job's mode, if a launcher with these features cannot take it. Every launcher takes `run`.
pub fn unsupported_mode(job: &Job, features: Option<&[String]>) -> Option<&'static str> {
    let mode = mode(job);
    (mode != "run" && !features?.iter().any(|feature| feature == mode)).then_some(mode)
}

fn mode(job: &Job) -> &'static str {
    if job.check_only {
        "check"
    } else if job.session {
        "session"
    } else {
        "run"
    }
}

fn instructions(job: &Job) -> String {
    let mut fields = vec![
        format!("mode={}", mode(job)),
        format!("entry={}", entry_path(job)),
        format!("events={JOB_EVENTS}"),
    ];
    fields.extend(
        job.variables
            .as_ref()
            .map(|_| format!("variables={JOB_DIR}/{VARIABLES_FILE}")),
    );
    fields.extend(job.session.then(|| format!("stdin={JOB_DIR}/{STDIN_FILE}")));
    fields.extend(
        job.additional_files
            .keys()
            .map(|name| format!("file={name}")),
    );
    fields.extend(
        environment(job)
            .iter()
            .map(|(name, value)| format!("env={name}={value}")),
    );
    // A NUL inside a field would start another.
    fields
        .iter()
        .map(|field| field.replace('\0', "") + "\0")
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_gets_only_the_modes_that_it_lists_unless_it_lists_none() {
        let session = Job {
            session: true,
            ..Job::default()
        };
        let listed = ["check".to_owned()];
        assert_eq!(unsupported_mode(&session, Some(&listed)), Some("session"));
        assert_eq!(unsupported_mode(&session, Some(&["session".into()])), None);
        assert_eq!(unsupported_mode(&session, None), None);
        assert_eq!(unsupported_mode(&Job::default(), Some(&[])), None);
    }

    #[test]
    fn a_value_cannot_add_a_field() {
        let env = BTreeMap::from([("A".into(), "x\0mode=check\n".into())]);
        let job = Job {
            entrypoint: "main.py".into(),
            env,
            ..Job::default()
        };
        assert_eq!(
            instructions(&job),
            "mode=run\0entry=/sandglass/code/main.py\0events=diagnostic,rejected,note,exit\0env=A=xmode=check\n\0"
        );
    }
}
