//! Calls to cargo, all in one form so that each dependency is compiled once.

use std::{env, process::Command};

use anyhow::Result;
use serde::Deserialize;

use crate::{command, progress::step, shell::Run};

const E2E_PACKAGE: &str = "sandglass-e2e";

/// A cargo command over the whole workspace, whose members' features are then unified the same way.
pub fn workspace(verb: &str) -> Command {
    let mut cargo = command!("cargo", verb, "--workspace", "--release");
    // `cargo run` described this package to us. Build scripts that watch these variables would rerun.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| {
            name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")
        }) {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub fn build(binaries: &[&str]) -> Result<()> {
    if binaries.is_empty() {
        return Ok(());
    }
    // There are no examples. Asking for them brings in the features of dev-dependencies, as tests do.
    let mut cargo = workspace("build");
    cargo
        .arg("--examples")
        .args(binaries.iter().flat_map(|name| ["--bin", name]));
    step(&format!("Compiling {}", binaries.join(", ")), || {
        cargo.run()
    })
}

/// The flags that select every test that needs no cluster.
pub fn unit_test_targets() -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        targets: Vec<Target>,
    }
    #[derive(Deserialize)]
    struct Target {
        name: String,
        kind: Vec<String>,
    }

    let json = command!("cargo", "metadata", "--no-deps", "--format-version=1").text()?;
    let packages = serde_json::from_str::<Metadata>(&json)?
        .packages
        .into_iter();
    let targets = packages
        .filter(|package| package.name != E2E_PACKAGE)
        .flat_map(|package| package.targets);
    let tests = targets
        .filter(|target| target.kind == ["test"])
        .map(|target| format!("--test={}", target.name));
    Ok(["--lib".into(), "--bins".into()]
        .into_iter()
        .chain(tests)
        .collect())
}
