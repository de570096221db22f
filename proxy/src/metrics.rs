//! Prometheus metrics. Every label's values are a closed set, and none comes from a sandbox.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::{Metric, Registry};
use sandglass_mirror::Mirror;

type Counters<const N: usize> = Family<[(&'static str, &'static str); N], Counter>;

pub struct Metrics {
    registry: Registry,
    connections: Counters<3>,
    requests: Counters<1>,
    pub open_connections: Gauge,
    pub pods: Gauge,
    pub sent_bytes: Counter,
    pub received_bytes: Counter,
    pub suppressed_audit_lines: Counter,
}

impl Metrics {
    pub fn new(mirror: &Mirror) -> Self {
        let mut registry = Registry::with_prefix("sandglass_proxy");
        mirror.register_metrics(&mut registry);
        Self {
            connections: add(
                &mut registry,
                "connections",
                "Finished connections by purpose, verdict and reason",
            ),
            requests: add(
                &mut registry,
                "requests",
                "Inspected requests to allowed hosts by outcome",
            ),
            open_connections: add(
                &mut registry,
                "open_connections",
                "Connections to hosts and mirrors that are open",
            ),
            pods: add(
                &mut registry,
                "pods",
                "Sandbox Pods whose grant this replica holds",
            ),
            sent_bytes: add(&mut registry, "sent_bytes", "What sandboxes have sent"),
            received_bytes: add(
                &mut registry,
                "received_bytes",
                "What sandboxes have received",
            ),
            suppressed_audit_lines: add(
                &mut registry,
                "suppressed_audit_lines",
                "Refusals that got no audit line because their Pod had too many",
            ),
            registry,
        }
    }

    pub fn count_connection(
        &self,
        purpose: &'static str,
        verdict: &'static str,
        reason: &'static str,
    ) {
        let labels = [
            ("purpose", purpose),
            ("verdict", verdict),
            ("reason", reason),
        ];
        self.connections.get_or_create(&labels).inc();
    }

    pub fn count_request(&self, outcome: &'static str) {
        self.requests.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a String takes any write");
        text
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}
