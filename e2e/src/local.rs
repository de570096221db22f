//! What only the local cluster offers: its network namespace and its NetworkPolicy fixture.

use std::ffi::OsStr;
use std::process::{Child, Stdio};

use crate::Program;
use crate::cluster::variable;

fn cluster_command(arguments: &[&str]) -> Program {
    Program::new(variable("SANDGLASS_CLUSTER")).args(arguments)
}

/// A program that runs on the cluster's node, where Pod and Service addresses exist.
pub fn inside(program: impl AsRef<OsStr>) -> Program {
    cluster_command(&["in"]).args([program])
}

/// A program that runs on the cluster's node until this is dropped.
#[must_use = "dropping it stops the server"]
pub struct Server(Child);

impl Server {
    /// Starts it, without waiting for it to listen. Its standard error goes to the test's.
    pub fn start(command: &[&str]) -> Self {
        // A signal would stop at sudo or nsenter. The end of a pipe gets through, even if the test is killed.
        let mut program = inside("sh").args(["-c", r#""$@" & read -r _; kill $!; wait"#, "sh"]).args(command);
        Self(program.0.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().expect("the server starts"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes standard input first.
        let _ = self.0.wait();
    }
}

/// How the cluster treats NetworkPolicies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    On,
    /// As with a CNI that ignores them.
    Off,
    /// As with a CNI that leaves a new Pod open for its first seconds.
    Late,
}

/// The NetworkPolicy fixture, which goes back to [`Enforcement::On`] when this is dropped.
/// Only the `faults` suite may use it.
#[must_use = "dropping it turns enforcement on"]
pub struct PolicyFixture(());

impl PolicyFixture {
    pub async fn new(enforcement: Enforcement) -> Self {
        let fixture = Self(());
        fixture.set(enforcement).await;
        fixture
    }

    /// Returns once the change is in force.
    pub async fn set(&self, enforcement: Enforcement) {
        let mode: &[&str] = match enforcement {
            Enforcement::On => &["on"],
            Enforcement::Off => &["off"],
            Enforcement::Late => &["late", "5"],
        };
        cluster_command(&["policy"]).args(mode).ok().await;
    }
}

impl Drop for PolicyFixture {
    fn drop(&mut self) {
        cluster_command(&["policy", "on"]).clean_up();
    }
}
