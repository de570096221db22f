//! Where things are. Relative paths elsewhere in this crate start at the checkout.

use std::{
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{command, shell::Run};

pub const CHART: &str = "charts/sandglass";

pub fn checkout() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// Tools, caches and the cluster's state, shared by all clones. `e2e/cluster/lib.sh` has the same rule.
pub fn home() -> PathBuf {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let cache = || {
        variable("XDG_CACHE_HOME")
            .unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"))
    };
    variable("SANDGLASS_HOME").unwrap_or_else(|| cache().join("sandglass"))
}

/// Beside this program's own `debug` folder, wherever cargo was told to put that.
pub fn binaries() -> PathBuf {
    let this = env::current_exe().unwrap_or_default();
    this.parent().unwrap_or(&this).with_file_name("release")
}

pub fn binary(name: &str) -> PathBuf {
    binaries().join(name)
}

pub fn script(name: &str) -> PathBuf {
    checkout().join("e2e/cluster").join(name)
}

/// `PATH` with the installed tools first.
pub fn search_path() -> OsString {
    let mut path = home().join("bin").into_os_string();
    path.push(":");
    path.push(env::var_os("PATH").unwrap_or_default());
    path
}

/// What a folder holds, in order.
pub fn entries(folder: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
    let folder = folder.as_ref();
    let listing =
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut paths = listing
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// The names of the subfolders that have a certain file, in order.
pub fn folders_with(parent: &str, file: &str) -> Result<Vec<String>> {
    let folders = entries(parent)?
        .into_iter()
        .filter(|folder| folder.join(file).exists());
    Ok(folders
        .filter_map(|folder| Some(folder.file_name()?.to_str()?.to_owned()))
        .collect())
}

/// The files under a folder that git tracks or would track, in order.
pub fn sources(folder: &str) -> Result<Vec<PathBuf>> {
    let list = command!(
        "git",
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
        folder
    )
    .text()?;
    let mut files: Vec<_> = list
        .split('\0')
        .map(PathBuf::from)
        .filter(|file| file.is_file())
        .collect();
    files.sort();
    Ok(files)
}
