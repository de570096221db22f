use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::PodState::*;
use super::*;

static KEYS: LazyLock<[PoolKey; 2]> = LazyLock::new(|| {
    ["data", "plain"].map(|pool| PoolKey {
        runner: "py".into(),
        pool: pool.into(),
        memory_mb: 1,
        network: false,
    })
});
static TENANTS: LazyLock<Vec<Tenant>> = LazyLock::new(|| {
    (0..10)
        .map(|number| Tenant {
            namespace: number.to_string(),
            caller: None,
        })
        .collect()
});
const DATA: usize = 0;
const PLAIN: usize = 1;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn pod(name: &str, key: usize, state: PodState, age: u64) -> PodView<'_> {
    let age = seconds(age);
    PodView {
        name,
        key: &KEYS[key],
        state,
        age,
        in_state: age,
        is_current: true,
        is_unschedulable: false,
        is_running: state != Starting,
    }
}

fn unschedulable(name: &str, key: usize, age: u64) -> PodView<'_> {
    PodView {
        is_unschedulable: true,
        ..pod(name, key, Starting, age)
    }
}

/// It prefers `key`, and takes a plain Pod too.
fn waiter(id: u64, key: usize, tenant: u64, waited: u64) -> WaiterView<'static> {
    WaiterView {
        id,
        keys: &KEYS[key..],
        tenant: &TENANTS[tenant as usize],
        tenant_last_served: tenant,
        turn: 0,
        waited: seconds(waited),
        time_left: seconds(25),
    }
}

#[derive(Default)]
struct Case<'a> {
    pods: Vec<PodView<'a>>,
    waiters: Vec<WaiterView<'a>>,
    /// The pool that each wants. Only the data pool may be emptied.
    borrowers: Vec<usize>,
    target: u32,
    /// Of the plain pool: reason, age and count.
    failure: Option<(Reason, u64, u32)>,
    start_interval: Option<Duration>,
    is_busy: bool,
}

impl Case<'_> {
    fn actions(self) -> Vec<Action> {
        let failure = self.failure.map(|(reason, age, count)| {
            (
                &KEYS[PLAIN],
                FailureView {
                    reason,
                    age: seconds(age),
                    count,
                },
            )
        });
        decide(&PoolView {
            pods: self.pods,
            waiters: self.waiters,
            borrowers: (0..)
                .zip(self.borrowers)
                .map(|(id, key)| BorrowerView {
                    id,
                    key: &KEYS[key],
                    may_take_last: key == DATA,
                })
                .collect(),
            targets: &[(KEYS[PLAIN].clone(), self.target)].into(),
            failures: failure.into_iter().collect(),
            start_interval: self.start_interval,
            is_busy: self.is_busy,
            settings: &PoolSettings::default(),
        })
    }

    fn plan(self) -> String {
        let words = self.actions().into_iter().map(|action| match action {
            Action::Assign { waiter, pod } => format!("{pod}>{waiter}"),
            Action::Refuse { waiter } => format!("refuse:{waiter}"),
            Action::Shed {
                waiter,
                expected_wait,
            } => format!("shed:{waiter}@{}", expected_wait.as_secs()),
            Action::Lend { borrower, pod } => format!("{pod}~{borrower}"),
            Action::Decline { borrower } => format!("decline:{borrower}"),
            Action::Create(key) => format!("+{}", key.pool),
            Action::Delete(pod) => format!("-{pod}"),
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_pod_is_lent_only_when_no_run_needs_it() {
    let ready = |names: &[&'static str]| {
        names
            .iter()
            .map(|name| pod(name, PLAIN, Ready, 1))
            .collect()
    };
    let case = |pods| Case {
        pods,
        borrowers: vec![PLAIN],
        target: 2,
        ..Case::default()
    };
    assert_eq!(case(ready(&["a", "b"])).plan(), "a~0 +plain");
    assert_eq!(case(ready(&["a"])).plan(), "+plain", "the last one stays");
    assert_eq!(
        Case {
            target: 1,
            ..case(ready(&["a"]))
        }
        .plan(),
        "+plain",
        "one more is started for it"
    );
    assert_eq!(
        Case {
            is_busy: true,
            ..case(ready(&["a", "b"]))
        }
        .plan(),
        ""
    );

    let data = || Case {
        borrowers: vec![DATA],
        pods: vec![pod("d", DATA, Ready, 1)],
        ..Case::default()
    };
    assert_eq!(data().plan(), "d~0");
    assert_eq!(
        Case {
            waiters: vec![waiter(1, PLAIN, 0, 0)],
            ..data()
        }
        .plan(),
        "+plain"
    );
}

#[test]
fn prepared_pods_are_the_first_to_go_when_room_is_short() {
    let full = || Case {
        pods: vec![
            pod("new", PLAIN, Prepared, 1),
            pod("old", PLAIN, Prepared, 9),
            pod("idle", DATA, Ready, 1),
        ],
        failure: Some((Reason::NoCapacity, 0, 1)),
        ..Case::default()
    };
    assert_eq!(
        Case {
            waiters: vec![waiter(1, PLAIN, 0, 1)],
            ..full()
        }
        .plan(),
        "-old"
    );
    assert_eq!(
        Case {
            target: 1,
            borrowers: vec![DATA],
            ..full()
        }
        .plan(),
        "-old decline:0"
    );
    assert_eq!(full().plan(), "");
}

#[test]
fn a_run_whose_turn_would_come_too_late_is_refused_at_once_and_another_tenant_is_not() {
    let waiters = || {
        (1..=5)
            .map(|id| waiter(id, PLAIN, 1, 0))
            .chain([waiter(6, PLAIN, 2, 0)])
            .collect()
    };
    let refusals = |start_interval| {
        let plan = Case {
            waiters: waiters(),
            start_interval,
            ..Case::default()
        }
        .plan();
        plan.replace("+plain", "").trim().to_owned()
    };
    assert_eq!(refusals(Some(seconds(10))), "shed:4@40 shed:5@40");
    assert_eq!(refusals(Some(seconds(1))), "");
    assert_eq!(refusals(None), "");
}

#[test]
fn runs_that_wait_for_a_stalled_pod_cause_no_early_refusal() {
    let plan = Case {
        pods: vec![pod("pulling", PLAIN, Starting, 30)],
        waiters: (1..=6).map(|id| waiter(id, PLAIN, 1, 0)).collect(),
        start_interval: Some(seconds(10)),
        ..Case::default()
    }
    .plan();
    assert!(!plan.contains("shed"), "{plan}");
}

#[test]
fn a_warm_run_gets_the_oldest_pod_and_chores_wait() {
    let pods = vec![
        pod("new", PLAIN, Ready, 1),
        pod("old", PLAIN, Ready, 9),
        pod("used", PLAIN, Spent, 1),
    ];
    assert_eq!(
        Case {
            pods,
            waiters: vec![waiter(1, PLAIN, 0, 0)],
            target: 3,
            ..Case::default()
        }
        .plan(),
        "old>1"
    );
    let idle = |is_busy| {
        Case {
            pods: vec![pod("used", PLAIN, Spent, 1)],
            target: 3,
            is_busy,
            ..Case::default()
        }
        .plan()
    };
    assert_eq!(
        (idle(true).as_str(), idle(false).as_str()),
        ("", "-used +plain +plain")
    );
}

#[test]
fn a_special_run_falls_back_but_a_plain_one_leaves_special_pods_alone() {
    let plan = |have, want| {
        Case {
            pods: vec![pod("p", have, Ready, 1)],
            waiters: vec![waiter(1, want, 0, 0)],
            ..Case::default()
        }
        .plan()
    };
    assert_eq!(
        (plan(PLAIN, DATA).as_str(), plan(DATA, PLAIN).as_str()),
        ("p>1", "+plain")
    );
}

#[test]
fn a_flood_does_not_starve_another_tenant() {
    let waiters = vec![
        waiter(1, PLAIN, 7, 3),
        waiter(2, PLAIN, 7, 2),
        waiter(3, PLAIN, 7, 1),
        waiter(4, PLAIN, 2, 0),
    ];
    let pods = vec![
        pod("a", PLAIN, Ready, 2),
        pod("b", PLAIN, Ready, 1),
        pod("c", PLAIN, Starting, 1),
    ];
    assert_eq!(
        Case {
            pods,
            waiters,
            ..Case::default()
        }
        .plan(),
        "a>4 b>1 +plain"
    );
}

#[test]
fn starts_are_bounded() {
    let waiters = (0..30).map(|id| waiter(id, PLAIN, 0, 0)).collect();
    assert_eq!(
        Case {
            waiters,
            target: 3,
            ..Case::default()
        }
        .actions()
        .len(),
        PoolSettings::default().start_concurrency
    );
}

#[test]
fn outdated_aged_and_surplus_pods_go_but_a_slow_pull_stays() {
    let outdated = PodView {
        is_current: false,
        ..pod("outdated", PLAIN, Ready, 1)
    };
    let pods = vec![
        outdated,
        pod("aged", PLAIN, Ready, 3600),
        pod("spare", DATA, Ready, 11),
        pod("pulling", DATA, Starting, 200),
    ];
    assert_eq!(
        Case {
            pods,
            waiters: vec![waiter(1, PLAIN, 0, 0)],
            ..Case::default()
        }
        .plan(),
        "+plain -outdated -aged -spare"
    );
}

#[test]
fn trouble_refuses_only_the_runs_that_saw_it() {
    for (failure, waited, expected) in [
        ((Reason::ImageUnavailable, 1, 1), 2, "refuse:1"),
        ((Reason::ImageUnavailable, 3, 1), 2, "+plain"),
        ((Reason::StartFailed, 1, 1), 2, "+plain"),
        ((Reason::StartFailed, 1, 2), 2, "refuse:1"),
        ((Reason::NoCapacity, 1, 9), 2, "+plain"),
        ((Reason::NoCapacity, 1, 9), 7, "refuse:1"),
    ] {
        let case = Case {
            waiters: vec![waiter(1, PLAIN, 0, waited)],
            failure: Some(failure),
            ..Case::default()
        };
        assert_eq!(case.plan(), expected, "{failure:?} after {waited} s");
    }
}

#[test]
fn a_full_quota_is_waited_out_or_freed() {
    let plan = |pod, waited| {
        let failure = Some((Reason::NoCapacity, 0, 3));
        Case {
            pods: vec![pod],
            waiters: vec![waiter(1, PLAIN, 0, waited)],
            target: 3,
            failure,
            ..Case::default()
        }
        .plan()
    };
    assert_eq!(plan(pod("running", PLAIN, InUse, 9), 20), "");
    assert_eq!(plan(pod("idle", DATA, Ready, 1), 1), "-idle");
}

#[test]
fn a_run_whose_pod_has_no_node_waits_until_its_deadline_and_empties_no_pool() {
    let plan = |own, time_left| {
        Case {
            pods: vec![own, pod("idle", DATA, Ready, 1)],
            waiters: vec![WaiterView {
                time_left: seconds(time_left),
                ..waiter(1, PLAIN, 0, 90)
            }],
            failure: Some((Reason::NoCapacity, 0, 1)),
            ..Case::default()
        }
        .plan()
    };
    assert_eq!(plan(unschedulable("own", PLAIN, 90), 1), "");
    assert_eq!(plan(unschedulable("own", PLAIN, 90), 0), "refuse:1");
    let just_scheduled = PodView {
        age: seconds(90),
        ..pod("own", PLAIN, Starting, 1)
    };
    assert_eq!(plan(just_scheduled, 1), "");
}

#[test]
fn a_few_pods_without_a_node_are_kept_for_the_autoscaler_unless_a_run_needs_their_quota() {
    let case = |ages: &[u64]| Case {
        pods: (["a", "b", "c", "d", "e"].iter().zip(ages))
            .map(|(name, age)| unschedulable(name, DATA, *age))
            .collect(),
        ..Case::default()
    };
    assert_eq!(case(&[299, 300]).plan(), "-b");
    assert_eq!(case(&[9, 1, 2, 3, 4]).plan(), "-a");
    let over_quota = Case {
        waiters: vec![waiter(1, PLAIN, 0, 1)],
        failure: Some((Reason::NoCapacity, 0, 1)),
        ..case(&[1])
    };
    assert_eq!(over_quota.plan(), "-a");
}

#[test]
fn a_pod_that_is_kept_for_the_autoscaler_does_not_end_lending() {
    let plan = |target| {
        Case {
            pods: vec![
                unschedulable("kept", PLAIN, 90),
                pod("idle", DATA, Ready, 1),
            ],
            target,
            borrowers: vec![DATA],
            failure: Some((Reason::NoCapacity, 0, 1)),
            ..Case::default()
        }
        .plan()
    };
    assert_eq!(plan(0), "idle~0");
    assert_eq!(plan(1), "decline:0", "its pool wants it, so room is short");
}

#[test]
fn a_stuck_pod_is_replaced_but_slow_pulls_do_not_multiply() {
    let plan = |count, is_running| {
        Case {
            pods: (["a", "b", "c"].iter().take(count))
                .map(|name| PodView {
                    is_running,
                    ..pod(name, PLAIN, Starting, 20)
                })
                .collect(),
            waiters: vec![waiter(1, PLAIN, 0, 0)],
            ..Case::default()
        }
        .plan()
    };
    assert_eq!(
        [1, 2, 3].map(|count| plan(count, false)),
        ["+plain", "+plain", ""]
    );
    assert_eq!(plan(1, true), "", "its launcher is warming up");
}

#[test]
fn a_failing_pool_backs_off() {
    let plan = |age| {
        Case {
            target: 3,
            failure: Some((Reason::StartFailed, age, 3)),
            ..Case::default()
        }
        .plan()
    };
    assert_eq!((plan(7).as_str(), plan(8).as_str()), ("", "+plain"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Any mix at all, which covers a stale or reordered view.
    #[test]
    fn no_pod_or_run_is_dealt_with_twice_and_only_ready_pods_are_handed(
        pods in prop::collection::vec((0..2_usize, 0..6_usize, 0..4000_u64, any::<bool>()), 0..12),
        waiters in prop::collection::vec((0..2_usize, 0..3_u64, 0..30_u64), 0..12),
        borrowers in prop::collection::vec(0..2_usize, 0..3),
        target in 0..4_u32,
        failure in prop::option::of((Just(Reason::NoCapacity), 0..9_u64, 1..4_u32)),
    ) {
        let names: Vec<_> = (0..pods.len()).map(|index| index.to_string()).collect();
        let view = |index: usize| {
            let (key, state, age, is_current) = pods[index];
            PodView { is_current, ..pod(&names[index], key, [Starting, Ready, InUse, Spent, Terminating, Prepared][state], age) }
        };
        let waiters = waiters.iter().zip(0..).map(|(&(key, tenant, waited), id)| waiter(id, key, tenant, waited)).collect();
        let (mut seen_pods, mut seen_waiters) = (BTreeSet::new(), BTreeSet::new());
        for action in (Case { start_interval: None, pods: (0..pods.len()).map(view).collect(), waiters, borrowers, target, failure, is_busy: false }).actions() {
            match action {
                Action::Assign { waiter, pod } => {
                    let handed = view(pod.parse().unwrap());
                    prop_assert!(handed.state == Ready && handed.is_current);
                    prop_assert!(seen_pods.insert(pod) && seen_waiters.insert(waiter));
                }
                Action::Delete(pod) => prop_assert!(view(pod.parse().unwrap()).state != InUse && seen_pods.insert(pod)),
                Action::Refuse { waiter } | Action::Shed { waiter, .. } => prop_assert!(seen_waiters.insert(waiter)),
                Action::Lend { pod, .. } => prop_assert!(view(pod.parse().unwrap()).state == Ready && seen_pods.insert(pod)),
                Action::Create(_) | Action::Decline { .. } => {}
            }
        }
    }
}
