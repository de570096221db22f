//! Takes in what the cluster and the runs say, and makes the snapshot to decide on.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use sandglass_crds::names;
use tokio::time::Instant;

use super::Message;
use super::apply::{Deletion, Origin};
use super::decide::{LULL, MAX_DEFERRAL, Phase, PodView, Snapshot, TroubleView, WaiterView};
use super::state::{Slot, Stage, State};
use crate::leader::RIVAL_TIME;
use crate::sandbox::{Kind, Reason, diagnose};

/// A failure that nothing has repeated for this long is forgotten.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);

impl State {
    pub fn on_runner_change(&mut self, name: &str) {
        self.templates.retain(|kind, _| kind.runner != name);
        self.failures.retain(|kind, _| kind.runner != name);
        self.digests.retain(|(runner, _), _| runner != name);
        self.proven.remove(name);
        self.canaries.remove(name);
    }

    pub fn on_pod(&mut self, pod: &Pod) {
        let name = pod.name_any();
        if !self.slots.contains_key(&name) {
            let slot = self.inherit(pod);
            self.slots.insert(name.clone(), slot);
        }
        let Some(slot) = self.slots.get_mut(&name) else { return };
        slot.is_listed = true;
        slot.presence.take_if(|_| pod.metadata.deletion_timestamp.is_some());
        slot.node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone());
        if let (Some(digest), Some(node)) = (diagnose::image_digest(pod), &slot.node) {
            slot.image_digest.get_or_init(|| digest.into());
            let hash = pod.labels().get(names::TEMPLATE_LABEL);
            if self.templates.get(&slot.kind).is_some_and(|template| Some(&template.hash) == hash) {
                self.digests.insert((slot.kind.runner.clone(), node.clone()), digest.into());
            }
        }

        match (&slot.stage, diagnose::trouble(pod)) {
            // Its run finds out for itself, and needs the Pod's status to say why.
            (Stage::Leased | Stage::Inherited | Stage::Terminating, _) => {}
            _ if pod.metadata.deletion_timestamp.is_some() => drop(slot.enter(Stage::Terminating)),
            // It stays, since a pending Pod is what makes an autoscaler add a node.
            (Stage::Starting { .. }, Some(trouble)) if trouble.reason == Reason::NoCapacity => {
                slot.unschedulable = Some(trouble)
            }
            (Stage::Starting { .. }, Some(trouble)) => {
                self.on_message(Message::Started { pod: name, result: Err(trouble) })
            }
            (Stage::Ready(..), Some(_)) => drop(slot.enter(Stage::Spent)),
            _ => slot.unschedulable = None,
        }
    }

    fn inherit(&self, pod: &Pod) -> Slot {
        let is_free = pod.labels().get(names::STATE_LABEL).is_some_and(|state| state == names::FREE);
        let age = pod
            .creation_timestamp()
            .and_then(|created| Timestamp::now().duration_since(created.0).try_into().ok());
        let created = Instant::now().checked_sub(age.unwrap_or_default()).unwrap_or_else(Instant::now);
        let mut pod = Pod { status: None, ..pod.clone() };
        pod.metadata.managed_fields = None;
        let (kind, pod) = (Kind::of(&pod), Arc::new(pod));
        let stage = match &kind {
            Some(kind) if is_free => self.start(pod.clone(), kind, Origin::Free),
            Some(_) => Stage::Inherited,
            None => Stage::Spent,
        };
        Slot::new(kind.unwrap_or_default(), pod, stage, created)
    }

    pub fn on_message(&mut self, message: Message) {
        match message {
            Message::Acquire(waiter) => {
                self.stir();
                self.clock += 1;
                let is_ready =
                    |slot: &Slot| matches!(slot.stage, Stage::Ready(..)) && waiter.kinds.contains(&slot.kind);
                if let Some(kind) = waiter.kinds.first() {
                    self.demand.entry(kind.clone()).or_default().record(waiter.since);
                    if !self.slots.values().any(is_ready) {
                        self.metrics.pool_misses.get_or_create(&[("runner", kind.runner.clone())]).inc();
                    }
                }
                self.turns.entry(waiter.tenant.clone()).or_insert((0, self.clock));
                self.waiters.insert(self.clock, waiter);
            }
            Message::Adopt { pod, reply } => {
                let is_inherited =
                    self.slots.get(&pod).is_some_and(|slot| matches!(slot.stage, Stage::Inherited));
                let _ = reply.send(is_inherited.then(|| self.lease(&pod)).flatten().map(|(lease, _)| lease));
            }
            Message::Charge { pod, charge } => {
                if let Some(slot) = self.slots.get_mut(&pod) {
                    slot.charge = Some(charge);
                }
            }
            Message::AdoptionOver => {
                self.is_adopting = false;
                for slot in self.slots.values_mut().filter(|slot| matches!(slot.stage, Stage::Inherited)) {
                    slot.enter(Stage::Spent);
                }
            }
            Message::Canary { runner, finding } => drop(self.canaries.insert(runner, finding)),
            Message::AdmissionPaused(finding) => self.admission_paused = finding,
            Message::Release(pod) => {
                self.stir();
                self.slots.get_mut(&pod).map(|slot| slot.enter(Stage::Spent));
            }
            Message::Started { pod, result } => {
                let Some(slot) =
                    self.slots.get_mut(&pod).filter(|slot| matches!(slot.stage, Stage::Starting { .. }))
                else {
                    return;
                };
                let kind = slot.kind.clone();
                match result {
                    Ok((link, isolation)) => {
                        self.metrics.observe("start", slot.changed.elapsed());
                        slot.enter(Stage::Ready(link, isolation));
                        // It also clears kinds that differ only in memory and may not be tried again soon,
                        // unless memory could be their trouble.
                        self.failures.retain(|other, failures| {
                            let is_its_own =
                                matches!(failures.last.reason, Reason::NoCapacity | Reason::StartFailed);
                            *other != kind
                                && (is_its_own
                                    || *other != Kind { memory_mb: other.memory_mb, ..kind.clone() })
                        });
                        self.proven.insert(kind.runner);
                    }
                    Err(trouble) => {
                        slot.enter(Stage::Spent);
                        self.fail(&kind, trouble);
                    }
                }
            }
            Message::NotTaken(pod) => {
                let slot =
                    self.slots.get_mut(&pod).filter(|slot| matches!(slot.stage, Stage::Starting { .. }));
                slot.map(|slot| slot.enter(Stage::Inherited));
            }
            Message::Leave(reply) => {
                self.has_left = true;
                let ready = self.slots.iter().filter(|(_, slot)| matches!(slot.stage, Stage::Ready(..)));
                let _ = reply.send(ready.map(|(name, _)| name.clone()).collect());
            }
            // If the Pod was made after all, the watch shows it and it is removed like another leader's.
            Message::NotCreated { pod, trouble } => {
                if let Some(slot) = self.slots.remove(&pod) {
                    self.fail(&slot.kind, trouble);
                }
            }
            Message::Deleted { pod, result: Deletion::Gone } => drop(self.slots.remove(&pod)),
            Message::Deleted { pod, result: Deletion::Failed } => {
                drop(self.slots.get_mut(&pod).map(|slot| slot.enter(Stage::Spent)))
            }
        }
    }

    /// Forgets what has lapsed, and gives the size that each pool should have.
    pub fn refresh(&mut self, now: Instant) -> BTreeMap<Kind, u32> {
        self.waiters.retain(|_, waiter| !waiter.reply.is_closed());
        self.turns.retain(|tenant, _| self.waiters.values().any(|waiter| waiter.tenant == *tenant));
        self.failures.retain(|_, failures| now < failures.at + FAILURE_MEMORY);
        if let Some((first, last)) = &mut self.spell
            && self.slots.values().any(|slot| matches!(slot.stage, Stage::Leased) && slot.changed >= *first)
        {
            *last = now;
        }
        self.spell.take_if(|(first, last)| now >= *last + LULL || now >= *first + MAX_DEFERRAL);

        for slot in self.slots.values_mut().filter(|slot| matches!(slot.stage, Stage::Inherited)) {
            if !self.is_adopting && now >= slot.changed + RIVAL_TIME {
                slot.enter(Stage::Spent);
            }
        }

        let mut unschedulable = Vec::new();
        for name in self.slots.keys().cloned().collect::<Vec<_>>() {
            let Some(slot) = self.slots.get(&name) else { continue };
            let (kind, pod) = (slot.kind.clone(), slot.pod.clone());
            unschedulable.extend(slot.unschedulable.clone().map(|trouble| (kind.clone(), trouble)));
            // A broken stream says nothing about the Pod: the API server may have restarted.
            if matches!(&slot.stage, Stage::Ready(link, _) if !link.is_quiet()) {
                let stage = self.start(pod, &kind, Origin::Own);
                self.slots.get_mut(&name).map(|slot| slot.enter(stage));
            }
            self.template(&kind);
        }
        for (kind, trouble) in unschedulable {
            match self.failures.get_mut(&kind).filter(|failures| failures.last == trouble) {
                Some(failures) => failures.at = now,
                None => self.fail(&kind, trouble),
            }
        }

        let window = Duration::from_secs(self.sandboxes.settings.pools.demand_window_seconds.into());
        let mut targets = BTreeMap::new();
        for runner in self.runners.state() {
            for (kind, bounds) in self.sizes.pools(&runner) {
                let peak = self.demand.get_mut(&kind).map_or(0, |demand| demand.peak(now, window));
                targets.insert(kind, peak.min(*bounds.end()).max(*bounds.start()));
            }
        }
        self.demand.retain(|kind, _| targets.contains_key(kind));
        self.templates.retain(|kind, _| {
            targets.contains_key(kind) || self.slots.values().any(|slot| slot.kind == *kind)
        });
        targets
    }

    pub fn snapshot<'a>(&'a self, targets: &'a BTreeMap<Kind, u32>, now: Instant) -> Snapshot<'a> {
        let pods = self.slots.iter().map(|(name, slot)| PodView {
            name,
            kind: &slot.kind,
            phase: match slot.stage {
                Stage::Starting { .. } => Phase::Starting,
                Stage::Ready(..) => Phase::Ready,
                Stage::Inherited | Stage::Leased => Phase::Leased,
                Stage::Spent => Phase::Spent,
                Stage::Terminating => Phase::Terminating,
            },
            age: now - slot.created,
            in_phase: now - slot.changed,
            is_current: (self.templates.get(&slot.kind))
                .is_some_and(|template| slot.pod.labels().get(names::TEMPLATE_LABEL) == Some(&template.hash)),
            is_unschedulable: slot.unschedulable.is_some(),
        });
        let waiters =
            self.waiters.iter().filter(|(_, waiter)| !waiter.is_held_back).map(|(id, waiter)| WaiterView {
                id: *id,
                kinds: &waiter.kinds,
                tenant: self.turns.get(&waiter.tenant).copied().unwrap_or_default(),
                waited: now - waiter.since,
                is_late: now >= waiter.deadline,
            });
        let troubles = (self.failures.iter()).map(|(kind, it)| {
            (kind, TroubleView { reason: it.last.reason, age: now - it.at, count: it.count })
        });
        Snapshot {
            pods: pods.collect(),
            waiters: waiters.collect(),
            targets,
            troubles: troubles.collect(),
            is_busy: self.spell.is_some(),
            settings: &self.sandboxes.settings.pools,
        }
    }
}
