//! `cargo xtask test`: every check and test, cheapest first.

use std::env;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::{
    cargo, generate,
    images::{self, Image},
    lint::{self, Check},
    local, matrix, paths,
    progress::{Stages, both},
    shell::Run,
    tools, up,
};

/// Their tests restart, break or reconfigure the installation, so they run last, in this order, and one at a time.
const DISRUPTIVE_SUITES: [&str; 4] = ["faults", SETTINGS_SUITE, PROXY_SUITE, MATRIX_SUITE];
/// It leaves the release pointed at servers that have ended.
const PROXY_SUITE: &str = "proxy";
/// It leaves the release with the values of its last test.
const SETTINGS_SUITE: &str = "settings";
/// It needs the images, and no cluster.
const LAUNCHERS_SUITE: &str = "launchers";
/// It has Python packages of its own.
const INTEGRATIONS_SUITE: &str = "integrations";
/// Slow variations of the platform, which run only when asked for by name.
const MATRIX_SUITE: &str = "matrix";

pub fn everything() -> Result<()> {
    let mut stages = Stages::new();
    // First and by itself, as this is where a password may be asked for.
    if !stages.run("tools", || {
        tools::install(&["client", "images", "node", "lint", "test"])
    }) {
        return stages.finish();
    }
    let compile = || {
        for check in lint::RUST {
            check.run_as_stage(&mut stages);
        }
        Ok(stages.run("compile", || {
            cargo::workspace("build").args(["--bins", "--tests"]).run()
        }))
    };
    let (compiled, _) = both(compile, || {
        lint::install()?;
        tools::install_packages(tools::SERVERS)?;
        images::prepare(&Image::default_with(&[])?)
    })?;
    if !stages.passed() {
        check_without_cluster(&mut stages, compiled);
        return stages.finish();
    }
    // These checks keep one core busy, and a cluster that starts mostly waits.
    let (was_running, mut beside) = (local::is_running(), Stages::new());
    let check = || {
        check_without_cluster(&mut stages, compiled);
        Ok(())
    };
    both(check, || {
        let options = up::Options::for_tests(Vec::new());
        Ok(beside.run("up, beside the checks", || up::run(&options)))
    })?;
    stages.append(beside);
    if stages.passed() {
        for suite in suites()?.iter().filter(|suite| *suite != MATRIX_SUITE) {
            stages.run(&format!("e2e {suite}"), || run_suite(suite, &[], &[]));
        }
    }
    leave_cluster(&mut stages, was_running);
    stages.finish()
}

fn check_without_cluster(stages: &mut Stages, compiled: bool) {
    for check in Check::value_variants()
        .iter()
        .filter(|check| !lint::RUST.contains(check))
    {
        check.run_as_stage(stages);
    }
    if compiled {
        stages.run("generated files", || generate::run(true));
        stages.run("unit tests", unit_tests);
    }
}

fn unit_tests() -> Result<()> {
    cargo::workspace("test")
        .arg("--no-fail-fast")
        .args(cargo::unit_test_targets()?)
        .run()?;
    cargo::workspace("test").arg("--doc").run()
}

fn leave_cluster(stages: &mut Stages, was_running: bool) {
    if !stages.passed() && env::var_os("CI").is_none() {
        eprintln!("\nThe cluster is left as the failure found it. End it with cargo xtask down.");
    } else if was_running {
        stages.run("restore", local::restore_values);
    } else {
        stages.run("down", local::stop);
    }
}

pub fn one_suite(suite: &str, arguments: &[String]) -> Result<()> {
    let known = suites()?;
    ensure!(
        known.iter().any(|name| name == suite),
        "no suite is named '{suite}'; there are: {}",
        known.join(", ")
    );
    if suite == LAUNCHERS_SUITE {
        let _lock = images::lock()?;
        images::build(&Image::default_with(&[])?, &[])?;
        return run_suite(suite, arguments, &[]);
    }
    tools::install(&["test"])?;
    tools::install_packages(tools::CLIENTS)?;
    if suite == MATRIX_SUITE {
        let variables = matrix::prepare(arguments)?;
        return run_suite(suite, arguments, &variables).and(local::restore_values());
    }
    if suite == PROXY_SUITE {
        tools::install_packages(tools::SERVERS)?;
    }
    if suite == INTEGRATIONS_SUITE {
        tools::install_python_packages(tools::INTEGRATIONS)?;
    }
    local::restore_changed_values()?;
    match suite {
        PROXY_SUITE | SETTINGS_SUITE => {
            run_suite(suite, arguments, &[]).and(local::restore_values())
        }
        _ => run_suite(suite, arguments, &[]),
    }
}

fn run_suite(suite: &str, arguments: &[String], variables: &[(&str, String)]) -> Result<()> {
    // A variable and not a flag, so that the caller's own --test-threads wins.
    let threads = if DISRUPTIVE_SUITES.contains(&suite) {
        "1"
    } else {
        "3"
    };
    let mut cargo = cargo::workspace("test");
    let environment = match suite {
        LAUNCHERS_SUITE => vec![images::language_images(&Image::default_with(&[])?)?],
        _ => local::environment()?,
    };
    cargo
        .envs(environment)
        .envs(variables.iter().cloned())
        .env("RUST_TEST_THREADS", threads);
    cargo.args(["--test", suite, "--"]).args(arguments).run()
}

fn suites() -> Result<Vec<String>> {
    let mut suites = paths::folders_with("e2e/tests", "main.rs")?;
    suites.sort_by_key(|suite| DISRUPTIVE_SUITES.iter().position(|last| last == suite));
    Ok(suites)
}
