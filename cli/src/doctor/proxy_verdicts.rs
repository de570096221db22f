//! What the proxy's state, its own checks and its NetworkPolicy mean, and how to mend them.

use k8s_openapi::{
    api::networking::v1::{NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec},
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use serde::Deserialize;

use super::verdicts::{Replicas, Verdict, fail, warn};
use crate::terminal::printable;

/// The name of the Deployment, and of the sandbox namespace's policy that leads to it.
pub const NAME: &str = "sandglass-proxy";
const TUNNEL_PORT: i32 = 8080;

/// An entry of the proxy's `/checks`.
#[derive(Deserialize)]
pub struct Finding {
    /// `INDEX mirror`, or `rule set NAME: HOST:PORT`.
    pub name: String,
    pub ok: bool,
    pub detail: String,
}

impl Finding {
    /// Gives the subject and the verdict.
    pub fn judge(&self) -> (String, Verdict) {
        let (subject, detail) = (printable(&self.name), printable(&self.detail));
        let verdict = if self.ok {
            Verdict::Pass(detail)
        } else {
            let fix = remedy(&subject, &detail);
            fail(detail, fix)
        };
        (subject, verdict)
    }
}

fn remedy(subject: &str, detail: &str) -> String {
    let rule_set = subject
        .strip_prefix("rule set ")
        .and_then(|rest| rest.split_once(':'));
    if detail.contains("the Secret ") {
        "Create or mend that Secret in the release's namespace. The proxy sees the change within about a minute."
            .into()
    } else if let Some(index) = subject.strip_suffix(" mirror") {
        format!(
            "Check `url`, `existingSecret` and `caBundle` under `packages.{index}`, and that the proxy's Pods can reach the mirror."
        )
    } else if let Some((name, _)) = rule_set {
        format!(
            "Check the rule's `hosts`, `ports`, `allowPrivate` and `caBundle` under `egress.ruleSets.{name}`, and that the proxy's Pods can reach the host."
        )
    } else {
        format!("See `kubectl logs deployment/{NAME}` in the release's namespace.")
    }
}

pub fn replicas(replicas: &Replicas) -> Verdict {
    let fix = format!(
        "Check `proxy.replicas`, and see `kubectl describe pods` and `kubectl logs deployment/{NAME}` in the \
         release's namespace. Its Pods wait for Secrets that the chart's hooks make."
    );
    match replicas.ready {
        0 => fail(replicas.state(), fix),
        ready if ready < replicas.wanted => warn(replicas.state(), fix),
        _ => Verdict::Pass("all replicas are ready".into()),
    }
}

/// What is wrong with the policy [`NAME`], if anything is. `namespace` is the release's.
pub fn policy(
    spec: Option<&NetworkPolicySpec>,
    has_proxy: bool,
    namespace: &str,
) -> Option<Verdict> {
    match spec {
        None if has_proxy => Some(fail(
            format!("the sandbox namespace has no policy {NAME}, so no sandbox reaches the proxy"),
            "Run `helm upgrade`, which puts it back.",
        )),
        Some(spec) if !opens_only_the_proxy(spec, namespace) => Some(fail(
            format!("the sandbox namespace's policy {NAME} opens more than the proxy's port"),
            "Delete it and run `helm upgrade`, which writes the chart's own if there is a proxy.",
        )),
        _ => None,
    }
}

fn opens_only_the_proxy(spec: &NetworkPolicySpec, namespace: &str) -> bool {
    let is_tunnel = |port: &NetworkPolicyPort| {
        port.port == Some(IntOrString::Int(TUNNEL_PORT))
            && port.end_port.is_none()
            && port.protocol.as_deref().is_none_or(|it| it == "TCP")
    };
    let is_proxy = |peer: &NetworkPolicyPeer| {
        let (namespaces, pods) = (peer.namespace_selector.as_ref(), peer.pod_selector.as_ref());
        requires(namespaces, "kubernetes.io/metadata.name", namespace)
            && requires(pods, "app.kubernetes.io/name", "sandglass")
            && requires(pods, "app.kubernetes.io/component", "proxy")
    };
    spec.ingress.as_ref().is_none_or(Vec::is_empty)
        && spec.egress.iter().flatten().all(|rule| {
            lists_only(rule.ports.as_deref(), is_tunnel) && lists_only(rule.to.as_deref(), is_proxy)
        })
}

/// In a policy's rule, an empty list of ports or peers means all of them.
fn lists_only<T>(items: Option<&[T]>, is_wanted: impl Fn(&T) -> bool) -> bool {
    items.is_some_and(|items| !items.is_empty() && items.iter().all(is_wanted))
}

fn requires(selector: Option<&LabelSelector>, label: &str, value: &str) -> bool {
    selector
        .and_then(|it| it.match_labels.as_ref()?.get(label))
        .is_some_and(|it| it == value)
}
