//! Shows the pools in each Runner's status.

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

use super::decide::PoolView;
use super::gauges::Gauges;
use super::lifecycle::PodState;
use super::message::ConditionValue;
use super::state::State;
use crate::client::timed;
use crate::events::Events;
use crate::sandbox::{PoolKey, Reason, StartFailure};

/// A dip that the refill mends within this time is not written, so a run costs no write here.
const DIP_TIME: Duration = Duration::from_secs(4);
const WRITE_INTERVAL: Duration = Duration::from_secs(1);
/// While runs wait, events come in their hundreds a second, and a report after each would take the runs' CPU.
const BUSY_INTERVAL: Duration = Duration::from_millis(100);

pub struct Reporter {
    api: Api<Runner>,
    events: Events,
    /// For Runners whose status is behind: since when, and when it was last written.
    behind: BTreeMap<String, (Instant, Option<Instant>)>,
    gauges: Gauges,
    last_report: Instant,
}

impl Reporter {
    pub fn new(api: Api<Runner>, events: Events) -> Self {
        Self {
            api,
            events,
            behind: BTreeMap::new(),
            gauges: Gauges::default(),
            last_report: Instant::now(),
        }
    }

    pub fn is_due(&self, state: &State) -> bool {
        state.queue.waiters.is_empty() || self.last_report.elapsed() >= BUSY_INTERVAL
    }

    pub fn report(&mut self, state: &State, view: &PoolView<'_>) {
        let now = Instant::now();
        self.last_report = now;
        let (mut behind, mut statuses) = (BTreeMap::new(), Vec::new());
        for runner in state.runners.state() {
            let name = runner.name_any();
            // A pool that fails only at some callers' memory limit says nothing about everyone else's runs.
            let usual_mb = state.sizes.usual_mb(&runner);
            let is_side_pool =
                |key: &PoolKey| key.memory_mb != usual_mb && view.targets.contains_key(key);
            let failures = state
                .history
                .failures
                .iter()
                .filter(|(key, _)| key.runner == name && !is_side_pool(key));
            let failure = failures
                .max_by_key(|(_, it)| (it.last.reason != Reason::NoCapacity, it.at))
                .map(|(_, it)| &it.last);
            let mut status = status(&runner, view, failure, state.history.proven.contains(&name));
            status.conditions.extend(observations(&runner, state));
            if runner.status.as_ref() != Some(&status) {
                let (since, mut written) = self.behind.get(&name).copied().unwrap_or((now, None));
                let is_news = runner
                    .status
                    .as_ref()
                    .is_none_or(|old| old.conditions != status.conditions);
                let is_due = is_news || status.warm >= status.target || now >= since + DIP_TIME;
                if is_due && written.is_none_or(|written| now >= written + WRITE_INTERVAL) {
                    written = Some(now);
                    for condition in &status.conditions {
                        if let Some(reason) = alarm(&runner, condition) {
                            self.events.warn(&*runner, &reason, &condition.message);
                        }
                    }
                    tokio::spawn(write(self.api.clone(), name.clone(), status.clone()));
                }
                behind.insert(name.clone(), (since, written));
            }
            statuses.push((name, status));
        }
        self.behind = behind;
        self.gauges.set(&state.metrics, view, &statuses);
    }
}

fn status(
    runner: &Runner,
    view: &PoolView<'_>,
    failure: Option<&StartFailure>,
    is_proven: bool,
) -> RunnerStatus {
    let name = runner.name_any();
    // A pool that is kept at several memory limits shows as one.
    let mut pools = BTreeMap::new();
    for (key, target) in view.targets.iter().filter(|(key, _)| key.runner == name) {
        let warm = view
            .pods
            .iter()
            .filter(|pod| pod.state == PodState::Ready && pod.is_current && pod.key == key);
        let pool = pools.entry(&key.pool).or_insert_with(|| PoolStatus {
            name: key.pool.clone(),
            ..PoolStatus::default()
        });
        pool.warm += warm.count() as u32;
        pool.target += target;
    }
    let pools: Vec<_> = pools.into_values().collect();
    let (warm, target) = (
        pools.iter().map(|pool| pool.warm).sum(),
        pools.iter().map(|pool| pool.target).sum(),
    );
    let (is_ready, reason, message) = match failure {
        Some(failure) if failure.reason != Reason::NoCapacity || warm == 0 => (
            false,
            format!("{:?}", failure.reason),
            failure.message.clone(),
        ),
        _ if is_proven || warm > 0 => (
            true,
            "Available".into(),
            "Sandboxes start and prove their isolation".into(),
        ),
        _ if target == 0 => (
            true,
            "Available".into(),
            "No pool is kept, so the first run will try the image".into(),
        ),
        _ => (
            false,
            "Starting".into(),
            "The first sandbox is starting".into(),
        ),
    };
    let ready = ConditionValue {
        is_true: is_ready,
        reason,
        message,
    };
    let conditions = vec![condition(runner, names::READY, &ready)];
    RunnerStatus {
        observed_generation: runner.metadata.generation.unwrap_or(0),
        warm,
        target,
        pools,
        conditions,
    }
}

/// The conditions that other parts of the operator have found.
fn observations(runner: &Runner, state: &State) -> impl Iterator<Item = Condition> {
    // An earlier leader's stands until the next canary.
    let is_current = |it: &&Condition| {
        state.sandboxes.settings.canary.interval_seconds > 0
            && it.observed_generation == runner.metadata.generation
    };
    let canary = (state
        .history
        .canaries
        .get(&runner.name_any())
        .map(|value| condition(runner, names::CANARY, value)))
    .or_else(|| runner.condition(names::CANARY).filter(is_current).cloned());
    canary.into_iter().chain(
        state
            .admission_paused
            .as_ref()
            .map(|value| condition(runner, names::ADMISSION_PAUSED, value)),
    )
}

fn condition(runner: &Runner, name: &str, value: &ConditionValue) -> Condition {
    let status = if value.is_true { "True" } else { "False" };
    let since = runner
        .condition(name)
        .filter(|it| it.status == status)
        .map(|it| it.last_transition_time.clone());
    Condition {
        type_: name.into(),
        status: status.into(),
        reason: value.reason.clone(),
        message: value.message.clone(),
        observed_generation: runner.metadata.generation,
        last_transition_time: since.unwrap_or(Time(Timestamp::now())),
    }
}

/// The reason for an event, if `condition` is bad news that the Runner does not show yet.
fn alarm(runner: &Runner, condition: &Condition) -> Option<String> {
    let is_new = runner
        .condition(&condition.type_)
        .is_none_or(|old| old.reason != condition.reason);
    let reason = match (condition.type_.as_str(), condition.status == "True") {
        (names::READY, false) if condition.reason != "Starting" => &condition.reason,
        (names::CANARY, false) => "CanaryFailed",
        (names::ADMISSION_PAUSED, true) => names::ADMISSION_PAUSED,
        _ => return None,
    };
    is_new.then(|| reason.into())
}

async fn write(api: Api<Runner>, runner: String, status: RunnerStatus) {
    if let Err(error) = timed(api.patch_status(
        &runner,
        &PatchParams::default(),
        &Patch::Merge(json!({"status": status})),
    ))
    .await
    {
        warn!(runner, %error, "cannot write a Runner's status");
    }
}
