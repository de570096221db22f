//! What to do about the Pods, as a function of a snapshot.

mod lending;
mod stalled;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sandglass_crds::{PoolSettings, Tenant};

use self::stalled::{is_actively_starting, stuck_pods, unwanted_pending};
use super::lifecycle::PodState;
use crate::sandbox::{PoolKey, Reason};

/// Starting and removing Pods costs far more CPU than a short run, so both wait until no run has started or ended
/// for this long.
pub const DEBOUNCE: Duration = Duration::from_millis(120);
/// The longest that they wait for such a pause.
pub const MAX_DEFERRAL: Duration = Duration::from_secs(1);
/// A run is refused early only if its expected wait is this many times what it has left, since that is an estimate.
const SHED_MARGIN: f32 = 1.25;
/// A ready Pod beyond the target gets this long to be wanted after all.
const SURPLUS_TIME: Duration = Duration::from_secs(10);
/// How long a run waits for room under the quota when no other run is about to make any.
const CAPACITY_TIMEOUT: Duration = Duration::from_secs(6);
/// The least time between tries on behalf of a waiting run.
const RETRY: Duration = Duration::from_millis(300);

pub struct PodView<'a> {
    pub name: &'a str,
    pub key: &'a PoolKey,
    pub state: PodState,
    pub age: Duration,
    pub in_state: Duration,
    /// Made from the Runner and the settings as they are now.
    pub is_current: bool,
    pub is_unschedulable: bool,
    /// Its container has started.
    pub is_running: bool,
}

pub struct WaiterView<'a> {
    pub id: u64,
    pub keys: &'a [PoolKey],
    pub tenant: &'a Tenant,
    /// A sequence number, or 0 if the tenant has not been served since it began to wait.
    pub tenant_last_served: u64,
    /// Orders the runs of one tenant, so that its users take turns.
    pub turn: u64,
    pub waited: Duration,
    pub time_left: Duration,
}

pub struct BorrowerView<'a> {
    pub id: u64,
    pub key: &'a PoolKey,
    pub may_take_last: bool,
}

#[derive(Clone, Copy)]
pub struct FailureView {
    pub reason: Reason,
    pub age: Duration,
    /// Failures in a row.
    pub count: u32,
}

pub struct PoolView<'a> {
    pub pods: Vec<PodView<'a>>,
    /// In order of arrival.
    pub waiters: Vec<WaiterView<'a>>,
    /// Those who want a Pod to prepare, in order of arrival.
    pub borrowers: Vec<BorrowerView<'a>>,
    pub targets: &'a BTreeMap<PoolKey, u32>,
    pub failures: BTreeMap<&'a PoolKey, FailureView>,
    /// The time from one new Pod to the next, once a backlog has shown it.
    pub start_interval: Option<Duration>,
    /// Runs are starting or ending, so refills and deletes should wait.
    pub is_busy: bool,
    pub settings: &'a PoolSettings,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Assign {
        waiter: u64,
        pod: String,
    },
    /// Its time is up, or its Pods do not start.
    Refuse {
        waiter: u64,
    },
    /// Its turn would come too late.
    Shed {
        waiter: u64,
        expected_wait: Duration,
    },
    Lend {
        borrower: u64,
        pod: String,
    },
    /// There is no room to spare, or its Pods do not start.
    Decline {
        borrower: u64,
    },
    Create(PoolKey),
    Delete(String),
}

pub fn decide(view: &PoolView<'_>) -> Vec<Action> {
    let mut planner = Planner::new(view);
    let unserved: Vec<_> = fair_order(&view.waiters)
        .into_iter()
        .filter(|waiter| !planner.serve(waiter))
        .collect();
    let has_assigned = !planner.actions.is_empty();
    let mut ahead = 0;
    for waiter in &unserved {
        let expected_wait = view.start_interval.unwrap_or_default() * ahead;
        if planner.is_stalled(waiter) {
            // It takes no start from those behind it, and its own refusal names the real cause.
            planner.provide_for(waiter);
        } else if expected_wait > waiter.time_left.mul_f32(SHED_MARGIN) {
            planner.actions.push(Action::Shed {
                waiter: waiter.id,
                expected_wait,
            });
        } else {
            planner.provide_for(waiter);
            ahead += 1;
        }
    }
    if !unserved.is_empty() || !(view.is_busy || has_assigned) {
        // Preparing takes Pods and CPU, so it waits for as long as any run does.
        let borrowers = if unserved.is_empty() {
            planner.lend()
        } else {
            Vec::new()
        };
        planner.remove_useless();
        // A refill would take the room, or the CPU, that a waiting run needs.
        if !planner.is_short_of_room {
            planner.refill();
            planner.provide_for_borrowers(&borrowers);
        }
    }
    planner.actions
}

/// Round-robin between tenants, starting with the one served longest ago; by turn and then by arrival within each.
fn fair_order<'a, 'b>(waiters: &'a [WaiterView<'b>]) -> Vec<&'a WaiterView<'b>> {
    let mut counts = BTreeMap::<_, u32>::new();
    let mut ranked = Vec::new();
    let mut by_turn: Vec<_> = waiters.iter().collect();
    by_turn.sort_by_key(|waiter| (waiter.turn, waiter.id));
    for waiter in by_turn {
        let round = counts.entry(waiter.tenant).or_default();
        ranked.push((*round, waiter));
        *round += 1;
    }
    ranked.sort_by_key(|(round, waiter)| (*round, waiter.tenant_last_served, waiter.id));
    ranked.into_iter().map(|(_, waiter)| waiter).collect()
}

struct Planner<'a> {
    view: &'a PoolView<'a>,
    /// Usable Pods that nobody has been promised, by key: ready ones first, and the oldest first.
    spare: BTreeMap<&'a PoolKey, Vec<&'a PodView<'a>>>,
    starting: usize,
    /// Keys with a new Pod that no node is at work starting.
    stalled: BTreeSet<&'a PoolKey>,
    /// Keys whose Pods are failing, and that have had their one try.
    retried: BTreeSet<&'a PoolKey>,
    is_short_of_room: bool,
    is_short_of_quota: bool,
    actions: Vec<Action>,
}

impl<'a> Planner<'a> {
    fn new(view: &'a PoolView<'a>) -> Self {
        let mut spare = BTreeMap::<_, Vec<_>>::new();
        let stuck = stuck_pods(view);
        let is_supply = |pod: &&PodView| is_usable(pod, view.settings) && !stuck.contains(pod.name);
        for pod in view.pods.iter().filter(is_supply) {
            spare.entry(pod.key).or_default().push(pod);
        }
        spare.values_mut().for_each(|pods| {
            pods.sort_by_key(|pod| (pod.state != PodState::Ready, std::cmp::Reverse(pod.age)))
        });
        let starting = view
            .pods
            .iter()
            .filter(|pod| is_actively_starting(pod))
            .count();
        let stalled = (view.pods.iter())
            .filter(|pod| pod.state == PodState::Starting && !is_actively_starting(pod))
            .map(|pod| pod.key)
            .collect();
        Self {
            view,
            spare,
            starting,
            stalled,
            retried: BTreeSet::new(),
            is_short_of_room: false,
            is_short_of_quota: false,
            actions: Vec::new(),
        }
    }

    fn take(&mut self, key: &PoolKey, state: PodState) -> Option<&'a PodView<'a>> {
        let pods = self.spare.get_mut(key)?;
        Some(pods.remove(pods.iter().position(|pod| pod.state == state)?))
    }

    fn serve(&mut self, waiter: &WaiterView<'_>) -> bool {
        let pod = waiter
            .keys
            .iter()
            .find_map(|key| self.take(key, PodState::Ready));
        self.actions.extend(pod.map(|pod| Action::Assign {
            waiter: waiter.id,
            pod: pod.name.into(),
        }));
        pod.is_some()
    }

    /// Whether `waiter` is held up by its own kind of Pod, which fails, cannot be scheduled or waits for its image.
    fn is_stalled(&self, waiter: &WaiterView<'_>) -> bool {
        (waiter.keys.last())
            .is_some_and(|key| self.view.failures.contains_key(key) || self.stalled.contains(key))
    }

    /// Sees to it that a Pod is on its way for `waiter`, or gives up.
    fn provide_for(&mut self, waiter: &WaiterView<'a>) {
        let Some(key) = waiter.keys.last() else {
            return;
        };
        let failure = self.view.failures.get(key).copied();
        // A failure from before the run came may have been mended, so the run gets a try of its own.
        let witnessed = failure.filter(|failure| failure.age <= waiter.waited);
        let may_get_room = waiter.waited <= CAPACITY_TIMEOUT
            || self.any(&[PodState::InUse, PodState::Inherited, PodState::Spent]);
        // A Pod that exists has passed the quota, and an autoscaler may yet add a node for it.
        let has_pod =
            (self.view.pods.iter()).any(|pod| pod.state == PodState::Starting && pod.key == key);
        let is_hopeless = witnessed.is_some_and(|failure| match failure.reason {
            Reason::NoCapacity => !may_get_room && !has_pod,
            // One crash may be chance.
            Reason::StartFailed => failure.count > 1,
            Reason::PodRefused | Reason::ImageUnavailable | Reason::IsolationFailed => true,
        });
        if is_hopeless || waiter.time_left.is_zero() {
            return self.actions.push(Action::Refuse { waiter: waiter.id });
        }
        if may_get_room && witnessed.is_some_and(|failure| failure.reason == Reason::NoCapacity) {
            self.is_short_of_quota |= !has_pod;
            self.make_room();
        }
        let may_try =
            failure.is_none_or(|failure| failure.age >= RETRY && !self.retried.contains(key));
        if self.take(key, PodState::Starting).is_none()
            && may_try
            && self.starting < self.view.settings.start_concurrency
        {
            self.create(key);
        }
    }

    /// Gives up one idle Pod at a time, prepared ones first. The others have other keys, or the waiter would have
    /// been served.
    fn make_room(&mut self) {
        if std::mem::replace(&mut self.is_short_of_room, true)
            || self.any(&[PodState::Spent, PodState::Terminating])
            || self.evict_oldest()
        {
            return;
        }
        let fullest = self.spare.iter().max_by_key(|(_, pods)| {
            pods.iter()
                .filter(|pod| pod.state == PodState::Ready)
                .count()
        });
        let pod = fullest
            .map(|(key, _)| *key)
            .and_then(|key| self.take(key, PodState::Ready));
        self.actions
            .extend(pod.map(|pod| Action::Delete(pod.name.into())));
    }

    fn remove_useless(&mut self) {
        let view = self.view;
        let useless = view.pods.iter().filter(|pod| match pod.state {
            PodState::Starting | PodState::Ready => !is_usable(pod, view.settings),
            PodState::Prepared => !pod.is_current,
            PodState::Spent => true,
            PodState::InUse | PodState::Inherited | PodState::Terminating => false,
        });
        // A Pod that is pulling its image is left to finish, or a slow pull would never end.
        let surplus = (self.spare.iter()).flat_map(|(key, pods)| {
            let target = view.targets.get(*key).map_or(0, |target| *target as usize);
            pods.iter().copied().skip(target)
        });
        let idle = (surplus.clone())
            .filter(|pod| pod.state == PodState::Ready && pod.in_state > SURPLUS_TIME);
        self.actions.extend(
            useless
                .chain(idle)
                .chain(unwanted_pending(surplus, self.is_short_of_quota))
                .map(|pod| Action::Delete(pod.name.into())),
        );
    }

    /// Fills the emptiest pools first.
    fn refill(&mut self) {
        let view = self.view;
        let mut wanted = Vec::new();
        for (key, target) in view.targets {
            let have = self.spare.get(key).map_or(0, Vec::len);
            let room = match view.failures.get(key) {
                None => usize::MAX,
                Some(failure) => usize::from(
                    failure.age >= backoff(failure.count) && !self.retried.contains(key),
                ),
            };
            wanted.extend(
                (have..*target as usize)
                    .take(room)
                    .map(|place| (place, key)),
            );
        }
        wanted.sort();
        let room = view
            .settings
            .refill_concurrency
            .saturating_sub(self.starting);
        wanted
            .into_iter()
            .take(room)
            .for_each(|(_, key)| self.create(key));
    }

    fn create(&mut self, key: &'a PoolKey) {
        self.starting += 1;
        self.retried.insert(key);
        self.actions.push(Action::Create(key.clone()));
    }

    fn any(&self, states: &[PodState]) -> bool {
        let is_stuck =
            |pod: &PodView| pod.state == PodState::Terminating && pod.in_state > CAPACITY_TIMEOUT;
        self.view
            .pods
            .iter()
            .any(|pod| states.contains(&pod.state) && !is_stuck(pod))
    }
}

/// A Pod is retired while a longest run still fits before its own deadline.
fn is_usable(pod: &PodView<'_>, settings: &PoolSettings) -> bool {
    matches!(pod.state, PodState::Starting | PodState::Ready)
        && pod.is_current
        && pod.age.as_secs() < settings.max_idle_seconds.into()
}

fn backoff(failures: u32) -> Duration {
    Duration::from_secs(1 << failures.min(4))
}

#[cfg(test)]
mod tests;
