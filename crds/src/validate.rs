//! Turns a request into a plan, or says why not.
//!
//! The operator's verdict is the one that counts. The gateway asks first, so that a bad request
//! is answered without leaving an object behind.

use std::collections::BTreeMap;
use std::ops::Deref;

use kube::ResourceExt;
use serde::de::IgnoredAny;

use crate::packages::{self, PackageRejection};
use crate::{
    Allowance, ExecutionSpec, FileName, FileNameError, Limits, Mode, Principal, Requirement,
    Runner, Settings, Tenant,
};

const MAX_ADDITIONAL_FILES: usize = 100;
/// Most MCP clients give up after 60 seconds, so waiting and running should together fit in this.
const CALL_SECONDS: u32 = 55;
/// No client holds a connection open for a background run, so it can wait longer for its turn.
const BACKGROUND_START_SECONDS: u32 = 300;

/// A request that passed every check, with its defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub timeout_seconds: u32,
    pub start_timeout_seconds: u32,
    pub memory_mb: u32,
    /// The most memory that this tenant may have, for a workspace that needs a larger Pod.
    pub max_memory_mb: u32,
    pub entrypoint: FileName,
    /// The names of `spec.additional_files`, in order.
    pub additional_files: Vec<FileName>,
    /// What to install first: `spec.packages`, and the dependencies in a Python script's own comment.
    pub packages: Vec<Requirement>,
}

/// Why a request is `Rejected`. The text is for the caller.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error("unknown language {given:?}; the languages are: {}", known.join(", "))]
    UnknownLanguage { given: String, known: Vec<String> },
    #[error("this caller may not use {given}; its `languages` allowance lists: {}", allowed.join(", "))]
    LanguageNotAllowed { given: String, allowed: Vec<String> },
    #[error("code is empty")]
    EmptyCode,
    #[error(
        "code, stdin, variables and additional files take {size} bytes as encoded, and the limit is {limit} \
         ({} KiB); upload large data as a file",
        limit / 1024
    )]
    TooLarge { size: usize, limit: usize },
    #[error("timeout_seconds is {given}, and must be from 1 to {max}")]
    Timeout { given: u32, max: u32 },
    #[error(
        "timeout_seconds is {given}, and must be from 1 to {max}; with `background`, it can be up to {in_background}"
    )]
    TimeoutNeedsBackground {
        given: u32,
        max: u32,
        in_background: u32,
    },
    #[error(
        "background runs are not allowed: an administrator must raise `backgroundRuns` in `allowances`"
    )]
    BackgroundNotAllowed,
    #[error("memory_mb is {given}, and must be from {min} to {max}")]
    Memory { given: u32, min: u32, max: u32 },
    #[error("network is not allowed: an administrator must set the chart value `network.enabled`")]
    NetworkDisabled,
    #[error(
        "network is not allowed for this caller: an administrator must set `network` in its `allowances`"
    )]
    NetworkNotAllowed,
    #[error("variables must be a JSON object: {0}")]
    Variables(String),
    #[error("{field} cannot be {name:?}: {cause}")]
    FileName {
        field: &'static str,
        name: String,
        cause: FileNameError,
    },
    #[error("entrypoint_filename cannot be {0:?}: give a name without a folder")]
    EntrypointInFolder(String),
    #[error("additional_files has {0} files, and the limit is {MAX_ADDITIONAL_FILES}")]
    TooManyFiles(usize),
    #[error(
        "{0:?} and {1:?} cannot both be files; the entry point and each additional file need a name of their own"
    )]
    FileClash(String, String),
    #[error("{0} has no way to check code without running it")]
    CannotCheck(String),
    #[error(
        "keep_state is not allowed: an administrator must set the chart value `sessions.enabled`"
    )]
    SessionsDisabled,
    #[error(
        "{0} cannot keep state between calls; leave keep_state out, and keep what you need in files"
    )]
    NoSessions(String),
    #[error("keep_state needs a conversation_id, and code to run rather than to check")]
    SessionWithoutWorkspace,
    #[error(transparent)]
    Packages(#[from] PackageRejection),
}

/// The Runner that `language` names. A Runner's own name outranks another's alias, and among
/// aliases the older Runner wins, so that adding a Runner never takes a name from one in use.
pub fn find_runner<'a>(
    language: &str,
    runners: impl IntoIterator<Item = &'a Runner>,
) -> Result<&'a Runner, Rejection> {
    find_shared_runner(language, runners)
}

/// Like [`find_runner`], among any pointers to Runners, such as those of a reflector's store.
pub fn find_shared_runner<R: Deref<Target = Runner> + Clone>(
    language: &str,
    runners: impl IntoIterator<Item = R>,
) -> Result<R, Rejection> {
    let mut runners: Vec<_> = runners.into_iter().collect();
    runners.sort_by_key(|runner| (runner.creation_timestamp(), runner.name_any()));
    let is_it = |name: &String| name.eq_ignore_ascii_case(language.trim());
    let by_name = runners.iter().find(|runner| is_it(&runner.name_any()));
    let by_alias = || {
        runners
            .iter()
            .find(|runner| runner.spec.aliases.iter().any(is_it))
    };
    by_name.or_else(by_alias).cloned().ok_or_else(|| {
        let mut known: Vec<_> = runners.iter().map(|runner| runner.name_any()).collect();
        known.sort();
        Rejection::UnknownLanguage {
            given: excerpt(language),
            known,
        }
    })
}

/// Checks `spec`, to be run by `runner` for `tenant`, against the installation's settings.
pub fn validate<G: Default>(
    spec: &ExecutionSpec,
    runner: &Runner,
    tenant: &Tenant,
    settings: &Settings<G>,
) -> Result<Plan, Rejection> {
    let limits = &settings.limits;
    let allowance = settings.allowances.of_principal(&Principal {
        tenant: tenant.clone(),
        user: spec.user.clone(),
    });
    if !allowance.allows_language(&runner.name_any()) {
        return Err(Rejection::LanguageNotAllowed {
            given: runner.name_any(),
            allowed: allowance.languages,
        });
    }
    let needs_pod_network = allowance.gives_pod_network(spec.network);
    if needs_pod_network && !settings.network.enabled {
        return Err(Rejection::NetworkDisabled);
    }
    if needs_pod_network && !allowance.network {
        return Err(Rejection::NetworkNotAllowed);
    }
    let can_check = [
        &runner.spec.launcher,
        &runner.spec.check,
        &runner.spec.compile,
    ]
    .into_iter()
    .any(Option::is_some);
    if spec.mode == Mode::Check && !can_check {
        return Err(Rejection::CannotCheck(runner.name_any()));
    }
    if spec.session.is_some() {
        check_session(spec, runner, settings.sessions.enabled)?;
    }
    check_content(spec, limits.request_bytes)?;

    let timeout_seconds = timeout(spec, &allowance, limits)?;
    let (min, max) = (limits.min_memory_mb, allowance.largest_run_mb(limits));
    if let Some(given) = spec.memory_mb.filter(|given| !(min..=max).contains(given)) {
        return Err(Rejection::Memory { given, min, max });
    }

    let (entrypoint, additional_files) = file_names(spec, runner)?;
    let packages = packages::of_run(spec, runner, &allowance, settings)?;
    let default_start = if spec.background {
        BACKGROUND_START_SECONDS
    } else {
        CALL_SECONDS.saturating_sub(timeout_seconds)
    };
    let default_start = default_start.max(limits.start_timeout_seconds);
    Ok(Plan {
        timeout_seconds,
        start_timeout_seconds: spec.start_timeout_seconds.unwrap_or(default_start),
        memory_mb: spec
            .memory_mb
            .unwrap_or(runner.spec.resources.memory_mb.min(max)),
        max_memory_mb: max,
        entrypoint,
        additional_files,
        packages,
    })
}

fn timeout(spec: &ExecutionSpec, allowance: &Allowance, limits: &Limits) -> Result<u32, Rejection> {
    let (default, max) = if spec.background {
        let longest = allowance.longest_background_seconds(limits);
        (longest, longest)
    } else {
        (
            allowance.default_run_seconds(limits),
            allowance.longest_run_seconds(limits),
        )
    };
    match spec.timeout_seconds.unwrap_or(default) {
        _ if spec.background && allowance.background_runs == 0 => {
            Err(Rejection::BackgroundNotAllowed)
        }
        given if (1..=max).contains(&given) => Ok(given),
        given => Err(match allowance.background_seconds_beyond(max, limits) {
            Some(in_background) if given > max => Rejection::TimeoutNeedsBackground {
                given,
                max,
                in_background,
            },
            _ => Rejection::Timeout { given, max },
        }),
    }
}

fn check_session(spec: &ExecutionSpec, runner: &Runner, enabled: bool) -> Result<(), Rejection> {
    if !enabled {
        Err(Rejection::SessionsDisabled)
    } else if !runner.spec.sessions || runner.spec.launcher.is_none() {
        Err(Rejection::NoSessions(runner.name_any()))
    } else if spec.workspace.is_none() || spec.mode == Mode::Check {
        Err(Rejection::SessionWithoutWorkspace)
    } else {
        Ok(())
    }
}

fn check_content(spec: &ExecutionSpec, limit: usize) -> Result<(), Rejection> {
    if spec.code.trim().is_empty() {
        return Err(Rejection::EmptyCode);
    }
    let files = spec
        .additional_files
        .iter()
        .flat_map(|file| [&file.filename, &file.content]);
    let texts = std::iter::once(&spec.code)
        .chain(&spec.stdin)
        .chain(&spec.variables)
        .chain(files);
    let size = texts.map(|text| encoded_len(text)).sum();
    if size > limit {
        return Err(Rejection::TooLarge { size, limit });
    }
    if let Some(variables) = &spec.variables {
        serde_json::from_str::<BTreeMap<String, IgnoredAny>>(variables)
            .map_err(|error| Rejection::Variables(excerpt(&error.to_string())))?;
    }
    Ok(())
}

/// The bytes that `text` takes in etcd. The API server also escapes what is special in HTML.
fn encoded_len(text: &str) -> usize {
    let of = |character: char| match character {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        '\0'..='\x1f' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => 6,
        other => other.len_utf8(),
    };
    text.chars().map(of).sum()
}

fn file_names(
    spec: &ExecutionSpec,
    runner: &Runner,
) -> Result<(FileName, Vec<FileName>), Rejection> {
    let parse = |field, name: &str| {
        FileName::new(name).map_err(|cause| Rejection::FileName {
            field,
            name: excerpt(name),
            cause,
        })
    };
    let entrypoint = parse(
        "entrypoint_filename",
        spec.entrypoint_filename
            .as_ref()
            .unwrap_or(&runner.spec.entrypoint),
    )?;
    if entrypoint.as_str().contains('/') {
        return Err(Rejection::EntrypointInFolder(excerpt(entrypoint.as_str())));
    }
    if spec.additional_files.len() > MAX_ADDITIONAL_FILES {
        return Err(Rejection::TooManyFiles(spec.additional_files.len()));
    }
    let mut names = Vec::new();
    for file in &spec.additional_files {
        let name = parse("a filename in additional_files", &file.filename)?;
        if let Some(other) = names
            .iter()
            .chain([&entrypoint])
            .find(|other| name.clashes_with(other))
        {
            return Err(Rejection::FileClash(
                excerpt(other.as_str()),
                excerpt(name.as_str()),
            ));
        }
        names.push(name);
    }
    Ok((entrypoint, names))
}

/// Enough of a caller's text to recognise it in a message.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(120).collect()
}
