//! Runs and their conversations' prepared Pods.

use std::time::Duration;

use sandglass_crds::{Outcome, PreparedSettings, Settings};
use sandglass_store::Scope;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::LARGE_FILE;
use super::world::{Leader, World, workspace};

/// Time is paused, so this ends only when every task has done what it can.
const PAUSE: Duration = Duration::from_secs(5);

fn leader(world: &World, per_caller: usize) -> Leader {
    let prepared = PreparedSettings {
        enabled: true,
        per_caller,
        ..PreparedSettings::default()
    };
    world.leader_with(Settings {
        prepared,
        ..Settings::default()
    })
}

/// Gives the number of the Pod in which it ran.
async fn call(world: &World, leader: &Leader, spec: Value) -> usize {
    world.submit(spec);
    leader.serve().await;
    sleep(PAUSE).await;
    assert_eq!(world.status().outcome, Some(Outcome::Ok));
    world.status().pod.unwrap()["pod-".len()..].parse().unwrap()
}

/// Pod 0 has had a run beside a large file, and Pod 1 is prepared.
async fn after_one_call() -> (World, Leader) {
    let world = World::new().await;
    world.upload("large", &LARGE_FILE).await;
    let leader = leader(&world, 8);
    assert_eq!(call(&world, &leader, json!({})).await, 0);
    assert_eq!(waiting(&world), [1]);
    (world, leader)
}

/// The numbers of the Pods that are not deleted.
fn waiting(world: &World) -> Vec<usize> {
    let pods = world.node.pods();
    let pods = pods.by_name.values().enumerate();
    pods.filter(|(_, pod)| pod.presence.is_some())
        .map(|(number, _)| number)
        .collect()
}

#[tokio::test(start_paused = true)]
async fn a_run_is_sent_only_what_changed_since_its_pod_was_prepared() {
    let (world, leader) = after_one_call().await;
    world.upload("new", b"1").await;
    world.delete("output").await;
    assert_eq!(call(&world, &leader, json!({})).await, 1);
    world.upload("new", b"2").await;
    assert_eq!(call(&world, &leader, json!({})).await, 2);

    assert_eq!(world.node.job_counts(), [1, 1, 1, 0]);
    let pods = world.node.pods();
    let (first, second) = (&pods.by_name["pod-01"], &pods.by_name["pod-02"]);
    assert_eq!(first.files, ["output", "large", "new"]);
    assert_eq!(Vec::from_iter(first.held.keys()), ["large", "new"]);
    assert_eq!(second.held["new"], b"2");
    let metrics = leader.context.metrics.encode();
    assert!(
        metrics.contains("calls_total{result=\"hit\"} 2\n"),
        "{metrics}"
    );
    assert!(
        metrics.contains("calls_total{result=\"miss\"} 1\n"),
        "{metrics}"
    );
}

#[tokio::test(start_paused = true)]
async fn no_other_conversation_user_or_size_gets_the_pod() {
    for other in [
        json!({"workspace": {"id": "other"}}),
        json!({"user": "ada"}),
        json!({"memoryMb": 512}),
    ] {
        let (world, leader) = after_one_call().await;
        assert_eq!(call(&world, &leader, other.clone()).await, 2, "{other}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pod_from_before_an_erasure_is_not_used_even_if_it_was_left() {
    let (world, leader) = after_one_call().await;
    let store = leader.context.store.as_ref().unwrap();
    store.erase(Scope::Conversation(workspace())).await.unwrap();
    assert_eq!(call(&world, &leader, json!({})).await, 2);
    assert!(waiting(&world).is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_pod_goes_when_it_is_idle_evicted_or_discarded() {
    for reason in ["expired", "evicted", "discarded"] {
        let (world, leader) = after_one_call().await;
        match reason {
            "expired" => sleep(Duration::from_secs(120)).await,
            "evicted" => world.node.pods().by_name["pod-01"]
                .loan
                .as_ref()
                .unwrap()
                .cancel(),
            _ => leader
                .context
                .prepared
                .as_ref()
                .unwrap()
                .discard(|id| id == workspace()),
        }
        sleep(PAUSE).await;
        assert!(waiting(&world).is_empty(), "{reason}");
        let metrics = leader.context.metrics.encode();
        assert!(
            metrics.contains(&format!("pods_total{{reason=\"{reason}\"}} 1\n")),
            "{metrics}"
        );
        assert!(metrics.contains("prepared_pods 0\n"), "{metrics}");
        assert_eq!(call(&world, &leader, json!({})).await, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn modules_add_up_over_a_conversation_and_only_names_are_passed_on() {
    let world = World::new().await;
    let leader = leader(&world, 8);
    call(&world, &leader, json!({})).await;
    assert!(waiting(&world).is_empty(), "nothing is worth preparing");
    for code in ["import a", "work", "import b", "import c\nmode=run"] {
        call(&world, &leader, json!({"code": code})).await;
    }
    assert_eq!(waiting(&world), [5]);
    assert_eq!(
        world.node.pods().by_name["pod-05"]
            .modules
            .as_ref()
            .unwrap(),
        &["a", "b"]
    );
}

#[tokio::test(start_paused = true)]
async fn at_a_callers_bound_only_an_older_pod_is_replaced() {
    let world = World::new().await;
    let leader = leader(&world, 1);
    let of = |id: &str| json!({"code": "import a", "workspace": {"id": id}});
    call(&world, &leader, of("first")).await;
    call(&world, &leader, of("second")).await;
    assert_eq!(waiting(&world), [1]);
    sleep(Duration::from_secs(15)).await;
    call(&world, &leader, of("third")).await;
    assert_eq!(waiting(&world), [4]);
}

#[tokio::test(start_paused = true)]
async fn a_new_session_keeps_the_files_of_a_prepared_pod() {
    let (world, leader) = after_one_call().await;
    assert_eq!(call(&world, &leader, json!({"session": "Keep"})).await, 1);
    assert!(!world.node.pods().by_name["pod-01"].jobs[0].prune);
    assert_eq!(waiting(&world), [1]);
}

#[tokio::test(start_paused = true)]
async fn an_image_with_an_old_supervisor_wastes_one_pod_and_no_more() {
    let world = World::new().await;
    world.node.pods().are_old = true;
    let leader = leader(&world, 8);
    for _ in 0..3 {
        call(&world, &leader, json!({"code": "import a"})).await;
    }
    assert_eq!(world.node.job_counts(), [1, 0, 1, 1]);
}
