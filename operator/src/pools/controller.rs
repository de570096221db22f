//! The pool controller's loop: observe, decide, apply.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{WatchStreamExt, reflector, watcher};
use kube::{Api, Client, ResourceExt};
use sandglass_crds::{Runner, names};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::client::Pools;
use super::decide::{DEBOUNCE, decide};
use super::state::State;
use super::status::Reporter;
use super::view;
use crate::events::Events;
use crate::health::Health;
use crate::metrics::Metrics;
use crate::sandbox::SandboxPods;

/// How often to look again with no event: while runs wait, and otherwise.
const WAITING_TICK: Duration = Duration::from_millis(100);
const IDLE_TICK: Duration = Duration::from_millis(500);
/// Pod events that have arrived together share one decision, up to this many.
const EVENTS_AT_ONCE: usize = 16;

/// A handle, and the controller behind it, which ends only with [`Pools::leave`].
pub fn controller(
    client: Client,
    sandboxes: SandboxPods,
    metrics: Arc<Metrics>,
    health: &Health,
) -> (Pools, impl Future<Output = ()> + use<>) {
    let (sender, mut messages) = mpsc::unbounded_channel();
    let (synced, is_synced) = watch::channel(false);
    let (runners, writer) = reflector::store();
    let pools = Pools {
        messages: sender.clone(),
        runners: runners.clone(),
        is_synced,
    };

    let runner_api = Api::<Runner>::all(client.clone());
    let runner_watch = watcher(runner_api.clone(), Config::default())
        .default_backoff()
        .reflect(writer);
    let mut runner_events = health.supervise("Runners", runner_watch);
    let pod_watch = watcher(
        sandboxes.pods.clone(),
        Config::default().labels(names::RUNNER_LABEL),
    );
    let mut pod_events = health
        .supervise("Pods", pod_watch.default_backoff())
        .ready_chunks(EVENTS_AT_ONCE);
    let mut reporter = Reporter::new(runner_api, Events::new(client));
    let mut state = State::new(sandboxes, runners, metrics, sender);

    let run = async move {
        let (mut has_runners, mut has_pods) = (false, false);
        let mut versions = BTreeMap::new();
        loop {
            let tick = Instant::now()
                + if state.queue.waiters.is_empty() {
                    IDLE_TICK
                } else {
                    WAITING_TICK
                };
            let wake = match state.busy_window {
                Some(window) if has_runners && has_pods => {
                    tick.min(window.last_activity + DEBOUNCE)
                }
                _ => tick,
            };
            // Watches come first, so that a run sees a change that was made just before it.
            tokio::select! {
                biased;
                Some(event) = runner_events.next() => {
                    has_runners |= matches!(event, Event::InitDone);
                    note_runners(&mut state, &mut versions);
                }
                Some(events) = pod_events.next() => for event in events {
                    has_pods |= matches!(event, Event::InitDone);
                    state.on_watch(event);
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
                reconcile(&mut state, &mut reporter);
            }
        }
    };
    (pools, run)
}

fn reconcile(state: &mut State, reporter: &mut Reporter) {
    let now = Instant::now();
    state.on_tick(now);
    let targets = state.targets(now);
    state.enforce_memory_allowances(now);
    for action in decide(&view::of(state, &targets, now)) {
        state.apply(action);
    }
    if reporter.is_due(state) {
        reporter.report(state, &view::of(state, &targets, Instant::now()));
    }
}

/// Finds the Runners whose spec has changed, which a write of their status does not.
fn note_runners(state: &mut State, versions: &mut BTreeMap<String, (Option<String>, Option<i64>)>) {
    let current = state
        .runners
        .state()
        .iter()
        .map(|it| (it.name_any(), (it.uid(), it.metadata.generation)))
        .collect();
    for (name, version) in std::mem::replace(versions, current) {
        if versions.get(&name) != Some(&version) {
            state.on_runner_change(&name);
        }
    }
}
