//! What to do about the Pods, as a function of a snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sandglass_crds::PoolSettings;

use crate::sandbox::{Kind, Reason};

/// Starting and removing Pods costs far more CPU than a short run, so both wait for a lull this long,
pub const LULL: Duration = Duration::from_millis(120);
/// but no longer than this.
pub const MAX_DEFERRAL: Duration = Duration::from_secs(1);
/// A Pod that is this slow to start is waiting for something, and no longer counts as load.
const SLOW_START: Duration = Duration::from_secs(20);
/// A ready Pod beyond the target gets this long to be wanted after all.
const SURPLUS_TIME: Duration = Duration::from_secs(10);
/// How long a run waits for room when no other run is about to make any.
const CAPACITY_PATIENCE: Duration = Duration::from_secs(6);
/// The least time between tries on behalf of a waiting run.
const RETRY: Duration = Duration::from_millis(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Starting,
    Ready,
    Leased,
    /// Of no further use.
    Spent,
    Terminating,
}

pub struct PodView<'a> {
    pub name: &'a str,
    pub kind: &'a Kind,
    pub phase: Phase,
    pub age: Duration,
    pub in_phase: Duration,
    /// Made from the Runner and the settings as they are now.
    pub is_current: bool,
    pub is_unschedulable: bool,
}

pub struct WaiterView<'a> {
    pub id: u64,
    pub kinds: &'a [Kind],
    /// When its tenant was last served. Tenants that never were have distinct keys all the same.
    pub tenant: (u64, u64),
    pub waited: Duration,
    pub is_late: bool,
}

#[derive(Clone, Copy)]
pub struct TroubleView {
    pub reason: Reason,
    pub age: Duration,
    /// Failures in a row.
    pub count: u32,
}

pub struct Snapshot<'a> {
    pub pods: Vec<PodView<'a>>,
    /// In order of arrival.
    pub waiters: Vec<WaiterView<'a>>,
    pub targets: &'a BTreeMap<Kind, u32>,
    pub troubles: BTreeMap<&'a Kind, TroubleView>,
    /// Runs are under way, and chores have not yet been put off for too long.
    pub is_busy: bool,
    pub settings: &'a PoolSettings,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Hand { waiter: u64, pod: String },
    Refuse { waiter: u64 },
    Create(Kind),
    Delete(String),
}

pub fn decide(snapshot: &Snapshot<'_>) -> Vec<Action> {
    let mut plan = Plan::new(snapshot);
    let unserved: Vec<_> =
        fair_order(&snapshot.waiters).into_iter().filter(|waiter| !plan.serve(waiter)).collect();
    let has_handed = !plan.actions.is_empty();
    unserved.iter().for_each(|waiter| plan.provide_for(waiter));
    if !unserved.is_empty() || !(snapshot.is_busy || has_handed) {
        plan.remove_useless();
        // A refill would take the room, or the CPU, that a waiting run needs.
        if !plan.is_short_of_room {
            plan.refill();
        }
    }
    plan.actions
}

/// Round-robin between tenants, starting with the one served longest ago; first come, first served within each.
fn fair_order<'a, 'b>(waiters: &'a [WaiterView<'b>]) -> Vec<&'a WaiterView<'b>> {
    let mut ahead = BTreeMap::new();
    let mut ranked: Vec<_> =
        waiters.iter().map(|it| (*ahead.entry(it.tenant).and_modify(|n| *n += 1).or_insert(0), it)).collect();
    ranked.sort_by_key(|(rank, waiter)| (*rank, waiter.tenant.0, waiter.id));
    ranked.into_iter().map(|(_, waiter)| waiter).collect()
}

struct Plan<'a> {
    snapshot: &'a Snapshot<'a>,
    /// Usable Pods that nobody has been promised, by kind: ready ones first, and the oldest first.
    spare: BTreeMap<&'a Kind, Vec<&'a PodView<'a>>>,
    starting: usize,
    /// Kinds in trouble that have had their one try.
    retried: BTreeSet<&'a Kind>,
    is_short_of_room: bool,
    actions: Vec<Action>,
}

impl<'a> Plan<'a> {
    fn new(snapshot: &'a Snapshot<'a>) -> Self {
        let mut spare = BTreeMap::<_, Vec<_>>::new();
        for pod in snapshot.pods.iter().filter(|pod| is_usable(pod, snapshot.settings)) {
            spare.entry(pod.kind).or_default().push(pod);
        }
        spare
            .values_mut()
            .for_each(|pods| pods.sort_by_key(|pod| (pod.phase != Phase::Ready, std::cmp::Reverse(pod.age))));
        let is_load =
            |pod: &&PodView| pod.phase == Phase::Starting && pod.age < SLOW_START && !pod.is_unschedulable;
        let starting = snapshot.pods.iter().filter(is_load).count();
        Self {
            snapshot,
            spare,
            starting,
            retried: BTreeSet::new(),
            is_short_of_room: false,
            actions: Vec::new(),
        }
    }

    fn take(&mut self, kind: &Kind, phase: Phase) -> Option<&'a PodView<'a>> {
        let pods = self.spare.get_mut(kind)?;
        Some(pods.remove(pods.iter().position(|pod| pod.phase == phase)?))
    }

    fn serve(&mut self, waiter: &WaiterView<'_>) -> bool {
        let pod = waiter.kinds.iter().find_map(|kind| self.take(kind, Phase::Ready));
        self.actions.extend(pod.map(|pod| Action::Hand { waiter: waiter.id, pod: pod.name.into() }));
        pod.is_some()
    }

    /// Sees to it that a Pod is on its way for `waiter`, or gives up.
    fn provide_for(&mut self, waiter: &WaiterView<'a>) {
        let Some(kind) = waiter.kinds.last() else { return };
        let trouble = self.snapshot.troubles.get(kind).copied();
        // Trouble from before the run came may have been mended, so the run gets a try of its own.
        let witnessed = trouble.filter(|trouble| trouble.age <= waiter.waited);
        let is_hopeless = witnessed.is_some_and(|trouble| match trouble.reason {
            Reason::NoCapacity => {
                waiter.waited > CAPACITY_PATIENCE && !self.any(&[Phase::Leased, Phase::Spent])
            }
            // One crash may be chance.
            Reason::StartFailed => trouble.count > 1,
            Reason::PodRefused | Reason::ImageUnavailable | Reason::IsolationFailed => true,
        });
        if is_hopeless || waiter.is_late {
            return self.actions.push(Action::Refuse { waiter: waiter.id });
        }
        if witnessed.is_some_and(|trouble| trouble.reason == Reason::NoCapacity) {
            self.make_room();
        }
        let may_try = trouble.is_none_or(|trouble| trouble.age >= RETRY && !self.retried.contains(kind));
        if self.take(kind, Phase::Starting).is_none()
            && may_try
            && self.starting < self.snapshot.settings.start_concurrency
        {
            self.create(kind);
        }
    }

    /// Gives up one idle Pod at a time. They are all of other kinds, or the waiter would have been served.
    fn make_room(&mut self) {
        if std::mem::replace(&mut self.is_short_of_room, true)
            || self.any(&[Phase::Spent, Phase::Terminating])
        {
            return;
        }
        let fullest = self
            .spare
            .iter()
            .max_by_key(|(_, pods)| pods.iter().filter(|pod| pod.phase == Phase::Ready).count());
        let pod = fullest.map(|(kind, _)| *kind).and_then(|kind| self.take(kind, Phase::Ready));
        self.actions.extend(pod.map(|pod| Action::Delete(pod.name.into())));
    }

    fn remove_useless(&mut self) {
        let snapshot = self.snapshot;
        let useless = snapshot.pods.iter().filter(|pod| match pod.phase {
            Phase::Starting | Phase::Ready => !is_usable(pod, snapshot.settings),
            Phase::Spent => true,
            Phase::Leased | Phase::Terminating => false,
        });
        // A Pod that is pulling its image is left to finish, or a slow pull would never end.
        let surplus = (self.spare.iter())
            .flat_map(|(kind, pods)| {
                pods.iter().skip(snapshot.targets.get(*kind).map_or(0, |target| *target as usize))
            })
            .filter(|pod| pod.is_unschedulable || (pod.phase == Phase::Ready && pod.in_phase > SURPLUS_TIME));
        self.actions.extend(useless.chain(surplus.copied()).map(|pod| Action::Delete(pod.name.into())));
    }

    /// Fills the emptiest pools first.
    fn refill(&mut self) {
        let snapshot = self.snapshot;
        let mut wanted = Vec::new();
        for (kind, target) in snapshot.targets {
            let have = self.spare.get(kind).map_or(0, Vec::len);
            let room = match snapshot.troubles.get(kind) {
                None => usize::MAX,
                Some(trouble) => {
                    usize::from(trouble.age >= backoff(trouble.count) && !self.retried.contains(kind))
                }
            };
            wanted.extend((have..*target as usize).take(room).map(|place| (place, kind)));
        }
        wanted.sort();
        let room = snapshot.settings.refill_concurrency.saturating_sub(self.starting);
        wanted.into_iter().take(room).for_each(|(_, kind)| self.create(kind));
    }

    fn create(&mut self, kind: &'a Kind) {
        self.starting += 1;
        self.retried.insert(kind);
        self.actions.push(Action::Create(kind.clone()));
    }

    fn any(&self, phases: &[Phase]) -> bool {
        let is_stuck = |pod: &PodView| pod.phase == Phase::Terminating && pod.in_phase > CAPACITY_PATIENCE;
        self.snapshot.pods.iter().any(|pod| phases.contains(&pod.phase) && !is_stuck(pod))
    }
}

/// A Pod is retired while a longest run still fits before its own deadline.
fn is_usable(pod: &PodView<'_>, settings: &PoolSettings) -> bool {
    matches!(pod.phase, Phase::Starting | Phase::Ready)
        && pod.is_current
        && pod.age.as_secs() < settings.max_idle_seconds.into()
}

fn backoff(failures: u32) -> Duration {
    Duration::from_secs(1 << failures.min(4))
}

#[cfg(test)]
#[path = "decide_tests.rs"]
mod tests;
