//! Reads the metrics of the API server and of the leading operator.

use std::cell::RefCell;

use anyhow::{Result, bail};
use kube::{Client, ResourceExt};
use sandglass_e2e::{Cluster, Component, NAMESPACE, ensure, until};

use crate::samples::Samples;

/// The operator's stages. All but `start`, which is a Pod's, are parts of a call.
pub const STAGES: [&str; 7] = [
    "queue", "claim", "files_in", "run", "commit", "record", "start",
];

/// One scrape, in Prometheus's text format.
pub struct Scrape(String);

impl Scrape {
    pub async fn of(client: &Client, path: &str) -> Result<Self> {
        Ok(Self(
            client
                .request_text(http::Request::get(path).body(Vec::new())?)
                .await?,
        ))
    }

    /// The sum of the metric's series whose labels contain `label`.
    pub fn sum(&self, metric: &str, label: &str) -> f64 {
        self.series(metric)
            .filter(|(labels, _)| labels.contains(label))
            .map(|(_, value)| value)
            .sum()
    }

    fn series(&self, metric: &str) -> impl Iterator<Item = (&str, f64)> {
        self.0.lines().filter_map(move |line| {
            let (labels, value) = line.strip_prefix(metric)?.rsplit_once(' ')?;
            (labels.is_empty() || labels.starts_with('{')).then_some((labels, value.parse().ok()?))
        })
    }

    /// Whether every pool is full, and no Pod is starting, being prepared, running a call or being removed.
    fn is_at_rest(&self) -> Result<(), String> {
        // An operator that has only just taken the lead shows no pools yet.
        ensure(
            self.series("sandglass_pool_target_pods").next().is_some(),
            "no pools",
        )?;
        for (pool, target) in self.series("sandglass_pool_target_pods") {
            ensure(
                self.sum("sandglass_pool_warm_pods", pool) >= target,
                ("not full", pool),
            )?;
        }
        let pods = |stage| self.sum("sandglass_sandbox_pods", stage);
        for stage in ["starting", "terminating", "stuck"] {
            ensure(pods(stage) == 0.0, (stage, pods(stage)))?;
        }
        ensure(
            pods("prepared") <= self.sum("sandglass_prepared_pods", ""),
            "a Pod is being prepared",
        )?;
        ensure(
            pods("leased") <= self.sum("sandglass_sessions", ""),
            "a call is under way",
        )
    }

    /// Adds the calls since `earlier` that found a prepared Pod and those that did not, if the operator counts them.
    pub fn note_prepared(&self, earlier: &Self, samples: &mut Samples) {
        const CALLS: &str = "sandglass_prepared_calls_total";
        if self.series(CALLS).next().is_none() {
            return;
        }
        for result in ["hit", "miss"] {
            let label = format!("result=\"{result}\"");
            samples.add(
                &format!("prepared.{result}"),
                self.sum(CALLS, &label) - earlier.sum(CALLS, &label),
            );
        }
    }

    /// Adds what happened since `earlier`: the mean of each stage as `stage.NAME`, the runs that found no
    /// Pod, and what a run took of the budget for writes to etcd.
    pub fn note_stages(&self, earlier: &Self, samples: &mut Samples) {
        let rise = |metric, label: &str| self.sum(metric, label) - earlier.sum(metric, label);
        for stage in STAGES {
            let label = format!("stage=\"{stage}\"");
            let count = rise("sandglass_stage_seconds_count", &label);
            let mean =
                (count > 0.0).then(|| rise("sandglass_stage_seconds_sum", &label) * 1000.0 / count);
            samples.extend(&format!("stage.{stage}"), mean);
        }
        samples.add("misses", rise("sandglass_pool_misses_total", ""));
        let runs = rise("sandglass_runs_total", "").max(1.0);
        samples.add(
            "written-kib",
            rise("sandglass_etcd_written_bytes_total", "") / 1024.0 / runs,
        );
    }
}

/// The operator that runs the controllers. A Runner's status would not do, as it hides short dips.
pub struct Leader {
    cluster: Cluster,
    pod: RefCell<Option<String>>,
}

impl Leader {
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            pod: RefCell::default(),
        }
    }

    pub async fn scrape(&self) -> Result<Scrape> {
        let candidates = match self.pod.take() {
            Some(pod) => vec![pod],
            None => self
                .cluster
                .pods_of(Component::Operator)
                .await
                .iter()
                .map(|pod| pod.name_any())
                .collect(),
        };
        for pod in candidates {
            let path = format!("/api/v1/namespaces/{NAMESPACE}/pods/{pod}:9090/proxy/metrics");
            let scrape = Scrape::of(&self.cluster.client, &path).await?;
            if scrape.sum("sandglass_leader", "") == 1.0 {
                self.pod.replace(Some(pod));
                return Ok(scrape);
            }
        }
        bail!("no operator is leading")
    }

    /// Waits until every pool is full and no Pod is starting or being removed.
    pub async fn at_rest(&self) -> Scrape {
        until("the pools are at rest", async || {
            let scrape = self.scrape().await.map_err(|error| error.to_string())?;
            scrape.is_at_rest().map(|()| scrape)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AT_REST: &str = r#"# TYPE sandglass_pool_target_pods gauge
sandglass_pool_target_pods{runner="a",pool="plain"} 2
sandglass_pool_target_pods{runner="b",pool="plain"} 1
sandglass_pool_warm_pods{runner="a",pool="plain"} 2
sandglass_pool_warm_pods{runner="b",pool="plain"} 5
sandglass_sandbox_pods{stage="starting"} 0
sandglass_sandbox_pods{stage="terminating"} 0
sandglass_sandbox_pods{stage="leased"} 3
sandglass_sandbox_pods{stage="prepared"} 1
sandglass_prepared_pods 1
sandglass_sessions 3
sandglass_sessions_ended_total 9"#;

    #[test]
    fn any_pod_in_motion_or_short_pool_is_not_rest() {
        assert_eq!(Scrape(AT_REST.into()).is_at_rest(), Ok(()));
        for (from, to) in [
            (
                r#"warm_pods{runner="a",pool="plain"} 2"#,
                r#"warm_pods{runner="a",pool="plain"} 1"#,
            ),
            (r#"starting"} 0"#, r#"starting"} 1"#),
            (r#"terminating"} 0"#, r#"terminating"} 1"#),
            ("sessions 3", "sessions 2"),
            ("prepared_pods 1", "prepared_pods 0"),
            (AT_REST, ""),
        ] {
            assert!(
                Scrape(AT_REST.replace(from, to)).is_at_rest().is_err(),
                "{to}"
            );
        }
    }
}
