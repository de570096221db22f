//! Pods that are not coming up: those that no node has room for, and those that their node does not start.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{PodState, PodView, PoolKey, PoolView, is_usable};

/// A Pod that is this slow to start is waiting for something, and no longer counts as load.
const SLOW_START: Duration = Duration::from_secs(20);
/// How many Pods of one key are replaced for being stuck. All of them may be waiting for one slow pull.
const MAX_STUCK: usize = 2;
/// How long an unschedulable Pod outlasts the run that it was for, so that an autoscaler adds a node for the retry.
const AUTOSCALER_TIME: Duration = Duration::from_secs(300);
/// How many such Pods are kept. They count towards the quota.
const MAX_PENDING: usize = 4;

/// Whether a node is at work starting it.
pub fn is_actively_starting(pod: &PodView<'_>) -> bool {
    pod.state == PodState::Starting && pod.in_state < SLOW_START && !pod.is_unschedulable
}

/// The names of the Pods that nobody should wait for. They stay, as they may come up after all.
pub fn stuck_pods<'a>(view: &PoolView<'a>) -> BTreeSet<&'a str> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    for pod in &view.pods {
        if pod.state == PodState::Starting
            && pod.in_state >= SLOW_START
            && !(pod.is_running || pod.is_unschedulable)
            && is_usable(pod, view.settings)
        {
            by_key.entry(pod.key).or_default().push(pod.name);
        }
    }
    let bounded = by_key
        .into_values()
        .flat_map(|names| names.into_iter().take(MAX_STUCK));
    bounded.collect()
}

/// Whether this key has an unschedulable Pod and no pool. That Pod may merely be too large for every node, so it
/// does not show that the cluster is full.
pub fn is_left_for_autoscaler(view: &PoolView<'_>, key: &PoolKey) -> bool {
    let is_wanted = view.targets.get(key).is_some_and(|target| *target > 0);
    !is_wanted && (view.pods.iter()).any(|pod| pod.key == key && pod.is_unschedulable)
}

/// Of the Pods that no run or pool wants, the unschedulable ones that are to go.
pub fn unwanted_pending<'a>(
    surplus: impl Iterator<Item = &'a PodView<'a>>,
    is_short_of_quota: bool,
) -> Vec<&'a PodView<'a>> {
    let mut pending: Vec<_> = surplus.filter(|pod| pod.is_unschedulable).collect();
    pending.sort_by_key(|pod| pod.age);
    let recent = pending.partition_point(|pod| pod.age < AUTOSCALER_TIME);
    pending.split_off(if is_short_of_quota {
        0
    } else {
        recent.min(MAX_PENDING)
    })
}
