//! The fields of Pods, Namespaces and NetworkPolicies that decide who may reach whom.
//! The API server has already validated them and filled in their defaults.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

pub type Labels = BTreeMap<String, String>;
pub type Pod = Object<PodSpec>;
pub type Namespace = Object<IgnoredAny>;
pub type Policy = Object<PolicySpec>;

#[derive(Deserialize)]
pub struct Object<S> {
    pub metadata: Metadata,
    pub spec: S,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Deserialize)]
struct Container {
    #[serde(default)]
    ports: Vec<ContainerPort>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ContainerPort {
    name: Option<String>,
    container_port: u16,
    protocol: String,
}

impl Pod {
    pub fn new(namespace: &str, labels: Labels) -> Self {
        let metadata = Metadata {
            namespace: namespace.to_owned(),
            labels,
            ..Metadata::default()
        };
        Self {
            metadata,
            spec: PodSpec::default(),
        }
    }

    pub fn named_port(&self, name: &str, protocol: &str) -> Option<u16> {
        let mut ports = self
            .spec
            .containers
            .iter()
            .flat_map(|container| &container.ports);
        let port =
            ports.find(|port| port.name.as_deref() == Some(name) && port.protocol == protocol)?;
        Some(port.container_port)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    pub pod_selector: Selector,
    pub policy_types: Vec<Direction>,
    pub ingress: Vec<Rule>,
    pub egress: Vec<Rule>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub enum Direction {
    Ingress,
    Egress,
}

/// An empty list of peers or of ports means any.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Rule {
    #[serde(rename = "from", alias = "to")]
    pub peers: Vec<Peer>,
    pub ports: Vec<Port>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Peer {
    pub pod_selector: Option<Selector>,
    pub namespace_selector: Option<Selector>,
    pub ip_block: Option<IpBlock>,
}

#[derive(Deserialize)]
pub struct IpBlock {
    pub cidr: String,
    #[serde(default)]
    pub except: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    pub protocol: String,
    pub port: Option<PortId>,
    pub end_port: Option<u16>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum PortId {
    Number(u16),
    Name(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Selector {
    match_labels: Labels,
    match_expressions: Vec<Requirement>,
}

#[derive(Deserialize)]
struct Requirement {
    key: String,
    operator: Operator,
    #[serde(default)]
    values: Vec<String>,
}

#[derive(Deserialize)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| {
                let value = labels.get(&requirement.key);
                let listed = value.is_some_and(|value| requirement.values.contains(value));
                match requirement.operator {
                    Operator::In => listed,
                    Operator::NotIn => !listed,
                    Operator::Exists => value.is_some(),
                    Operator::DoesNotExist => value.is_none(),
                }
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn selectors_match_as_in_kubernetes() {
        let labels = Labels::from([("app".into(), "web".into())]);
        let expression = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        for (selector, expected) in [
            (json!({}), true),
            (json!({"matchLabels": {"app": "web"}}), true),
            (json!({"matchLabels": {"app": "web", "tier": "a"}}), false),
            (expression("app", "In", &["db", "web"]), true),
            (expression("tier", "In", &["a"]), false),
            (expression("app", "NotIn", &["web"]), false),
            (expression("tier", "NotIn", &["a"]), true),
            (expression("app", "Exists", &[]), true),
            (expression("app", "DoesNotExist", &[]), false),
        ] {
            assert_eq!(
                Selector::deserialize(&selector).unwrap().matches(&labels),
                expected,
                "{selector}"
            );
        }
    }
}
