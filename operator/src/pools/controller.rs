//! The pool controller's loop: observe, decide, apply.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Api, Client, ResourceExt};
use sandglass_crds::{Runner, names};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::Pools;
use super::decide::{LULL, decide};
use super::state::{Stage, State};
use super::status::Reporter;
use crate::events::Events;
use crate::metrics::Metrics;
use crate::sandbox::Sandboxes;

/// How often to look again with no event: while runs wait, and otherwise.
const WAITING_TICK: Duration = Duration::from_millis(100);
const IDLE_TICK: Duration = Duration::from_millis(500);

/// A handle, and the controller behind it, which ends only with [`Pools::leave`].
pub fn controller(
    client: Client,
    sandboxes: Sandboxes,
    metrics: Arc<Metrics>,
) -> (Pools, impl Future<Output = ()>) {
    let (sender, mut messages) = mpsc::unbounded_channel();
    let (synced, is_synced) = watch::channel(false);
    let (runners, writer) = reflector::store();
    let pools = Pools { messages: sender.clone(), runners: runners.clone(), is_synced };

    let runner_api = Api::<Runner>::all(client.clone());
    let mut runner_events =
        watcher(runner_api.clone(), Config::default()).default_backoff().reflect(writer).boxed();
    let mut pod_events = watcher(sandboxes.pods.clone(), Config::default().labels(names::RUNNER_LABEL))
        .default_backoff()
        .boxed();
    let mut reporter = Reporter::new(runner_api, Events::new(client));
    let mut state = State::new(sandboxes, runners, metrics, sender);

    let run = async move {
        let (mut has_runners, mut has_pods) = (false, false);
        let mut versions = BTreeMap::new();
        loop {
            let tick = Instant::now() + if state.waiters.is_empty() { IDLE_TICK } else { WAITING_TICK };
            let wake = state
                .spell
                .filter(|_| has_runners && has_pods)
                .map_or(tick, |(_, last)| tick.min(last + LULL));
            // Watches come first, so that a run sees a change that was made just before it.
            tokio::select! {
                biased;
                Some(event) = runner_events.next() => match event {
                    Ok(event) => {
                        has_runners |= matches!(event, Event::InitDone);
                        note_runners(&mut state, &mut versions);
                    }
                    Err(error) => warn!(%error, "cannot watch Runners"),
                },
                Some(event) = pod_events.next() => match event {
                    Ok(event) => {
                        has_pods |= matches!(event, Event::InitDone);
                        note_pod(&mut state, event);
                    }
                    Err(error) => warn!(%error, "cannot watch Pods"),
                },
                Some(message) = messages.recv() => state.on_message(message),
                () = sleep_until(wake) => {}
            }
            while let Ok(message) = messages.try_recv() {
                state.on_message(message);
            }
            if state.has_left {
                return;
            }
            if has_runners && has_pods {
                synced.send_if_modified(|is_synced| !std::mem::replace(is_synced, true));
                let now = Instant::now();
                let targets = state.refresh(now);
                state.enforce_memory_allowances(now);
                decide(&state.snapshot(&targets, now)).into_iter().for_each(|action| state.apply(action));
                reporter.report(&state, &state.snapshot(&targets, Instant::now()));
            }
        }
    };
    (pools, run)
}

/// Finds the Runners whose spec has changed, which a write of their status does not.
fn note_runners(state: &mut State, versions: &mut BTreeMap<String, (Option<String>, Option<i64>)>) {
    let current =
        state.runners.state().iter().map(|it| (it.name_any(), (it.uid(), it.metadata.generation))).collect();
    for (name, version) in std::mem::replace(versions, current) {
        if versions.get(&name) != Some(&version) {
            state.on_runner_change(&name);
        }
    }
}

fn note_pod(state: &mut State, event: Event<Pod>) {
    match event {
        Event::Apply(pod) | Event::InitApply(pod) => state.on_pod(&pod),
        Event::Delete(pod) => drop(state.slots.remove(&pod.name_any())),
        Event::Init => state.slots.values_mut().for_each(|slot| slot.is_listed = false),
        // One that the list lacks may be newer than the list. Deleting it settles the matter either way.
        Event::InitDone => {
            for slot in state
                .slots
                .values_mut()
                .filter(|slot| !slot.is_listed && !matches!(slot.stage, Stage::Leased))
            {
                slot.enter(Stage::Spent);
            }
        }
    }
}
