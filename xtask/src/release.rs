//! The Helm release, in the local cluster or in another.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::{command, paths, progress::step, shell::Run};

/// The name of both the release and its namespace.
pub const NAME: &str = "sandglass";

pub enum Cluster {
    Local,
    /// A context of the user's own kubeconfig.
    Context(String),
}

impl Cluster {
    pub fn kubectl(&self) -> Command {
        self.tool("kubectl", "--context")
    }

    fn tool(&self, program: &str, context_flag: &str) -> Command {
        let mut tool = command!(program, "--namespace", NAME);
        match self {
            Self::Local => tool
                .arg("--kubeconfig")
                .arg(paths::home().join("kubeconfig")),
            Self::Context(name) => tool.args([context_flag, name]),
        };
        tool
    }

    pub fn check_reachable(&self) -> Result<()> {
        let answer = self
            .kubectl()
            .args(["version", "--request-timeout=10s"])
            .text();
        answer.map(drop).context("cannot reach the cluster")
    }

    /// Installs or upgrades. `settings` are Helm's own `--values` and `--set` flags.
    pub fn install(&self, settings: &[String]) -> Result<()> {
        let mut helm = self.tool("helm", "--kube-context");
        helm.args([
            "upgrade",
            NAME,
            paths::CHART,
            "--install",
            "--create-namespace",
            "--wait",
        ])
        .args(settings);
        match self {
            Self::Local => self.take_over(&mut helm)?,
            // Whatever its owner has set there stays set.
            Self::Context(_) => drop(helm.args(["--timeout=10m", "--reset-then-reuse-values"])),
        }
        step("Installing the chart", || {
            helm.text().map(drop).inspect_err(|_| self.show_trouble())
        })
    }

    /// The local release is put right whatever an interrupted `up` or a failed test did to it.
    fn take_over(&self, helm: &mut Command) -> Result<()> {
        let pending = "owner=helm,status in (pending-install,pending-upgrade,pending-rollback)";
        self.kubectl()
            .args(["delete", "secrets", "--selector", pending])
            .text()?;
        helm.args(["--timeout=3m", "--reset-values", "--history-max=3"]);
        if !command!("helm", "version", "--short")
            .text()?
            .starts_with("v3.")
        {
            helm.arg("--force-conflicts");
        }
        Ok(())
    }

    fn show_trouble(&self) {
        // These only add to an error that is reported anyway.
        let _ = self.kubectl().args(["get", "pods,runners"]).run();
        let _ = self.kubectl().args(["events", "--types=Warning"]).run();
    }

    /// The values that the release was given.
    pub fn values(&self) -> Result<Value> {
        let json = self
            .tool("helm", "--kube-context")
            .args(["get", "values", NAME, "--output=json"])
            .text()?;
        Ok(serde_json::from_str(&json)?)
    }

    pub fn token(&self) -> Result<String> {
        let output = "--output=go-template={{.data.default | base64decode}}";
        self.kubectl()
            .args(["get", "secret", "sandglass-tokens", output])
            .text()
    }
}
