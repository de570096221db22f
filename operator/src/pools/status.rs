//! Shows the pools in each Runner's status and in metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use sandglass_crds::{PoolStatus, Runner, RunnerStatus, names};
use serde_json::json;
use tokio::time::Instant;
use tracing::warn;

use super::decide::{Phase, Snapshot};
use super::state::State;
use crate::client::timed;
use crate::sandbox::{Reason, Trouble};

/// A dip that the refill mends within this time is not written, so a run costs no write here.
const DIP_TIME: Duration = Duration::from_secs(4);
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
const STUCK_TIME: Duration = Duration::from_secs(60);

pub struct Reporter {
    api: Api<Runner>,
    /// For Runners whose status is behind: since when, and when it was last written.
    behind: BTreeMap<String, (Instant, Option<Instant>)>,
    /// The pools that the gauges have labels for.
    shown: Vec<(String, String)>,
}

impl Reporter {
    pub fn new(api: Api<Runner>) -> Self {
        Self { api, behind: BTreeMap::new(), shown: Vec::new() }
    }

    pub fn report(&mut self, state: &State, snapshot: &Snapshot<'_>) {
        let now = Instant::now();
        let (mut behind, mut statuses) = (BTreeMap::new(), Vec::new());
        for runner in state.runners.state() {
            let name = runner.name_any();
            let failures = state.failures.iter().filter(|(kind, _)| kind.runner == name);
            let trouble = failures
                .max_by_key(|(_, it)| (it.last.reason != Reason::NoCapacity, it.at))
                .map(|(_, it)| &it.last);
            let status = status(&runner, snapshot, trouble, state.proven.contains(&name));
            if runner.status.as_ref() != Some(&status) {
                let (since, mut written) = self.behind.get(&name).copied().unwrap_or((now, None));
                let is_news = runner.status.as_ref().is_none_or(|old| old.conditions != status.conditions);
                let is_due = is_news || status.warm >= status.target || now >= since + DIP_TIME;
                if is_due && written.is_none_or(|written| now >= written + WRITE_INTERVAL) {
                    written = Some(now);
                    tokio::spawn(write(self.api.clone(), name.clone(), status.clone()));
                }
                behind.insert(name.clone(), (since, written));
            }
            statuses.push((name, status));
        }
        self.behind = behind;
        self.set_gauges(state, snapshot, &statuses);
    }

    fn set_gauges(&mut self, state: &State, snapshot: &Snapshot<'_>, statuses: &[(String, RunnerStatus)]) {
        let metrics = &state.metrics;
        let pools =
            statuses.iter().flat_map(|(runner, status)| status.pools.iter().map(move |pool| (runner, pool)));
        let mut shown: Vec<_> =
            pools.clone().map(|(runner, pool)| (runner.clone(), pool.name.clone())).collect();
        shown.extend(statuses.iter().map(|(runner, _)| (runner.clone(), String::new())));
        shown.sort();
        if std::mem::replace(&mut self.shown, shown) != self.shown {
            metrics.pool_warm.clear();
            metrics.pool_target.clear();
            metrics.runner_ready.clear();
        }
        for (runner, pool) in pools {
            let labels = [("runner", runner.clone()), ("pool", pool.name.clone())];
            metrics.pool_warm.get_or_create(&labels).set(pool.warm.into());
            metrics.pool_target.get_or_create(&labels).set(pool.target.into());
        }
        for (runner, status) in statuses {
            let is_ready = status.conditions.iter().any(|it| it.type_ == names::READY && it.status == "True");
            metrics.runner_ready.get_or_create(&[("runner", runner.clone())]).set(is_ready.into());
        }
        let mut counts =
            BTreeMap::from(["starting", "ready", "leased", "terminating", "stuck"].map(|stage| (stage, 0)));
        for pod in &snapshot.pods {
            let stage = match pod.phase {
                Phase::Starting => "starting",
                Phase::Ready => "ready",
                Phase::Leased => "leased",
                Phase::Terminating if pod.in_phase >= STUCK_TIME => "stuck",
                Phase::Spent | Phase::Terminating => "terminating",
            };
            *counts.entry(stage).or_default() += 1;
        }
        for (stage, count) in counts {
            metrics.pods.get_or_create(&[("stage", stage.into())]).set(count);
        }
    }
}

fn status(
    runner: &Runner,
    snapshot: &Snapshot<'_>,
    trouble: Option<&Trouble>,
    is_proven: bool,
) -> RunnerStatus {
    let name = runner.name_any();
    let pools: Vec<_> = (snapshot.targets.iter().filter(|(kind, _)| kind.runner == name))
        .map(|(kind, target)| {
            let warm = snapshot
                .pods
                .iter()
                .filter(|pod| pod.kind == kind && pod.phase == Phase::Ready && pod.is_current);
            PoolStatus {
                name: kind.pool.clone(),
                warm: warm.count().try_into().unwrap_or(u32::MAX),
                target: *target,
            }
        })
        .collect();
    let (warm, target) =
        (pools.iter().map(|pool| pool.warm).sum(), pools.iter().map(|pool| pool.target).sum());
    let (is_ready, reason, message) = match trouble {
        Some(trouble) if trouble.reason != Reason::NoCapacity || warm == 0 => {
            (false, format!("{:?}", trouble.reason), trouble.message.clone())
        }
        _ if is_proven || warm > 0 => {
            (true, "Available".into(), "Sandboxes start and prove their isolation".into())
        }
        _ if target == 0 => {
            (true, "Available".into(), "No pool is kept, so the first run will try the image".into())
        }
        _ => (false, "Starting".into(), "The first sandbox is starting".into()),
    };
    let holds = if is_ready { "True" } else { "False" };
    let mut earlier = runner.status.iter().flat_map(|status| &status.conditions);
    let since = earlier
        .find(|it| it.type_ == names::READY && it.status == holds)
        .map(|it| it.last_transition_time.clone());
    let ready = Condition {
        type_: names::READY.into(),
        status: holds.into(),
        reason,
        message,
        observed_generation: runner.metadata.generation,
        last_transition_time: since.unwrap_or(Time(Timestamp::now())),
    };
    RunnerStatus {
        observed_generation: runner.metadata.generation.unwrap_or(0),
        warm,
        target,
        pools,
        conditions: vec![ready],
    }
}

async fn write(api: Api<Runner>, runner: String, status: RunnerStatus) {
    if let Err(error) =
        timed(api.patch_status(&runner, &PatchParams::default(), &Patch::Merge(json!({"status": status}))))
            .await
    {
        warn!(runner, %error, "cannot write a Runner's status");
    }
}
