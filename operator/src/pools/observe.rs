//! Turns what the watches, the runs and the clock say into events.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::runtime::watcher;
use sandglass_crds::names;
use tokio::time::Instant;

use super::apply::PodProvenance;
use super::decide::{DEBOUNCE, MAX_DEFERRAL};
use super::lifecycle::{PodEvent, PodState};
use super::message::Message;
use super::spares::Borrower;
use super::state::{Slot, State, Waiter};
use crate::leader::RIVAL_TIME;
use crate::sandbox::{PoolKey, diagnose};

/// A failure that nothing has repeated for this long is forgotten.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);

impl State {
    pub fn on_runner_change(&mut self, name: &str) {
        self.templates.retain(|key, _| key.runner != name);
        self.history.forget_runner(name);
    }

    pub fn on_watch(&mut self, event: watcher::Event<Pod>) {
        match event {
            watcher::Event::Apply(pod) | watcher::Event::InitApply(pod) => self.on_pod(&pod),
            watcher::Event::Delete(pod) => self.dispatch(&pod.name_any(), PodEvent::Gone),
            watcher::Event::Init => {
                for slot in self.slots.values_mut() {
                    slot.is_listed = false;
                }
            }
            watcher::Event::InitDone => {
                for name in self.pods_where(|slot| !slot.is_listed) {
                    self.dispatch(&name, PodEvent::MissingFromList);
                }
            }
        }
    }

    fn on_pod(&mut self, pod: &Pod) {
        let name = pod.name_any();
        if !self.slots.contains_key(&name) {
            self.inherit(pod);
        }
        let Some(slot) = self.slots.get_mut(&name) else {
            return;
        };
        slot.is_listed = true;
        if pod
            .status
            .as_ref()
            .and_then(|status| status.phase.as_deref())
            == Some("Running")
        {
            slot.is_running.cancel();
        }
        slot.node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone());
        if let (Some(digest), Some(node)) = (diagnose::image_digest(pod), &slot.node) {
            slot.image_digest.get_or_init(|| digest.into());
            let hash = pod.labels().get(names::TEMPLATE_LABEL);
            if self
                .templates
                .get(&slot.key)
                .is_some_and(|template| Some(&template.hash) == hash)
            {
                self.history
                    .digests
                    .insert((slot.key.runner.clone(), node.clone()), digest.into());
            }
        }
        let event = if pod.metadata.deletion_timestamp.is_some() {
            slot.presence = None;
            PodEvent::Deleting
        } else {
            diagnose::start_failure(pod).map_or(PodEvent::Healthy, PodEvent::Failed)
        };
        self.dispatch(&name, event);
    }

    /// Adds a Pod that this leader did not create.
    fn inherit(&mut self, pod: &Pod) {
        let is_free = pod
            .labels()
            .get(names::STATE_LABEL)
            .is_some_and(|state| state == names::FREE);
        let age = pod
            .creation_timestamp()
            .and_then(|created| Timestamp::now().duration_since(created.0).try_into().ok());
        let created = Instant::now()
            .checked_sub(age.unwrap_or_default())
            .unwrap_or_else(Instant::now);
        let mut pod = Pod {
            status: None,
            ..pod.clone()
        };
        pod.metadata.managed_fields = None;

        let (name, key) = (pod.name_any(), PoolKey::of(&pod));
        let state = if key.is_some() {
            PodState::Inherited
        } else {
            PodState::Spent
        };
        self.slots.insert(
            name.clone(),
            Slot::new(key.unwrap_or_default(), Arc::new(pod), state, created),
        );
        if is_free && state == PodState::Inherited {
            self.start(&name, PodProvenance::Free);
        }
    }

    pub fn on_message(&mut self, message: Message) {
        match message {
            Message::Acquire { request, reply } => {
                self.extend_busy_window();
                self.count_demand(&request.keys);
                self.queue.push(Waiter {
                    turn: self.queue.next_turn(&request.principal),
                    request,
                    since: Instant::now(),
                    is_held_back: false,
                    reply,
                });
            }
            Message::Borrow { request, reply } => self.add_borrower(Borrower { request, reply }),
            Message::Keep { pod, charge, reply } => {
                let _ = reply.send(self.end_loan(&pod, charge));
            }
            Message::Adopt { pod, charge, reply } => {
                let is_inherited = self
                    .slots
                    .get(&pod)
                    .is_some_and(|slot| slot.state == PodState::Inherited);
                let _ = reply.send(if is_inherited {
                    self.hand_out(&pod, charge)
                } else {
                    None
                });
            }
            Message::AdoptionOver => {
                self.is_adopting = false;
                for name in self.pods_where(|slot| slot.state == PodState::Inherited) {
                    self.dispatch(&name, PodEvent::Orphaned);
                }
            }
            Message::Pod { name, event } => {
                if matches!(event, PodEvent::Released) {
                    self.extend_busy_window();
                }
                self.dispatch(&name, event);
            }
            Message::Canary { runner, value } => {
                self.history.canaries.insert(runner, value);
            }
            Message::AdmissionPaused(value) => self.admission_paused = value,
            Message::Leave(reply) => {
                self.has_left = true;
                let _ = reply.send(self.pods_where(|slot| slot.state == PodState::Ready));
            }
        }
    }

    fn count_demand(&mut self, keys: &[PoolKey]) {
        let Some(key) = keys.first() else { return };
        self.history
            .demand
            .entry(key.clone())
            .or_default()
            .record(Instant::now());
        if !self
            .slots
            .values()
            .any(|slot| slot.state == PodState::Ready && keys.contains(&slot.key))
        {
            self.metrics
                .pool_misses
                .get_or_create(&[("runner", key.runner.clone())])
                .inc();
        }
    }

    /// Notices what only time shows: lapsed waits and failures, closed streams, and Pods that nobody adopted.
    pub fn on_tick(&mut self, now: Instant) {
        self.queue.prune();
        let backlog = self
            .queue
            .waiters
            .values()
            .filter(|waiter| !waiter.is_held_back)
            .count();
        if backlog <= self.sandboxes.settings.pools.start_concurrency {
            self.history.start_rate.reset();
        }
        self.close_busy_window(now);

        let is_orphan =
            |slot: &Slot| slot.state == PodState::Inherited && now >= slot.changed + RIVAL_TIME;
        for name in self.pods_where(|slot| !self.is_adopting && is_orphan(slot)) {
            self.dispatch(&name, PodEvent::Orphaned);
        }
        for name in self.pods_where(|slot| {
            slot.connection
                .as_ref()
                .is_some_and(|(connection, _)| !connection.is_quiet())
        }) {
            self.dispatch(&name, PodEvent::Disconnected);
        }

        self.history
            .failures
            .retain(|_, failures| now < failures.at + FAILURE_MEMORY);
        let slots = self.slots.values();
        let unschedulable: Vec<_> = slots
            .filter_map(|slot| {
                slot.unschedulable
                    .clone()
                    .map(|failure| (slot.key.clone(), failure))
            })
            .collect();
        for (key, failure) in unschedulable {
            match self
                .history
                .failures
                .get_mut(&key)
                .filter(|failures| failures.last == failure)
            {
                Some(failures) => failures.at = now,
                None => self.record_failure(&key, failure),
            }
        }
    }

    /// A run that began in the window keeps it open until it ends, or until the window's time is up.
    fn close_busy_window(&mut self, now: Instant) {
        let Some(window) = &mut self.busy_window else {
            return;
        };
        if self
            .slots
            .values()
            .any(|slot| slot.state == PodState::InUse && slot.changed >= window.opened)
        {
            window.last_activity = now;
        }
        if now >= window.last_activity + DEBOUNCE || now >= window.opened + MAX_DEFERRAL {
            self.busy_window = None;
        }
    }

    /// Gives the size that each pool should have, and brings the templates up to date.
    pub fn targets(&mut self, now: Instant) -> BTreeMap<PoolKey, u32> {
        let window =
            Duration::from_secs(self.sandboxes.settings.pools.demand_window_seconds.into());
        let mut targets = BTreeMap::new();
        for runner in self.runners.state() {
            for (key, bounds) in self.sizes.pools(&runner) {
                let peak = self
                    .history
                    .demand
                    .get_mut(&key)
                    .map_or(0, |demand| demand.peak(now, window));
                targets.insert(key, peak.min(*bounds.end()).max(*bounds.start()));
            }
        }
        self.history
            .demand
            .retain(|key, _| targets.contains_key(key));

        let in_use: BTreeSet<_> = self.slots.values().map(|slot| &slot.key).collect();
        let in_use: Vec<_> = in_use.into_iter().cloned().collect();
        self.templates
            .retain(|key, _| targets.contains_key(key) || in_use.contains(key));
        for key in &in_use {
            self.template(key);
        }
        targets
    }
}
