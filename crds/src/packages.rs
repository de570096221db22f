//! Which packages a run or a Runner asks for, and whether it can have them.

use kube::ResourceExt;

use crate::validate::excerpt;
use crate::{
    Allowance, ExecutionSpec, Mode, PackageIndex, Requirement, RequirementError, Runner,
    RunnerSpec, Settings, script_metadata,
};

const MAX_PACKAGES: usize = 64;

/// Why packages cannot be asked for. The text is for the caller.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PackageRejection {
    #[error(
        "packages cannot be installed from {0}: an administrator must set the chart value `packages.{0}.url`"
    )]
    NoMirror(PackageIndex),
    #[error(
        "this caller may not install packages: an administrator must set `packages` in its `allowances`"
    )]
    NotAllowed,
    #[error("{0} cannot install packages")]
    NoInstaller(String),
    #[error("this language cannot install packages from {0}")]
    OtherIndex(PackageIndex),
    #[error("{given:?} is not a package: {cause}")]
    Requirement {
        given: String,
        cause: RequirementError,
    },
    #[error("{0} packages are asked for, and the limit is {MAX_PACKAGES}")]
    TooMany(usize),
    #[error("the `# /// script` comment is not valid: {0}")]
    ScriptMetadata(String),
}

/// What to install before a run.
pub fn of_run<G: Default>(
    spec: &ExecutionSpec,
    runner: &Runner,
    allowance: &Allowance,
    settings: &Settings<G>,
) -> Result<Vec<Requirement>, PackageRejection> {
    if spec.mode == Mode::Check {
        return Ok(Vec::new());
    }
    let mut given = spec.packages.clone();
    // Where it cannot be acted on, the comment is only a comment: the image may have all that it lists.
    if runner.spec.entrypoint.ends_with(".py")
        && settings
            .indexes_for(allowance, &runner.spec)
            .contains(&PackageIndex::Pypi)
    {
        let declared = script_metadata::dependencies(&spec.code)
            .map_err(|cause| PackageRejection::ScriptMetadata(excerpt(&cause)))?;
        given.extend(declared.iter().map(|text| format!("pypi:{text}")));
    }
    match given.len() {
        0 => Ok(Vec::new()),
        _ if !allowance.packages => Err(PackageRejection::NotAllowed),
        _ if runner.spec.installer.is_none() => {
            Err(PackageRejection::NoInstaller(runner.name_any()))
        }
        1..=MAX_PACKAGES => parse_all(&given, &runner.spec, settings),
        count => Err(PackageRejection::TooMany(count)),
    }
}

/// What each of the Runner's Pods installs before it is ready.
pub fn runner_packages<G: Default>(
    runner: &RunnerSpec,
    settings: &Settings<G>,
) -> Result<Vec<Requirement>, PackageRejection> {
    parse_all(&runner.install, runner, settings)
}

fn parse_all<G: Default>(
    given: &[String],
    runner: &RunnerSpec,
    settings: &Settings<G>,
) -> Result<Vec<Requirement>, PackageRejection> {
    let indexes = runner.installer.as_ref().map_or(&[][..], |it| &it.indexes);
    let default = indexes.first().copied().unwrap_or(PackageIndex::Pypi);
    let parse = |text: &String| match Requirement::parse(text, default) {
        Err(cause) => Err(PackageRejection::Requirement {
            given: excerpt(text),
            cause,
        }),
        Ok(Requirement { index, .. }) if !indexes.contains(&index) => {
            Err(PackageRejection::OtherIndex(index))
        }
        Ok(Requirement { index, .. }) if !settings.packages.indexes.contains(&index) => {
            Err(PackageRejection::NoMirror(index))
        }
        Ok(requirement) => Ok(requirement),
    };
    given.iter().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Installer;
    use PackageIndex::{Npm, Pypi};

    const DECLARING: &str = "# /// script\n# dependencies = ['rich']\n# ///\nimport rich";

    /// What a Python run gets, where `mirrors` are on.
    fn ask(
        packages: &[&str],
        code: &str,
        mirrors: &[PackageIndex],
        is_allowed: bool,
    ) -> Result<Vec<String>, PackageRejection> {
        let spec = ExecutionSpec {
            packages: packages.iter().map(ToString::to_string).collect(),
            code: code.into(),
            ..ExecutionSpec::default()
        };
        let runner = RunnerSpec {
            entrypoint: "main.py".into(),
            installer: Some(Installer {
                indexes: vec![Pypi, Npm],
                ..Installer::default()
            }),
            ..RunnerSpec::default()
        };
        let allowance = Allowance {
            packages: is_allowed,
            ..Allowance::default()
        };
        let mut settings = <Settings>::default();
        settings.packages.indexes = mirrors.into();
        let found = of_run(&spec, &Runner::new("python", runner), &allowance, &settings)?;
        Ok(found
            .iter()
            .map(|it| format!("{}:{}", it.index, it.text))
            .collect())
    }

    #[test]
    fn the_argument_and_the_comment_add_up() {
        let found = ask(&["polars>=1", "npm:lodash"], DECLARING, &[Pypi, Npm], true);
        assert_eq!(
            found.unwrap(),
            ["pypi:polars>=1", "npm:lodash", "pypi:rich"]
        );
    }

    #[test]
    fn the_comment_is_ignored_where_nothing_can_be_installed() {
        assert_eq!(ask(&[], DECLARING, &[], true), Ok(Vec::new()));
        assert_eq!(ask(&[], DECLARING, &[Pypi], false), Ok(Vec::new()));
    }

    #[test]
    fn the_argument_is_refused_with_the_cause() {
        assert_eq!(
            ask(&["a"], "", &[], true),
            Err(PackageRejection::NoMirror(Pypi))
        );
        assert_eq!(
            ask(&["npm:a"], "", &[Pypi], true),
            Err(PackageRejection::NoMirror(Npm))
        );
        assert_eq!(
            ask(&["a"], "", &[Pypi], false),
            Err(PackageRejection::NotAllowed)
        );
        assert_eq!(
            ask(&["a"; 65], "", &[Pypi], true),
            Err(PackageRejection::TooMany(65))
        );
    }
}
