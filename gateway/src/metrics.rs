//! Prometheus metrics. No label takes a value that a caller chooses.

use std::time::Duration;

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};
use sandglass_core::runs::WatchMetrics;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    calls: Family<Labels<2>, Counter>,
    call_seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    pub watch: WatchMetrics,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("sandglass_gateway"),
            requests: Family::default(),
            calls: Family::default(),
            call_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 2.0, 17))
            }),
            watch: WatchMetrics::default(),
        };
        let registry = &mut metrics.registry;
        registry.register(
            "http_requests",
            "Requests by route and status",
            metrics.requests.clone(),
        );
        registry.register(
            "tool_calls",
            "Tool calls by tool and result",
            metrics.calls.clone(),
        );
        registry.register(
            "tool_call_seconds",
            "Time to answer a tool call",
            metrics.call_seconds.clone(),
        );
        registry.register(
            "runs_waiting",
            "Calls that wait for an Execution",
            metrics.watch.waiting.clone(),
        );
        registry.register(
            "watch_failures",
            "Breaks in a watch of Executions",
            metrics.watch.failures.clone(),
        );
        metrics
    }

    pub fn count_request(&self, route: String, status: u16) {
        self.requests
            .get_or_create(&[("route", route), ("status", status.to_string())])
            .inc();
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("writing to a string cannot fail");
        text
    }

    pub fn count_call(&self, tool: &'static str, failed: bool, took: Duration) {
        let result = if failed { "error" } else { "ok" };
        self.calls
            .get_or_create(&[("tool", tool.into()), ("result", result.into())])
            .inc();
        self.call_seconds
            .get_or_create(&[("tool", tool.into())])
            .observe(took.as_secs_f64());
    }
}
