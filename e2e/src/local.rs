//! What only the local cluster offers: its network namespace and its NetworkPolicy fixture.

use std::ffi::OsStr;
use std::process::{Child, Stdio};

use crate::cluster::variable;
use crate::{Cluster, Program, kubectl};

/// The script that runs the local cluster, `e2e/cluster/cluster`.
pub fn cluster_command(arguments: &[&str]) -> Program {
    Program::new(variable("SANDGLASS_CLUSTER")).args(arguments)
}

/// A program that runs on the cluster's node, where Pod and Service addresses exist.
pub fn inside(program: impl AsRef<OsStr>) -> Program {
    cluster_command(&["in"]).args([program])
}

impl Cluster {
    /// The folder of this machine that is the release's volume, for a program that runs [`inside`].
    pub async fn store_folder(&self) -> String {
        let claim = kubectl(&[
            "get",
            "pvc",
            "sandglass-store",
            "--output=jsonpath={.metadata.uid}",
        ]);
        let state = inside("sh").args(["-c", r#"printf %s "${KUBECONFIG%/node/*}""#]);
        format!("{}/var-lib/volumes/{}", state.ok().await, claim.ok().await)
    }
}

/// Runs its arguments. They get two seconds to stop, since SeaweedFS would take thirty.
const UNTIL_END_OF_INPUT: &str = r#""$@" & server=$!
read -r _
kill $server
{ sleep 2; kill -KILL $server; } >/dev/null 2>&1 & impatience=$!
wait $server 2>/dev/null
kill $impatience 2>/dev/null"#;

/// A program that runs on the cluster's node until this is dropped.
#[must_use = "dropping it stops the server"]
pub struct Server(Child);

impl Server {
    /// Starts it, without waiting for it to listen. Its standard error goes to the test's.
    pub fn start(command: &[&str]) -> Self {
        // A signal would stop at sudo or nsenter. The end of a pipe gets through, even if the test is killed.
        let mut program = inside("sh")
            .args(["-c", UNTIL_END_OF_INPUT, "sh"])
            .args(command);
        Self(
            program
                .0
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .spawn()
                .expect("the server starts"),
        )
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
/// Only the suites that run alone may use it.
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

/// Something that the node stops providing until this is dropped. Only the suites that run alone may use it.
#[must_use = "dropping it ends the outage"]
pub struct Outage(Vec<String>);

impl Outage {
    /// The file store's volume refuses every access.
    pub async fn of_store() -> Self {
        let claim = kubectl(&[
            "get",
            "pvc",
            "sandglass-store",
            "--output=jsonpath={.metadata.uid}",
        ]);
        Self::start(vec!["volume".into(), claim.ok().await]).await
    }

    /// New sandboxes get no limit on memory or CPU, as where runsc is not set up for the node's cgroups.
    pub async fn of_limits() -> Self {
        Self::start(vec!["limits".into()]).await
    }

    async fn start(what: Vec<String>) -> Self {
        let outage = Self(what);
        cluster_command(&[])
            .args(&outage.0)
            .args(["off"])
            .ok()
            .await;
        outage
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        cluster_command(&[]).args(&self.0).args(["on"]).clean_up();
    }
}
