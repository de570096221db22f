//! All that the pool controller knows. It includes its own writes, which the watch has yet to show.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use k8s_openapi::api::core::v1::Pod;
use kube::runtime::reflector::{ObjectRef, Store};
use sandglass_crds::{Isolation, Runner, Tenant};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::demand::Demand;
use super::sizes::Sizes;
use super::{Charge, Finding, Lease, Message, Waiter};
use crate::metrics::Metrics;
use crate::sandbox::{Kind, Link, Sandboxes, Template, Trouble};

pub struct State {
    pub sandboxes: Sandboxes,
    pub runners: Store<Runner>,
    pub metrics: Arc<Metrics>,
    pub messages: mpsc::UnboundedSender<Message>,
    pub slots: BTreeMap<String, Slot>,
    pub waiters: BTreeMap<u64, Waiter>,
    /// Numbers waiters and turns.
    pub clock: u64,
    /// For tenants that are waiting: the turn at which each was last served, and a number of its own.
    pub turns: BTreeMap<Tenant, (u64, u64)>,
    pub sizes: Sizes,
    pub demand: BTreeMap<Kind, Demand>,
    pub failures: BTreeMap<Kind, Failures>,
    /// Runners that have had a sandbox come up since they last changed.
    pub proven: BTreeSet<String>,
    /// For the kinds in use, dropped when their Runner changes.
    pub templates: BTreeMap<Kind, Arc<Template>>,
    /// By Runner and node, for Pods that are used before their own status has it.
    pub digests: BTreeMap<(String, String), String>,
    /// By Runner.
    pub canaries: BTreeMap<String, Finding>,
    pub admission_paused: Option<Finding>,
    pub is_adopting: bool,
    /// Nothing is decided any more, so no Pod is handed out or removed.
    pub has_left: bool,
    /// The first and last activity of the current spell of runs. A run that began in it is active until it ends.
    pub spell: Option<(Instant, Instant)>,
}

pub struct Slot {
    pub kind: Kind,
    pub pod: Arc<Pod>,
    pub stage: Stage,
    pub created: Instant,
    pub changed: Instant,
    pub node: Option<String>,
    /// Whose memory it is while it is leased.
    pub charge: Option<Charge>,
    pub unschedulable: Option<Trouble>,
    pub image_digest: Arc<OnceLock<String>>,
    /// What a lease on it looks at. Taken away when the Pod is being deleted.
    pub presence: Option<Arc<()>>,
    /// Whether the watch has shown it since the watch last started over.
    pub is_listed: bool,
}

pub enum Stage {
    /// The task is cancelled when the stage changes.
    Starting {
        _task: AbortOnDropHandle<()>,
    },
    Ready(Link, Isolation),
    /// Another leader's, which may have sent it code.
    Inherited,
    Leased,
    Spent,
    Terminating,
}

pub struct Failures {
    pub last: Trouble,
    pub at: Instant,
    pub count: u32,
}

impl State {
    pub fn new(
        sandboxes: Sandboxes,
        runners: Store<Runner>,
        metrics: Arc<Metrics>,
        messages: mpsc::UnboundedSender<Message>,
    ) -> Self {
        let (slots, waiters, turns, demand, failures, proven, templates, digests) = Default::default();
        Self {
            sizes: Sizes::new(&sandboxes.settings),
            sandboxes,
            runners,
            metrics,
            messages,
            slots,
            waiters,
            turns,
            demand,
            failures,
            proven,
            templates,
            digests,
            canaries: BTreeMap::new(),
            admission_paused: None,
            clock: 0,
            is_adopting: true,
            has_left: false,
            spell: None,
        }
    }

    /// What a Pod of this kind should be now. Nothing, if its Runner is gone.
    pub fn template(&mut self, kind: &Kind) -> Option<Arc<Template>> {
        if !self.templates.contains_key(kind) {
            let runner = self.runners.get(&ObjectRef::new(&kind.runner))?;
            self.templates
                .insert(kind.clone(), Arc::new(Template::new(kind, &runner.spec, &self.sandboxes.settings)));
        }
        self.templates.get(kind).cloned()
    }

    pub fn fail(&mut self, kind: &Kind, trouble: Trouble) {
        let earlier = self.failures.remove(kind);
        if earlier.as_ref().is_none_or(|earlier| earlier.last.reason != trouble.reason) {
            warn!(runner = kind.runner, reason = ?trouble.reason, cause = trouble.message, "a sandbox did not start");
        }
        let labels = [("runner", kind.runner.clone()), ("reason", format!("{:?}", trouble.reason))];
        self.metrics.start_failures.get_or_create(&labels).inc();
        let count = earlier.map_or(1, |earlier| earlier.count.saturating_add(1));
        self.failures.insert(kind.clone(), Failures { last: trouble, at: Instant::now(), count });
    }

    /// Marks the Pod as leased, and gives the stage that it was in.
    pub fn lease(&mut self, name: &str) -> Option<(Lease, Stage)> {
        let slot = self.slots.get_mut(name)?;
        if let Some(digest) =
            slot.node.clone().and_then(|node| self.digests.get(&(slot.kind.runner.clone(), node)))
        {
            slot.image_digest.get_or_init(|| digest.clone());
        }
        let (kind, pod, image_digest) = (slot.kind.clone(), slot.pod.clone(), slot.image_digest.clone());
        let presence = slot.presence.as_ref().map(Arc::downgrade).unwrap_or_default();
        Some((
            Lease { kind, pod, image_digest, presence, messages: self.messages.clone() },
            slot.enter(Stage::Leased),
        ))
    }

    /// Notes that runs are under way.
    pub fn stir(&mut self) {
        let now = Instant::now();
        self.spell = Some((self.spell.map_or(now, |(first, _)| first), now));
    }
}

impl Slot {
    pub fn new(kind: Kind, pod: Arc<Pod>, stage: Stage, created: Instant) -> Self {
        let (node, unschedulable, image_digest) = Default::default();
        Self {
            kind,
            pod,
            stage,
            created,
            changed: Instant::now(),
            node,
            charge: None,
            unschedulable,
            image_digest,
            presence: Some(Arc::default()),
            is_listed: false,
        }
    }

    /// Gives the stage that it leaves.
    pub fn enter(&mut self, stage: Stage) -> Stage {
        self.changed = Instant::now();
        self.unschedulable = None;
        std::mem::replace(&mut self.stage, stage)
    }
}
