//! Prometheus metrics. No label takes a value that a caller chooses.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    pub runs: Family<Labels<2>, Counter>,
    refusals: Family<Labels<1>, Counter>,
    stages: Family<Labels<1>, Histogram, fn() -> Histogram>,
    pub queued: Gauge,
    pub pool_warm: Family<Labels<2>, Gauge>,
    pub pool_target: Family<Labels<2>, Gauge>,
    pub pool_misses: Family<Labels<1>, Counter>,
    pub pods: Family<Labels<1>, Gauge>,
    pub start_failures: Family<Labels<2>, Counter>,
    pub runner_ready: Family<Labels<1>, Gauge>,
    pub canary_ok: Family<Labels<1>, Gauge>,
    pub admission_paused: Gauge,
    pub written_bytes: Counter,
    pub sessions: Gauge,
    pub prepared_pods: Gauge,
    pub prepared_calls: Family<Labels<1>, Counter>,
    pub prepared_waste: Family<Labels<1>, Counter>,
    pub leader: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("sandglass");
        let stages: Family<_, _, fn() -> Histogram> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.0, 19)));
        registry.register(
            "stage_seconds",
            "Time that runs spend in each stage",
            stages.clone(),
        );
        Self {
            stages,
            runs: add(&mut registry, "runs", "Finished runs by Runner and outcome"),
            refusals: add(
                &mut registry,
                "refusals",
                "Runs refused for overload, by the limit that was met",
            ),
            queued: add(&mut registry, "queued_runs", "Runs that wait for a sandbox"),
            pool_warm: add(
                &mut registry,
                "pool_warm_pods",
                "Pods that are ready for a run",
            ),
            pool_target: add(
                &mut registry,
                "pool_target_pods",
                "Pods that the pool should have",
            ),
            pool_misses: add(&mut registry, "pool_misses", "Runs that found no Pod ready"),
            pods: add(
                &mut registry,
                "sandbox_pods",
                "Sandbox Pods by stage; `stuck` ones were deleted a minute ago or more",
            ),
            start_failures: add(
                &mut registry,
                "start_failures",
                "Sandboxes that did not start, by Runner and reason",
            ),
            runner_ready: add(
                &mut registry,
                "runner_ready",
                "1 while the Runner's sandboxes start",
            ),
            canary_ok: add(
                &mut registry,
                "canary_ok",
                "1 if the Runner's last canary passed",
            ),
            admission_paused: add(
                &mut registry,
                "admission_paused",
                "1 while Executions are refused to protect etcd",
            ),
            written_bytes: add(
                &mut registry,
                "etcd_written_bytes",
                "What Executions have written to etcd",
            ),
            sessions: add(&mut registry, "sessions", "Kept sessions"),
            prepared_pods: add(
                &mut registry,
                "prepared_pods",
                "Pods that are ready for one conversation's next run",
            ),
            prepared_calls: add(
                &mut registry,
                "prepared_calls",
                "Runs that used a prepared Pod (`hit`), or had use for one and did not (`miss`)",
            ),
            prepared_waste: add(
                &mut registry,
                "prepared_wasted_pods",
                "Prepared Pods that served no run, by reason",
            ),
            leader: add(
                &mut registry,
                "leader",
                "1 on the replica that runs the controllers",
            ),
            registry,
        }
    }

    pub fn observe(&self, stage: &str, took: Duration) {
        self.stages
            .get_or_create(&[("stage", stage.into())])
            .observe(took.as_secs_f64());
    }

    /// `limit` names what the run was refused for.
    pub fn count_refusal(&self, limit: &str) {
        self.refusals
            .get_or_create(&[("limit", limit.into())])
            .inc();
    }

    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a String takes any write");
        text
    }
}

fn add<M: prometheus_client::registry::Metric + Default + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}
