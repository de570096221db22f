//! A job's files: the code, the variables and the launcher's instructions.

use std::collections::BTreeMap;
use std::io::{self, Write};

use sandglass_protocol::{JOB_DIR, Job};

use crate::code_folder::{CODE_DIR, CodeFolder};
use crate::events::JOB_EVENTS;
use crate::packages;
use crate::root::Root;
use crate::workspace::Workspace;

/// These are names within [`JOB_DIR`]. A program can plant links there, so it is only ever used through a [`Root`].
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
pub fn install(
    job_dir: &Root,
    job: &Job,
    stdin: &[u8],
    workspace: &mut Workspace,
    code: &mut CodeFolder,
) -> io::Result<()> {
    for (name, content) in &job.additional_files {
        workspace.add_for_job(name, content.as_bytes())?;
    }
    let write = |name: &str, content: &[u8]| job_dir.create(name)?.write_all(content);
    if job.session {
        write(STDIN_FILE, stdin)?;
    }
    code.fill(job_dir, Some(job), workspace)?;
    if let Some(variables) = &job.variables {
        write(VARIABLES_FILE, variables.as_bytes())?;
    }
    write(JOB_FILE, instructions(job).as_bytes())
}

/// Tells the launcher to load `modules`, and then to say that it is ready again.
pub fn write_preload(job_dir: &Root, modules: &[String]) -> io::Result<()> {
    let fields = modules.iter().map(|name| format!("module={name}"));
    let text = encode(std::iter::once("mode=preload".into()).chain(fields));
    job_dir.create(JOB_FILE)?.write_all(text.as_bytes())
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
    encode(fields.into_iter())
}

fn encode(fields: impl Iterator<Item = String>) -> String {
    // A NUL inside a field would start another.
    fields.map(|field| field.replace('\0', "") + "\0").collect()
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
            "mode=run\0entry=/sandglass/code/main.py\0events=diagnostic,rejected,note,exit,modules,ring\0env=A=xmode=check\n\0"
        );
    }
}
