//! The folders of installed packages, and what an installer leaves there. See `docs/launchers.md`.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use sandglass_protocol::tunnel::Index;
use sandglass_protocol::{
    Access, Installed, JOB_DIR, KeepLimits, MAX_INSTALLED, PACKAGES_DIR, PackagesConfig,
};

use crate::collect::{self, Changes};
use crate::namespaces;
use crate::root::Root;
use crate::workspace::Workspace;

/// Holds what the Runner installs for everyone.
pub const RUNNER_PACKAGES_DIR: &str = "/sandglass/runner-packages";
/// In [`PACKAGES_DIR`] for as long as that may be half changed.
const INCOMPLETE_FILE: &str = ".incomplete";
/// In [`JOB_DIR`]. Installers add a name and a version to it for each package.
const INSTALLED_FILE: &str = "installed";
const MAX_INSTALLED_BYTES: u64 = 64 * 1024;

/// Makes both folders, and gives the variables with which programs find them.
/// `env` is the Runner's own.
pub fn make_folders(
    config: &PackagesConfig,
    env: &BTreeMap<String, String>,
) -> io::Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    for (name, value) in &config.env {
        let otherwise = env.get(name).cloned().or_else(|| std::env::var(name).ok());
        variables.insert(name.clone(), extend(value, name, otherwise.as_deref()));
    }
    for (name, folder) in [
        ("SANDGLASS_PACKAGES", PACKAGES_DIR),
        ("SANDGLASS_RUNNER_PACKAGES", RUNNER_PACKAGES_DIR),
    ] {
        std::fs::create_dir(folder)?;
        namespaces::mount_tmpfs(folder, config.bytes)?;
        variables.insert(name.into(), folder.into());
    }
    Ok(variables)
}

/// `value` with `$NAME` replaced by what the variable would be `otherwise`. An empty entry in a `PATH` would mean
/// the working directory, so a separator goes with a missing value.
fn extend(value: &str, name: &str, otherwise: Option<&str>) -> String {
    let extended = value.replace(&format!("${name}"), otherwise.unwrap_or_default());
    extended.trim_matches([':', ' ']).into()
}

/// The variables that point pip, uv, npm and Bun at the mirrors that `access` opens.
pub fn mirror_variables(access: &Access) -> impl Iterator<Item = (String, String)> {
    access.indexes.iter().flat_map(|index| {
        let paths: &[_] = match index {
            Index::Pypi => &[
                ("SANDGLASS_PYPI", ""),
                ("PIP_INDEX_URL", "/simple/"),
                ("UV_DEFAULT_INDEX", "/simple/"),
            ],
            Index::Npm => &[("SANDGLASS_NPM", "/"), ("NPM_CONFIG_REGISTRY", "/")],
        };
        paths
            .iter()
            .map(|(name, path)| ((*name).to_owned(), index.url() + path))
    })
}

/// What a run did to the conversation's packages, or why that is not kept.
pub fn changes(packages: &mut Workspace, limits: KeepLimits) -> Result<Changes, String> {
    // Also when they are not kept, so that a session's next transfer removes what this run added.
    let changes = collect::changes(packages, limits, true);
    let cause = match changes {
        Some(_) if packages.known.contains_key(INCOMPLETE_FILE) => {
            "an install did not finish".into()
        }
        Some(changes) => return Ok(changes),
        None => {
            packages.clear();
            format!(
                "they may have at most {} files and {} MiB",
                limits.files,
                limits.bytes >> 20
            )
        }
    };
    Err(format!(
        "This run's changes to the conversation's packages were not kept: {cause}"
    ))
}

/// What has been installed since the last call.
pub fn take_installed() -> Vec<Installed> {
    let take = || {
        let (folder, mut listed) = (Root::open(Path::new(JOB_DIR))?, Vec::new());
        let (file, _) = folder.read(INSTALLED_FILE)?;
        file.take(MAX_INSTALLED_BYTES).read_to_end(&mut listed)?;
        folder.remove_file(INSTALLED_FILE).map(|()| listed)
    };
    parse_installed(&String::from_utf8_lossy(&take().unwrap_or_default()))
}

/// A package that was installed twice has its last version.
fn parse_installed(listed: &str) -> Vec<Installed> {
    let versions: BTreeMap<_, _> = listed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .collect();
    let installed = |(name, version): (&str, &str)| Installed {
        name: name.into(),
        version: version.into(),
    };
    versions
        .into_iter()
        .take(MAX_INSTALLED)
        .map(installed)
        .collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const LIMITS: KeepLimits = KeepLimits {
        files: 10,
        bytes: 1 << 20,
        saved_output_bytes: 0,
    };

    #[test]
    fn a_package_is_listed_once_with_its_last_version() {
        let found = parse_installed("six 1.15.0\n@types/node 24.1.0\n\nsix 1.17.0\n");
        let found: Vec<_> = found.iter().map(|it| (&*it.name, &*it.version)).collect();
        assert_eq!(found, [("@types/node", "24.1.0"), ("six", "1.17.0")]);
    }

    #[test]
    fn an_installers_variable_keeps_the_administrators_value() {
        assert_eq!(
            extend("/ours:$PATH", "PATH", Some("/theirs:/bin")),
            "/ours:/theirs:/bin"
        );
        assert_eq!(extend("/ours:$PATH", "PATH", None), "/ours");
    }

    #[test]
    fn too_many_files_are_not_kept_and_do_not_count_against_the_next_run() {
        let folder = tempfile::tempdir().unwrap();
        let mut packages = Workspace::of_packages(folder.path()).unwrap();
        fs::create_dir(folder.path().join("large")).unwrap();
        for number in 0..=LIMITS.files {
            fs::write(folder.path().join(format!("large/{number}")), "").unwrap();
        }
        assert!(
            changes(&mut packages, LIMITS)
                .unwrap_err()
                .contains("at most 10 files")
        );
        fs::write(folder.path().join("small.py"), "").unwrap();
        assert_eq!(
            changes(&mut packages, LIMITS).unwrap().written,
            ["small.py"]
        );
    }

    #[test]
    fn half_an_install_is_not_kept_and_goes_with_the_next_transfer() {
        let folder = tempfile::tempdir().unwrap();
        let mut packages = Workspace::of_packages(folder.path()).unwrap();
        for name in [INCOMPLETE_FILE, "half.py"] {
            fs::write(folder.path().join(name), "").unwrap();
        }
        assert!(
            changes(&mut packages, LIMITS)
                .unwrap_err()
                .contains("did not finish")
        );
        packages.end_staging(true);
        fs::write(folder.path().join("whole.py"), "").unwrap();
        assert_eq!(
            changes(&mut packages, LIMITS).unwrap().written,
            ["whole.py"]
        );
        assert!(!folder.path().join("half.py").exists());
    }
}
