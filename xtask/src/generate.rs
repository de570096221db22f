//! `cargo xtask generate`: the files that are written from other files.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

use crate::{cargo, command, paths, shell::Run};

/// A file, and the binary and argument that print it.
const PRINTED: [(&str, &str, &str); 3] = [
    ("charts/sandglass/crds/sandglass.yaml", "crdgen", "crds"),
    ("docs/reference/resources.md", "crdgen", "reference"),
    ("docs/reference/tools.md", "sandglass-gateway", "reference"),
];
/// Helm reads no file outside its chart, so each language's manifest is copied in.
const RUNNERS: &str = "charts/sandglass/runners";

pub fn run(check: bool) -> Result<()> {
    let mut stale = Vec::new();
    for (file, wanted) in wanted()? {
        if fs::read_to_string(&file).ok() == wanted {
            continue;
        }
        if !check {
            write(&file, wanted)?;
            eprintln!("    updated {}", file.display());
        }
        stale.push(file.display().to_string());
    }
    ensure!(
        !check || stale.is_empty(),
        "out of date, so run cargo xtask generate: {}",
        stale.join(", ")
    );
    Ok(())
}

/// What each file should hold, or None if it should be gone.
fn wanted() -> Result<BTreeMap<PathBuf, Option<String>>> {
    cargo::build(&["crdgen", "sandglass-gateway"])?;
    let copies = paths::entries(RUNNERS).unwrap_or_default();
    let mut files: BTreeMap<_, _> = copies.into_iter().map(|file| (file, None)).collect();
    for language in paths::folders_with("images", "runner.yaml")? {
        let manifest = fs::read_to_string(format!("images/{language}/runner.yaml"))?;
        files.insert(format!("{RUNNERS}/{language}.yaml").into(), Some(manifest));
    }
    for (file, binary, argument) in PRINTED {
        files.insert(
            file.into(),
            Some(command!(paths::binary(binary), argument).text()? + "\n"),
        );
    }
    Ok(files)
}

fn write(file: &Path, content: Option<String>) -> Result<()> {
    let Some(content) = content else {
        return Ok(fs::remove_file(file)?);
    };
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    Ok(fs::write(file, content)?)
}
