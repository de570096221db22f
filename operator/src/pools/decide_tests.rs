use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Phase::*;
use super::*;

static KINDS: LazyLock<[Kind; 2]> = LazyLock::new(|| {
    ["data", "plain"].map(|pool| Kind {
        runner: "py".into(),
        pool: pool.into(),
        memory_mb: 1,
        network: false,
    })
});
const DATA: usize = 0;
const PLAIN: usize = 1;

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn pod(name: &str, kind: usize, phase: Phase, age: u64) -> PodView<'_> {
    let age = seconds(age);
    PodView { name, kind: &KINDS[kind], phase, age, in_phase: age, is_current: true, is_unschedulable: false }
}

/// It prefers `kind`, and takes a plain Pod too.
fn waiter(id: u64, kind: usize, tenant: u64, waited: u64) -> WaiterView<'static> {
    WaiterView {
        id,
        kinds: &KINDS[kind..],
        tenant: (tenant, tenant),
        waited: seconds(waited),
        is_late: false,
    }
}

#[derive(Default)]
struct Case<'a> {
    pods: Vec<PodView<'a>>,
    waiters: Vec<WaiterView<'a>>,
    target: u32,
    /// Of the plain kind: reason, age and count.
    trouble: Option<(Reason, u64, u32)>,
    is_busy: bool,
}

impl Case<'_> {
    fn actions(self) -> Vec<Action> {
        let trouble = self
            .trouble
            .map(|(reason, age, count)| (&KINDS[PLAIN], TroubleView { reason, age: seconds(age), count }));
        decide(&Snapshot {
            pods: self.pods,
            waiters: self.waiters,
            targets: &[(KINDS[PLAIN].clone(), self.target)].into(),
            troubles: trouble.into_iter().collect(),
            is_busy: self.is_busy,
            settings: &PoolSettings::default(),
        })
    }

    fn plan(self) -> String {
        let words = self.actions().into_iter().map(|action| match action {
            Action::Hand { waiter, pod } => format!("{pod}>{waiter}"),
            Action::Refuse { waiter } => format!("refuse:{waiter}"),
            Action::Create(kind) => format!("+{}", kind.pool),
            Action::Delete(pod) => format!("-{pod}"),
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn a_warm_run_gets_the_oldest_pod_and_chores_wait() {
    let pods = vec![pod("new", PLAIN, Ready, 1), pod("old", PLAIN, Ready, 9), pod("used", PLAIN, Spent, 1)];
    assert_eq!(
        Case { pods, waiters: vec![waiter(1, PLAIN, 0, 0)], target: 3, ..Case::default() }.plan(),
        "old>1"
    );
    let idle = |is_busy| {
        Case { pods: vec![pod("used", PLAIN, Spent, 1)], target: 3, is_busy, ..Case::default() }.plan()
    };
    assert_eq!((idle(true).as_str(), idle(false).as_str()), ("", "-used +plain +plain"));
}

#[test]
fn a_special_run_falls_back_but_a_plain_one_leaves_special_pods_alone() {
    let plan = |have, want| {
        Case { pods: vec![pod("p", have, Ready, 1)], waiters: vec![waiter(1, want, 0, 0)], ..Case::default() }
            .plan()
    };
    assert_eq!((plan(PLAIN, DATA).as_str(), plan(DATA, PLAIN).as_str()), ("p>1", "+plain"));
}

#[test]
fn a_flood_does_not_starve_another_tenant() {
    let waiters =
        vec![waiter(1, PLAIN, 7, 3), waiter(2, PLAIN, 7, 2), waiter(3, PLAIN, 7, 1), waiter(4, PLAIN, 2, 0)];
    let pods = vec![pod("a", PLAIN, Ready, 2), pod("b", PLAIN, Ready, 1), pod("c", PLAIN, Starting, 1)];
    assert_eq!(Case { pods, waiters, ..Case::default() }.plan(), "a>4 b>1 +plain");
}

#[test]
fn starts_are_bounded() {
    let waiters = (0..30).map(|id| waiter(id, PLAIN, 0, 0)).collect();
    assert_eq!(
        Case { waiters, target: 3, ..Case::default() }.actions().len(),
        PoolSettings::default().start_concurrency
    );
}

#[test]
fn outdated_aged_and_surplus_pods_go_but_a_slow_pull_stays() {
    let outdated = PodView { is_current: false, ..pod("outdated", PLAIN, Ready, 1) };
    let pods = vec![
        outdated,
        pod("aged", PLAIN, Ready, 3600),
        pod("spare", DATA, Ready, 11),
        pod("pulling", DATA, Starting, 200),
    ];
    assert_eq!(
        Case { pods, waiters: vec![waiter(1, PLAIN, 0, 0)], ..Case::default() }.plan(),
        "+plain -outdated -aged -spare"
    );
}

#[test]
fn trouble_refuses_only_the_runs_that_saw_it() {
    for (trouble, waited, expected) in [
        ((Reason::ImageUnavailable, 1, 1), 2, "refuse:1"),
        ((Reason::ImageUnavailable, 3, 1), 2, "+plain"),
        ((Reason::StartFailed, 1, 1), 2, "+plain"),
        ((Reason::StartFailed, 1, 2), 2, "refuse:1"),
        ((Reason::NoCapacity, 1, 9), 2, "+plain"),
        ((Reason::NoCapacity, 1, 9), 7, "refuse:1"),
    ] {
        let case =
            Case { waiters: vec![waiter(1, PLAIN, 0, waited)], trouble: Some(trouble), ..Case::default() };
        assert_eq!(case.plan(), expected, "{trouble:?} after {waited} s");
    }
}

#[test]
fn a_full_quota_is_waited_out_or_freed() {
    let plan = |pod, waited| {
        let trouble = Some((Reason::NoCapacity, 0, 3));
        Case {
            pods: vec![pod],
            waiters: vec![waiter(1, PLAIN, 0, waited)],
            target: 3,
            trouble,
            ..Case::default()
        }
        .plan()
    };
    assert_eq!(plan(pod("running", PLAIN, Leased, 9), 20), "");
    assert_eq!(plan(pod("idle", DATA, Ready, 1), 1), "-idle");
}

#[test]
fn a_failing_pool_backs_off() {
    let plan =
        |age| Case { target: 3, trouble: Some((Reason::StartFailed, age, 3)), ..Case::default() }.plan();
    assert_eq!((plan(7).as_str(), plan(8).as_str()), ("", "+plain"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    /// Any mix at all, which covers a stale or reordered view.
    #[test]
    fn no_pod_or_run_is_dealt_with_twice_and_only_ready_pods_are_handed(
        pods in prop::collection::vec((0..2_usize, 0..5_usize, 0..4000_u64, any::<bool>()), 0..12),
        waiters in prop::collection::vec((0..2_usize, 0..3_u64, 0..30_u64), 0..12),
        target in 0..4_u32,
        trouble in prop::option::of((Just(Reason::NoCapacity), 0..9_u64, 1..4_u32)),
    ) {
        let names: Vec<_> = (0..pods.len()).map(|index| index.to_string()).collect();
        let view = |index: usize| {
            let (kind, phase, age, is_current) = pods[index];
            PodView { is_current, ..pod(&names[index], kind, [Starting, Ready, Leased, Spent, Terminating][phase], age) }
        };
        let waiters = waiters.iter().zip(0..).map(|(&(kind, tenant, waited), id)| waiter(id, kind, tenant, waited)).collect();
        let (mut seen_pods, mut seen_waiters) = (BTreeSet::new(), BTreeSet::new());
        for action in (Case { pods: (0..pods.len()).map(view).collect(), waiters, target, trouble, is_busy: false }).actions() {
            match action {
                Action::Hand { waiter, pod } => {
                    let handed = view(pod.parse().unwrap());
                    prop_assert!(handed.phase == Ready && handed.is_current);
                    prop_assert!(seen_pods.insert(pod) && seen_waiters.insert(waiter));
                }
                Action::Delete(pod) => prop_assert!(view(pod.parse().unwrap()).phase != Leased && seen_pods.insert(pod)),
                Action::Refuse { waiter } => prop_assert!(seen_waiters.insert(waiter)),
                Action::Create(_) => {}
            }
        }
    }
}
