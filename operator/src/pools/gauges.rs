//! Shows the pools in metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use sandglass_crds::{RunnerStatus, names};

use super::decide::PoolView;
use super::lifecycle::PodState;
use crate::metrics::Metrics;

const STUCK_TIME: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Gauges {
    /// The Runners and pools that have labels, so that those of a deleted one can go.
    shown: Vec<(String, String)>,
}

impl Gauges {
    pub fn set(
        &mut self,
        metrics: &Metrics,
        view: &PoolView<'_>,
        statuses: &[(String, RunnerStatus)],
    ) {
        let pools = statuses
            .iter()
            .flat_map(|(runner, status)| status.pools.iter().map(move |pool| (runner, pool)));
        let mut shown: Vec<_> = pools
            .clone()
            .map(|(runner, pool)| (runner.clone(), pool.name.clone()))
            .collect();
        shown.extend(
            statuses
                .iter()
                .map(|(runner, _)| (runner.clone(), String::new())),
        );
        shown.sort();
        if std::mem::replace(&mut self.shown, shown) != self.shown {
            metrics.pool_warm.clear();
            metrics.pool_target.clear();
            metrics.runner_ready.clear();
            metrics.canary_ok.clear();
        }
        for (runner, pool) in pools {
            let labels = [("runner", runner.clone()), ("pool", pool.name.clone())];
            metrics
                .pool_warm
                .get_or_create(&labels)
                .set(pool.warm.into());
            metrics
                .pool_target
                .get_or_create(&labels)
                .set(pool.target.into());
        }
        for (runner, status) in statuses {
            for (name, gauges) in [
                (names::READY, &metrics.runner_ready),
                (names::CANARY, &metrics.canary_ok),
            ] {
                let labels = [("runner", runner.clone())];
                if let Some(condition) = status.conditions.iter().find(|it| it.type_ == name) {
                    gauges
                        .get_or_create(&labels)
                        .set((condition.status == "True").into());
                } else {
                    gauges.remove(&labels);
                }
            }
        }
        let mut counts = BTreeMap::from(
            [
                "starting",
                "ready",
                "prepared",
                "leased",
                "terminating",
                "stuck",
            ]
            .map(|stage| (stage, 0)),
        );
        for pod in &view.pods {
            let stage = match pod.state {
                PodState::Starting => "starting",
                PodState::Ready => "ready",
                PodState::Prepared => "prepared",
                PodState::InUse | PodState::Inherited => "leased",
                PodState::Terminating if pod.in_state >= STUCK_TIME => "stuck",
                PodState::Spent | PodState::Terminating => "terminating",
            };
            *counts.entry(stage).or_default() += 1;
        }
        for (stage, count) in counts {
            metrics
                .pods
                .get_or_create(&[("stage", stage.into())])
                .set(count);
        }
    }
}
