//! The local cluster, which the scripts in `e2e/cluster` run.

use std::{env, fs, path::PathBuf, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{
    command, indexes, paths,
    progress::step,
    release::Cluster,
    shell::{Run, quote},
    tools,
};

pub fn script(verb: &str) -> Command {
    command!(paths::script("cluster"), verb)
}

pub fn is_running() -> bool {
    script("running").succeeds()
}

pub fn start() -> Result<()> {
    if is_running() {
        return Ok(());
    }
    let ports = [
        port("SANDGLASS_API_PORT", 16443)?,
        port("SANDGLASS_PORT", 18080)?,
    ];
    step("Starting the local cluster", || {
        tools::install(&["client", "images", "node"])?;
        script("up")
            .arg(env::current_exe()?)
            .args(ports.map(|port| port.to_string()))
            .run()
    })
}

pub fn stop() -> Result<()> {
    step("Ending the local cluster", || script("down").run())
}

fn port(variable: &str, default: u16) -> Result<u16> {
    let Ok(value) = env::var(variable) else {
        return Ok(default);
    };
    let port = value.parse().ok().filter(|port| *port > 0);
    port.with_context(|| format!("{variable} is '{value}', which is not a port from 1 to 65535"))
}

fn ensure_running() -> Result<()> {
    ensure!(
        is_running(),
        "the local cluster is not running: run cargo xtask up"
    );
    Ok(())
}

/// Notes the values that tests start from: the release's, with packages off, so that no test reaches an index.
pub fn save_values() -> Result<()> {
    let mut values = Cluster::Local.values()?;
    indexes::remove_from(&mut values);
    Ok(fs::write(values_file(), values.to_string())?)
}

/// Restores the noted values if the release has others, as it does after an `up` that turned packages on.
pub fn restore_changed_values() -> Result<()> {
    ensure_running()?;
    let text = fs::read(values_file()).context("Sandglass is not installed: run cargo xtask up")?;
    if Cluster::Local.values()? == serde_json::from_slice::<Value>(&text)? {
        return Ok(());
    }
    restore_values()
}

pub fn restore_values() -> Result<()> {
    Cluster::Local.install(&[format!("--values={}", values_file().display())])
}

/// Not in the cluster's folder, which is root's.
fn values_file() -> PathBuf {
    paths::home().join("values.json")
}

/// The gateway's address, on the port that the cluster was started with.
pub fn base_url() -> Result<String> {
    Ok(format!(
        "http://127.0.0.1:{}",
        fs::read_to_string(paths::home().join("cluster/port"))?.trim()
    ))
}

/// What a shell or a test needs to use the installation.
pub fn environment() -> Result<Vec<(&'static str, String)>> {
    ensure_running()?;
    let home = paths::home();
    Ok(vec![
        ("KUBECONFIG", home.join("kubeconfig").display().to_string()),
        (
            "PATH",
            format!(
                "{}:{}",
                paths::binaries().display(),
                paths::search_path().display()
            ),
        ),
        ("SANDGLASS_URL", format!("{}/mcp", base_url()?)),
        (
            "SANDGLASS_TOKEN",
            Cluster::Local
                .token()
                .context("Sandglass is not installed: run cargo xtask up")?,
        ),
        ("SANDGLASS_VALUES", values_file().display().to_string()),
        (
            "SANDGLASS_CLUSTER",
            paths::script("cluster").display().to_string(),
        ),
    ])
}

pub fn print_environment() -> Result<()> {
    for (name, value) in environment()? {
        println!("export {name}={}", quote(&value));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clusters_processes_are_listed_while_a_pods_cgroup_vanishes() {
        // A dangling link is found and then cannot be read, like the file of a cgroup that has just gone.
        let script = r#"
            set -euo pipefail
            SANDGLASS_HOME=$(mktemp -d)
            trap 'rm -r "$SANDGLASS_HOME"' EXIT
            . "$1"
            cd "$SANDGLASS_HOME"
            mkdir -p cluster node/pod
            echo node >"$cgroup_list"
            echo 7 >node/cgroup.procs
            ln -s gone node/pod/cgroup.procs
            cgroups_members
        "#;
        let mut bash = command!("bash", "-c", script, "-", paths::script("cgroups.sh"));
        assert_eq!(bash.text().unwrap(), "7");
    }
}
