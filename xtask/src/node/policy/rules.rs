//! NetworkPolicies as an nftables table.

use std::net::Ipv4Addr;

use super::objects::{Direction, Namespace, Peer, Pod, Policy, Port, PortId};

pub struct Endpoint<'a> {
    pub address: Ipv4Addr,
    /// None once the Pod is deleted, or before it is seen. Such an address reaches nothing.
    pub pod: Option<&'a Pod>,
    /// Whether its own policies apply. Either way it counts as a peer in those of others.
    pub enforced: bool,
}

/// A script that replaces the whole table in one transaction.
///
/// Both hooks see a Service's traffic after kube-proxy has picked a Pod. What the node itself sends
/// passes neither, so probes always work, as the NetworkPolicy specification demands.
pub fn ruleset(policies: &[&Policy], namespaces: &[&Namespace], endpoints: &[Endpoint]) -> String {
    let cluster = Cluster {
        policies,
        namespaces,
        endpoints,
    };
    let egress = cluster.chain(Direction::Egress).join("\n");
    let ingress = cluster.chain(Direction::Ingress).join("\n");
    format!(
        "table ip network-policy {{}}
        flush table ip network-policy
        table ip network-policy {{
            chain egress {{\n{egress}\n}}
            chain ingress {{\n{ingress}\n}}
            chain to-pods {{
                type filter hook forward priority filter
                ct state established,related accept
                jump egress
                jump ingress
            }}
            chain to-node {{
                type filter hook input priority filter
                ct state established,related accept
                jump egress
            }}
        }}\n"
    )
}

struct Cluster<'a> {
    policies: &'a [&'a Policy],
    namespaces: &'a [&'a Namespace],
    endpoints: &'a [Endpoint<'a>],
}

impl Cluster<'_> {
    /// What some policy allows returns from the chain. Whatever else a selected Pod does is dropped.
    fn chain(&self, direction: Direction) -> Vec<String> {
        let (own, other) = match direction {
            Direction::Egress => ("saddr", "daddr"),
            Direction::Ingress => ("daddr", "saddr"),
        };
        let mut lines = Vec::new();
        let unknown = self
            .endpoints
            .iter()
            .filter(|endpoint| endpoint.enforced && endpoint.pod.is_none());
        let mut isolated: Vec<_> = unknown.map(|endpoint| endpoint.address).collect();

        for policy in self
            .policies
            .iter()
            .filter(|policy| policy.spec.policy_types.contains(&direction))
        {
            let selected = self.addresses(|endpoint, pod| {
                endpoint.enforced
                    && pod.metadata.namespace == policy.metadata.namespace
                    && policy.spec.pod_selector.matches(&pod.metadata.labels)
            });
            let Some(subject) = among(own, &selected) else {
                continue;
            };
            isolated.extend(selected);
            let rules = if direction == Direction::Egress {
                &policy.spec.egress
            } else {
                &policy.spec.ingress
            };
            for rule in rules {
                let ports = any_of(&rule.ports, |port| self.port(port));
                for peer in any_of(&rule.peers, |peer| self.peer(other, peer, policy)) {
                    lines.extend(
                        ports
                            .iter()
                            .map(|port| format!("{subject}{peer}{port}return")),
                    );
                }
            }
        }
        isolated.sort();
        isolated.dedup();
        lines.extend(among(own, &isolated).map(|subject| format!("{subject}drop")));
        lines
    }

    fn addresses(&self, wanted: impl Fn(&Endpoint, &Pod) -> bool) -> Vec<Ipv4Addr> {
        let found = self
            .endpoints
            .iter()
            .filter(|endpoint| endpoint.pod.is_some_and(|pod| wanted(endpoint, pod)));
        found.map(|endpoint| endpoint.address).collect()
    }

    fn peer(&self, field: &str, peer: &Peer, policy: &Policy) -> Option<String> {
        if let Some(block) = &peer.ip_block {
            let except: String = block
                .except
                .iter()
                .map(|cidr| format!("ip {field} != {cidr} "))
                .collect();
            // The cluster has no IPv6.
            return (!block.cidr.contains(':'))
                .then(|| format!("ip {field} {} {except}", block.cidr));
        }
        let in_scope = |name: &str| match &peer.namespace_selector {
            None => name == policy.metadata.namespace,
            Some(selector) => (self.namespaces.iter().map(|namespace| &namespace.metadata))
                .any(|namespace| namespace.name == name && selector.matches(&namespace.labels)),
        };
        let addresses = self.addresses(|_, pod| {
            in_scope(&pod.metadata.namespace)
                && peer
                    .pod_selector
                    .as_ref()
                    .is_none_or(|selector| selector.matches(&pod.metadata.labels))
        });
        among(field, &addresses)
    }

    fn port(&self, port: &Port) -> Vec<String> {
        let protocol = port.protocol.to_lowercase();
        match (&port.port, port.end_port) {
            (None, _) => vec![format!("ip protocol {protocol} ")],
            (Some(PortId::Number(number)), None) => vec![format!("{protocol} dport {number} ")],
            (Some(PortId::Number(first)), Some(last)) => {
                vec![format!("{protocol} dport {first}-{last} ")]
            }
            // A name means a different number on each destination.
            (Some(PortId::Name(name)), _) => (self.endpoints.iter())
                .filter_map(|endpoint| {
                    let number = endpoint.pod?.named_port(name, &port.protocol)?;
                    Some(format!(
                        "ip daddr {} {protocol} dport {number} ",
                        endpoint.address
                    ))
                })
                .collect(),
        }
    }
}

/// A match for each way to satisfy a list. An empty list is satisfied by anything.
fn any_of<T, M: IntoIterator<Item = String>>(list: &[T], matches: impl Fn(&T) -> M) -> Vec<String> {
    if list.is_empty() {
        vec![String::new()]
    } else {
        list.iter().flat_map(matches).collect()
    }
}

/// None for no addresses: nftables has no empty set, and the rule could match nothing.
fn among(field: &str, addresses: &[Ipv4Addr]) -> Option<String> {
    let list: Vec<_> = addresses.iter().map(Ipv4Addr::to_string).collect();
    (!list.is_empty()).then(|| format!("ip {field} {{ {} }} ", list.join(", ")))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    /// Pod 1 is `web` and Pod 2 is `db`, in the policy's namespace. Pod 3 is `web` in another.
    fn chain(spec: Value, direction: Direction, alter: fn(&mut [Endpoint])) -> Vec<String> {
        let pods =
            [("a", "web", 80), ("a", "db", 81), ("b", "web", 82)].map(|(namespace, app, port)| {
                let ports = json!([{"name": app, "containerPort": port, "protocol": "TCP"}]);
                let metadata = json!({"namespace": namespace, "labels": {"app": app}});
                from_value::<Pod>(
                    json!({"metadata": metadata, "spec": {"containers": [{"ports": ports}]}}),
                )
                .unwrap()
            });
        let mut endpoints: Vec<_> = (pods.iter().zip(1..))
            .map(|(pod, n)| Endpoint {
                address: Ipv4Addr::new(10, 0, 0, n),
                pod: Some(pod),
                enforced: true,
            })
            .collect();
        alter(&mut endpoints);
        let other =
            from_value(json!({"metadata": {"name": "b", "labels": {"team": "b"}}, "spec": {}}))
                .unwrap();
        let policy = from_value(json!({"metadata": {"namespace": "a"}, "spec": spec})).unwrap();
        Cluster {
            policies: &[&policy],
            namespaces: &[&other],
            endpoints: &endpoints,
        }
        .chain(direction)
    }

    #[test]
    fn a_policy_isolates_its_own_namespace_in_its_own_directions() {
        let deny = || json!({"policyTypes": ["Ingress"]});
        assert_eq!(
            chain(deny(), Direction::Ingress, |_| ()),
            ["ip daddr { 10.0.0.1, 10.0.0.2 } drop"]
        );
        assert!(chain(deny(), Direction::Egress, |_| ()).is_empty());
    }

    #[test]
    fn an_exempt_pod_is_open_and_an_unknown_one_is_shut() {
        let lines = chain(
            json!({"policyTypes": ["Egress"]}),
            Direction::Egress,
            |endpoints| {
                endpoints[0].enforced = false;
                endpoints[2].pod = None;
            },
        );
        assert_eq!(lines, ["ip saddr { 10.0.0.2, 10.0.0.3 } drop"]);
    }

    #[test]
    fn rules_allow_their_peers_and_ports() {
        let web = json!({"matchLabels": {"app": "web"}});
        for (rule, allowed) in [
            (json!({}), vec![""]),
            (
                json!({"to": [{"podSelector": web}]}),
                vec!["ip daddr { 10.0.0.1 } "],
            ),
            (
                json!({"to": [{"podSelector": {"matchLabels": {"app": "none"}}}]}),
                vec![],
            ),
            (
                json!({"to": [{"podSelector": web, "namespaceSelector": {"matchLabels": {"team": "b"}}}]}),
                vec!["ip daddr { 10.0.0.3 } "],
            ),
            (
                json!({"to": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}}]}),
                vec!["ip daddr 0.0.0.0/0 ip daddr != 10.0.0.0/8 "],
            ),
            (json!({"to": [{"ipBlock": {"cidr": "::/0"}}]}), vec![]),
            (
                json!({"ports": [{"protocol": "UDP"}, {"protocol": "TCP", "port": 5, "endPort": 9}]}),
                vec!["ip protocol udp ", "tcp dport 5-9 "],
            ),
            (
                json!({"ports": [{"protocol": "TCP", "port": "web"}]}),
                vec![
                    "ip daddr 10.0.0.1 tcp dport 80 ",
                    "ip daddr 10.0.0.3 tcp dport 82 ",
                ],
            ),
        ] {
            let spec = json!({"podSelector": {"matchLabels": {"app": "db"}}, "policyTypes": ["Egress"], "egress": [rule]});
            let mut expected: Vec<_> = allowed
                .iter()
                .map(|target| format!("ip saddr {{ 10.0.0.2 }} {target}return"))
                .collect();
            expected.push("ip saddr { 10.0.0.2 } drop".into());
            assert_eq!(chain(spec, Direction::Egress, |_| ()), expected, "{rule}");
        }
    }
}
