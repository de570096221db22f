//! `cargo xtask test`: every check and test.

use std::{collections::BTreeMap, env, path::PathBuf};

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::{
    cargo, command, generate,
    images::{self, Image},
    lint::{self, Check},
    local, matrix, paths,
    progress::Stages,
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

/// Each compiled suite's program, by the suite's name.
type Programs = BTreeMap<String, PathBuf>;

/// Work that computes runs beside work that waits, which keeps a first run on two cores under an hour.
pub fn everything() -> Result<()> {
    let mut stages = Stages::new();
    // First and by itself, as this is where a password may be asked for.
    if !stages.run("tools", || {
        tools::install(&["client", "images", "node", "lint", "test"])
    }) {
        return stages.finish();
    }
    let mut suites = suites()?;
    suites.retain(|suite| suite != MATRIX_SUITE);

    let mut programs = Programs::new();
    stages.side_by_side(
        |stages| {
            stages.run("compile", || {
                programs = cargo::build_suites(&suites)?;
                Ok(())
            });
        },
        |beside| {
            beside.run("packages and images", prepare_packages_and_images);
        },
    );
    if !stages.passed() {
        return stages.finish();
    }

    let was_running = local::is_running();
    stages.side_by_side(quick_checks, |beside| {
        beside.run("up", || up::run(&up::Options::for_tests(Vec::new())));
    });
    if stages.passed() {
        let run_suites = |stages: &mut Stages, suites: &[&String]| {
            for suite in suites {
                let run = || run_suite(&programs, suite, &[], &[]);
                stages.run(&format!("e2e {suite}"), run);
            }
        };
        // Tests that run three at once fill the cores, and miss their deadlines beside a compiler.
        // Those that run one at a time mostly wait.
        let (serial, parallel): (Vec<_>, Vec<_>) =
            suites.iter().partition(|suite| is_disruptive(suite));
        run_suites(&mut stages, &parallel);
        stages.side_by_side(|stages| run_suites(stages, &serial), slow_compilations);
        stages.run("unit tests", unit_tests);
    }
    leave_cluster(&mut stages, was_running);
    stages.finish()
}

fn prepare_packages_and_images() -> Result<()> {
    lint::install()?;
    tools::install_packages(tools::SERVERS)?;
    images::prepare(&Image::default_with(&[])?).map(drop)
}

fn quick_checks(stages: &mut Stages) {
    let checks = Check::value_variants().iter();
    for check in checks.filter(|check| **check != Check::Clippy) {
        check.run_as_stage(stages);
    }
    stages.run("generated files", || generate::run(true));
}

fn slow_compilations(stages: &mut Stages) {
    Check::Clippy.run_as_stage(stages);
    stages.run("compile the unit tests", || {
        cargo::unit_tests()?.arg("--no-run").run()
    });
}

fn unit_tests() -> Result<()> {
    cargo::unit_tests()?.arg("--no-fail-fast").run()?;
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
    let programs = cargo::build_suites(&[suite])?;
    let run = |variables: &[_]| run_suite(&programs, suite, arguments, variables);
    if suite == LAUNCHERS_SUITE {
        let _lock = images::lock()?;
        images::build(&Image::default_with(&[])?, &[])?;
        return run(&[]);
    }
    tools::install(&["test"])?;
    tools::install_packages(tools::CLIENTS)?;
    if suite == MATRIX_SUITE {
        let variables = matrix::prepare(arguments)?;
        return run(&variables).and(local::restore_values());
    }
    if suite == PROXY_SUITE {
        tools::install_packages(tools::SERVERS)?;
    }
    if suite == INTEGRATIONS_SUITE {
        tools::install_python_packages(tools::INTEGRATIONS)?;
    }
    local::restore_changed_values()?;
    match suite {
        PROXY_SUITE | SETTINGS_SUITE => run(&[]).and(local::restore_values()),
        _ => run(&[]),
    }
}

fn run_suite(
    programs: &Programs,
    suite: &str,
    arguments: &[String],
    variables: &[(&str, String)],
) -> Result<()> {
    // A variable and not a flag, so that the caller's own --test-threads wins.
    let threads = if is_disruptive(suite) { "1" } else { "3" };
    let environment = match suite {
        LAUNCHERS_SUITE => vec![images::language_images(&Image::default_with(&[])?)?],
        _ => local::environment()?,
    };
    command!(programs[suite])
        .current_dir("e2e")
        .envs(environment)
        .envs(variables.iter().cloned())
        .env("RUST_TEST_THREADS", threads)
        .args(arguments)
        .run()
}

fn is_disruptive(suite: &str) -> bool {
    DISRUPTIVE_SUITES.contains(&suite)
}

fn suites() -> Result<Vec<String>> {
    let mut suites = paths::folders_with("e2e/tests", "main.rs")?;
    suites.sort_by_key(|suite| DISRUPTIVE_SUITES.iter().position(|last| last == suite));
    Ok(suites)
}
