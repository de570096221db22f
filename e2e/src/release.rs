//! Restarting and reconfiguring the installation. Only the suites that run alone may.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{DeleteParams, ListParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::cluster::variable;
use crate::{Cluster, NAMESPACE, Program, SANDBOX_NAMESPACE, ensure, helm, kubectl, until};

/// One of the Deployments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Component {
    Gateway,
    Operator,
    /// Installed only with a mirror or a rule set.
    Proxy,
}

impl Component {
    fn name(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Operator => "operator",
            Self::Proxy => "proxy",
        }
    }

    fn deployment(self) -> String {
        format!("{NAMESPACE}-{}", self.name())
    }

    fn selector(self) -> String {
        format!(
            "app.kubernetes.io/instance={NAMESPACE},app.kubernetes.io/component={}",
            self.name()
        )
    }
}

impl Cluster {
    /// The component's Pods, including those that are being deleted.
    pub async fn pods_of(&self, component: Component) -> Vec<Pod> {
        let selector = ListParams::default().labels(&component.selector());
        self.release_pods()
            .list(&selector)
            .await
            .expect("the release's Pods can be listed")
            .items
    }

    /// All that the component's present Pods have logged.
    pub async fn logs_of(&self, component: Component) -> String {
        kubectl(&["logs", "--tail=-1", "--selector", &component.selector()])
            .ok()
            .await
    }

    /// The metrics of all the component's Pods, one after another, in Prometheus's text format.
    pub async fn metrics_of(&self, component: Component) -> String {
        let mut text = String::new();
        for pod in self.pods_of(component).await {
            let path = format!(
                "/api/v1/namespaces/{NAMESPACE}/pods/{}:9090/proxy/metrics",
                pod.name_any()
            );
            let request = http::Request::get(path)
                .body(Vec::new())
                .expect("a valid path");
            text += &self
                .client
                .request_text(request)
                .await
                .expect("the Pod serves its metrics");
        }
        text
    }

    /// Replaces the components' Pods gracefully, as an upgrade does.
    pub async fn restart(&self, components: &[Component]) {
        let deployments = components.iter().map(|component| component.deployment());
        kubectl(&["rollout", "restart", "deployment"])
            .args(deployments)
            .ok()
            .await;
        self.settled().await;
    }

    /// Deletes all of the component's Pods at once, with a second's grace, and waits for new ones.
    pub async fn kill(&self, component: Component) {
        let (grace, selector) = (
            DeleteParams::default().grace_period(1),
            component.selector(),
        );
        let pods = self.release_pods();
        pods.delete_collection(&grace, &ListParams::default().labels(&selector))
            .await
            .expect("Pods can be deleted");
        self.settled().await;
    }

    /// Puts `values` over those that the release was installed with, and waits until they are in force.
    /// They stay, which spares the next test of the `settings` suite a rollout.
    pub async fn configure(&self, values: Value) {
        let history = helm(&["history", NAMESPACE, "--max=1", "--output=json"])
            .json()
            .await;
        if history[0]["description"].as_str() != Some(&values.to_string()) {
            upgrade(&values).ok().await;
        }
        self.settled().await;
    }

    /// The same until the result is restored or dropped.
    pub async fn reconfigure(&self, values: Value) -> Reconfigured {
        let reconfigured = Reconfigured {
            cluster: self.clone(),
            restored: false,
        };
        self.configure(values).await;
        reconfigured
    }

    /// Uninstalls the release, and waits until its Pods are gone. The CRDs and the sandbox namespace stay.
    pub async fn uninstall(&self) {
        helm(&["uninstall", NAMESPACE]).ok().await;
        self.uninstalled().await;
    }

    /// Waits until an uninstall has removed the servers' Pods and the sandboxes.
    pub async fn uninstalled(&self) {
        until("no server and no sandbox is left", async || {
            let sandboxes = kubectl(&["get", "pods", "--namespace", SANDBOX_NAMESPACE]);
            let servers = kubectl(&["get", "pods", "--selector=sandglass.dev/server"]);
            let left = sandboxes.ok().await + &servers.ok().await;
            ensure(left.is_empty(), left)
        })
        .await;
    }

    /// Waits until only up-to-date, ready Pods are left, and the gateway answers.
    pub async fn settled(&self) {
        let deployments: Api<Deployment> = Api::namespaced(self.client.clone(), NAMESPACE);
        for component in [Component::Operator, Component::Gateway, Component::Proxy] {
            until(
                &format!("the {} has rolled out", component.name()),
                async || {
                    let found = deployments
                        .get_opt(&component.deployment())
                        .await
                        .map_err(|error| error.to_string())?;
                    let Some(found) = found else {
                        return ensure(component == Component::Proxy, "no Deployment");
                    };
                    let (wanted, status) = (
                        found.spec.and_then(|spec| spec.replicas),
                        found.status.unwrap_or_default(),
                    );
                    let counts = [
                        status.replicas,
                        status.updated_replicas,
                        status.ready_replicas,
                    ];
                    ensure(
                        status.observed_generation == found.metadata.generation,
                        &status,
                    )?;
                    ensure(
                        counts
                            .iter()
                            .all(|count| count.unwrap_or(0) == wanted.unwrap_or(0)),
                        &status,
                    )?;
                    let pods = self.pods_of(component).await;
                    let leaving = pods
                        .iter()
                        .filter(|pod| pod.metadata.deletion_timestamp.is_some());
                    let leaving: Vec<_> = leaving.map(ResourceExt::name_any).collect();
                    ensure(leaving.is_empty(), ("terminating", leaving))
                },
            )
            .await;
        }
        let mcp = self.mcp();
        until("the gateway is reachable", async || {
            let answer = mcp
                .http
                .get(format!("{}/readyz", mcp.base_url()))
                .send()
                .await;
            ensure(
                answer
                    .as_ref()
                    .is_ok_and(|response| response.status().is_success()),
                answer,
            )
        })
        .await;
    }

    fn release_pods(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), NAMESPACE)
    }
}

/// The file of values that the release was installed with.
pub fn installed_values() -> String {
    variable("SANDGLASS_VALUES")
}

/// The hooks only apply CRDs and make missing Secrets, so only values that add the proxy need them.
fn upgrade(values: &Value) -> Program {
    let needs_hooks = ["packages", "egress"]
        .iter()
        .any(|key| values.get(key).is_some());
    helm(&[
        "upgrade",
        NAMESPACE,
        "charts/sandglass",
        "--reset-values",
        "--history-max=3",
    ])
    .args((!needs_hooks).then_some("--no-hooks"))
    .args([
        "--values",
        &installed_values(),
        "--values",
        "-",
        "--description",
        &values.to_string(),
    ])
    .stdin(values.to_string())
}

/// The release under other values, until this is restored or dropped.
#[must_use = "dropping it restores the release"]
pub struct Reconfigured {
    cluster: Cluster,
    restored: bool,
}

impl Reconfigured {
    /// Brings back the installed values, and waits until they are in force.
    pub async fn restore(mut self) {
        self.cluster.configure(json!({})).await;
        self.restored = true;
    }
}

impl Drop for Reconfigured {
    fn drop(&mut self) {
        if !self.restored {
            upgrade(&json!({}))
                .args(["--wait", "--timeout=90s"])
                .clean_up();
        }
    }
}
