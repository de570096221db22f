//! The handle that every test starts from.

use std::path::Path;

use k8s_openapi::api::core::v1::Pod;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use sandglass_crds::{ExecutionStatus, Runner, names};

use crate::{Executions, Mcp, ToolResult, ensure, until};

/// The release's name, and its namespace.
pub const NAMESPACE: &str = "sandglass";
/// Where sandbox Pods run.
pub const SANDBOX_NAMESPACE: &str = "sandglass-sandboxes";

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("this crate is inside the repository")
}

pub(crate) fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| {
        panic!("{name} is not set: run `cargo xtask up`, then `eval \"$(cargo xtask env)\"`")
    })
}

/// A cluster with Sandglass installed, as its administrator.
#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
}

impl Cluster {
    pub async fn connect() -> Self {
        // Tests break things, so they must never fall back to whatever ~/.kube/config points at.
        variable("KUBECONFIG");
        crate::mcp::choose_tls_provider();
        Self {
            client: Client::try_default()
                .await
                .expect("KUBECONFIG names a usable file"),
        }
    }

    /// The gateway, as the caller `default`.
    pub fn mcp(&self) -> Mcp {
        Mcp::new(variable("SANDGLASS_URL"), variable("SANDGLASS_TOKEN"))
    }

    /// The Executions of the release's namespace, where the gateway puts those of `default`.
    pub fn executions(&self) -> Executions {
        self.executions_in(NAMESPACE)
    }

    pub fn executions_in(&self, namespace: &str) -> Executions {
        Executions {
            api: Api::namespaced(self.client.clone(), namespace),
        }
    }

    /// The status of the Execution behind a result of `default`'s.
    pub async fn status_of(&self, result: &ToolResult) -> ExecutionStatus {
        self.executions().finished(result.execution()).await
    }

    pub fn runners(&self) -> Api<Runner> {
        Api::all(self.client.clone())
    }

    /// Waits until the Runner's `Ready` condition has `reason`, and gives the condition's message.
    pub async fn runner_reports(&self, name: &str, reason: &str) -> String {
        until(&format!("Runner {name} reports {reason}"), async || {
            let runner = self
                .runners()
                .get(name)
                .await
                .map_err(|error| error.to_string())?;
            let status = runner.status.unwrap_or_default();
            ensure(
                Some(status.observed_generation) == runner.metadata.generation,
                &status,
            )?;
            let ready = status
                .conditions
                .iter()
                .find(|it| it.type_ == names::READY && it.reason == reason);
            ready
                .map(|it| it.message.clone())
                .ok_or_else(|| format!("{status:?}"))
        })
        .await
    }

    /// Waits until the Runner has at least `count` Pods ready for a run.
    pub async fn warm(&self, name: &str, count: u32) {
        until(
            &format!("Runner {name} has {count} warm Pods"),
            async || {
                let runner = self
                    .runners()
                    .get(name)
                    .await
                    .map_err(|error| error.to_string())?;
                let status = runner.status.unwrap_or_default();
                let current = Some(status.observed_generation) == runner.metadata.generation;
                ensure(current && status.warm >= count, status)
            },
        )
        .await;
    }

    /// The Pods of the sandbox namespace.
    pub fn sandboxes(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), SANDBOX_NAMESPACE)
    }

    /// A Runner's Pods, including those that are being deleted.
    pub async fn sandboxes_of(&self, runner: &str) -> Vec<Pod> {
        let selector = ListParams::default().labels(&format!("{}={runner}", names::RUNNER_LABEL));
        self.sandboxes()
            .list(&selector)
            .await
            .expect("sandbox Pods can be listed")
            .items
    }

    /// Waits until the sandbox Pod no longer exists.
    pub async fn sandbox_gone(&self, pod: &str) {
        until(&format!("Pod {pod} is gone"), async || {
            let found = self
                .sandboxes()
                .get_opt(pod)
                .await
                .map_err(|error| error.to_string())?;
            ensure(
                found.is_none(),
                found.map(|pod| (pod.metadata.deletion_timestamp, pod.metadata.labels)),
            )
        })
        .await;
    }

    /// Waits until the Runner has no Pod at all.
    pub async fn sandboxes_gone(&self, runner: &str) {
        until(&format!("Runner {runner} has no Pods"), async || {
            let left: Vec<_> = self
                .sandboxes_of(runner)
                .await
                .iter()
                .map(ResourceExt::name_any)
                .collect();
            ensure(left.is_empty(), left)
        })
        .await;
    }
}
