//! Calls to cargo, all in one form so that each dependency is compiled once.

use std::{
    collections::BTreeMap,
    env,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::Result;
use serde::Deserialize;

use crate::{command, progress::step, shell::Run};

const E2E_PACKAGE: &str = "sandglass-e2e";
/// Their unit tests are the whole program over again, which takes minutes to optimize and a second to run.
/// Nothing depends on them, so no other crate is compiled again.
const UNOPTIMIZED_IN_UNIT_TESTS: [&str; 3] = [
    "kubectl-sandglass",
    "sandglass-gateway",
    "sandglass-operator",
];

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

impl Target {
    fn is_test(&self) -> bool {
        self.kind == ["test"]
    }
}

/// A cargo command over the whole workspace, whose members' features are then unified the same way.
pub fn workspace(verb: &str) -> Command {
    over_workspace(command!("cargo"), verb)
}

/// Like [`workspace`], but it yields to a running test. The cluster is in other cgroups, where niceness does not count.
pub fn workspace_when_idle(verb: &str) -> Command {
    over_workspace(command!("nice", "-n19", "cargo"), verb)
}

fn over_workspace(mut cargo: Command, verb: &str) -> Command {
    cargo.args([verb, "--workspace", "--release"]);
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

/// Compiles the binaries and these end-to-end suites, and gives each suite's program by its name.
/// Run directly, a suite does not wait for cargo's lock while something else compiles.
pub fn build_suites(suites: &[impl AsRef<str>]) -> Result<BTreeMap<String, PathBuf>> {
    #[derive(Deserialize)]
    struct Message {
        target: Option<Target>,
        executable: Option<PathBuf>,
    }

    let mut cargo = workspace("build");
    cargo
        .args(["--bins", "--message-format=json-render-diagnostics"])
        .args(suites.iter().flat_map(|suite| ["--test", suite.as_ref()]))
        .stderr(Stdio::inherit());
    let mut programs = BTreeMap::new();
    for line in cargo.text()?.lines() {
        let message: Message = serde_json::from_str(line)?;
        if let Some((target, program)) = message.target.zip(message.executable)
            && target.is_test()
        {
            programs.insert(target.name, program);
        }
    }
    Ok(programs)
}

/// Runs every test that needs no cluster, but for those in documentation.
pub fn unit_tests() -> Result<Command> {
    let mut cargo = workspace_when_idle("test");
    cargo.args(unit_test_targets()?).args(
        UNOPTIMIZED_IN_UNIT_TESTS
            .map(|name| format!("--config=profile.release.package.{name}.opt-level=0")),
    );
    Ok(cargo)
}

fn unit_test_targets() -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        targets: Vec<Target>,
    }

    let json = command!("cargo", "metadata", "--no-deps", "--format-version=1").text()?;
    let packages = serde_json::from_str::<Metadata>(&json)?
        .packages
        .into_iter();
    let targets = packages
        .filter(|package| package.name != E2E_PACKAGE)
        .flat_map(|package| package.targets);
    let tests = targets
        .filter(Target::is_test)
        .map(|target| format!("--test={}", target.name));
    Ok(["--lib".into(), "--bins".into()]
        .into_iter()
        .chain(tests)
        .collect())
}
