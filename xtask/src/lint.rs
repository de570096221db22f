//! `cargo xtask lint`: format, lint and types, for every language in the checkout.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    cargo, command, paths,
    progress::Stages,
    shell::Run,
    tools::{self, CLIENTS, INTEGRATIONS, LINTERS, SERVERS},
};

/// It runs on the image's Python, against other libraries than the rest.
const PYTHON_IMAGE: &str = "images/python";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Check {
    Rustfmt,
    Clippy,
    Ruff,
    Mypy,
    Eslint,
    Tsc,
    Shellcheck,
    Helm,
    Actionlint,
}

/// The checks that need nothing but the Rust toolchain.
const RUST: [Check; 2] = [Check::Rustfmt, Check::Clippy];

pub fn run(checks: &[Check]) -> Result<()> {
    let checks = if checks.is_empty() {
        Check::value_variants()
    } else {
        checks
    };
    if checks.iter().any(|check| !RUST.contains(check)) {
        install()?;
    }
    let mut stages = Stages::new();
    for check in checks {
        check.run_as_stage(&mut stages);
    }
    stages.finish()
}

pub fn install() -> Result<()> {
    tools::install(&["client", "lint"])?;
    tools::install_packages(LINTERS)?;
    tools::install_packages(CLIENTS)?;
    tools::install_python_packages(INTEGRATIONS)?;
    tools::install_python_packages(SERVERS)
}

impl Check {
    pub fn run_as_stage(self, stages: &mut Stages) {
        stages.run(&format!("{self:?}").to_lowercase(), || {
            // All of them run, so that one pass shows every finding.
            let results: Vec<_> = self.commands()?.iter_mut().map(Run::run).collect();
            results.into_iter().collect()
        });
    }

    fn commands(self) -> Result<Vec<Command>> {
        let from_pip = |name| format!("{LINTERS}/.venv/bin/{name}");
        let from_npm = |name| format!("{LINTERS}/node_modules/.bin/{name}");
        Ok(match self {
            Self::Rustfmt => vec![command!("cargo", "fmt", "--all", "--check")],
            Self::Clippy => vec![with(
                cargo::workspace_when_idle("clippy"),
                ["--all-targets", "--", "-Dwarnings"],
            )],
            Self::Ruff => {
                vec![
                    command!(from_pip("ruff"), "check"),
                    command!(from_pip("ruff"), "format", "--check"),
                ]
            }
            Self::Mypy => {
                let files =
                    files(|file| file.extension().is_some_and(|extension| extension == "py"))?;
                let (image, rest): (Vec<_>, _) = files
                    .into_iter()
                    .partition(|file| file.starts_with(PYTHON_IMAGE));
                let (servers, rest): (Vec<_>, _) =
                    rest.into_iter().partition(|file| file.starts_with(SERVERS));
                let (integrations, rest): (Vec<_>, _) = rest
                    .into_iter()
                    .partition(|file| file.starts_with(INTEGRATIONS));
                let mypy = |flag: &str| {
                    command!(
                        from_pip("mypy"),
                        "--config-file",
                        format!("{LINTERS}/mypy.ini"),
                        flag
                    )
                };
                let with_packages_of =
                    |folder| mypy(&format!("--python-executable={folder}/.venv/bin/python"));
                vec![
                    with(mypy("--python-version=3.13"), image),
                    with(with_packages_of(SERVERS), servers),
                    with(with_packages_of(INTEGRATIONS), integrations),
                    with(with_packages_of(CLIENTS), rest),
                ]
            }
            Self::Eslint => {
                vec![command!(
                    from_npm("eslint"),
                    "--max-warnings=0",
                    "--config",
                    format!("{LINTERS}/eslint.config.mjs")
                )]
            }
            Self::Tsc => {
                let is_project =
                    |name: &str| name.starts_with("tsconfig.") && name != "tsconfig.base.json";
                let projects = files(|file| {
                    file.file_name()
                        .is_some_and(|name| is_project(&name.to_string_lossy()))
                })?;
                projects
                    .iter()
                    .map(|file| command!(from_npm("tsc"), "--noEmit", "--project", file))
                    .collect()
            }
            Self::Shellcheck => vec![with(command!("shellcheck"), files(is_shell_script)?)],
            Self::Helm => vec![command!(
                "helm",
                "lint",
                "--strict",
                "--quiet",
                paths::CHART
            )],
            Self::Actionlint => vec![command!("actionlint")],
        })
    }
}

fn with(
    mut command: Command,
    arguments: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>,
) -> Command {
    command.args(arguments);
    command
}

fn files(wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    Ok(paths::sources(".")?
        .into_iter()
        .filter(|file| wanted(file))
        .collect())
}

fn is_shell_script(file: &Path) -> bool {
    let names_a_shell = |text: String| {
        text.lines()
            .next()
            .is_some_and(|line| line.starts_with("#!") && line.ends_with("sh"))
    };
    match file.extension() {
        Some(extension) => extension == "sh",
        None => fs::read_to_string(file).is_ok_and(names_a_shell),
    }
}
