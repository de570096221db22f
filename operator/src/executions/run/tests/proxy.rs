//! Runs that install packages or reach allowed hosts.

use std::time::Duration;

use sandglass_crds::Outcome;
use sandglass_protocol::Access;
use sandglass_protocol::grant::Grant;
use serde_json::json;
use tokio::time::sleep;

use super::node::LONG_RUN_TIME;
use super::world::World;
use crate::proxy::{RENEWAL_INTERVAL, tests::key};

async fn world() -> World {
    let world = World::new().await;
    world.node.pods().have_proxy = true;
    world
}

fn grant(access: &Access) -> Grant {
    key().open(&access.grant).unwrap()
}

#[tokio::test(start_paused = true)]
async fn only_a_run_that_asks_for_network_is_granted_hosts_and_it_takes_an_ordinary_pod() {
    for (network, rule_sets) in [(false, &[][..]), (true, &["api"])] {
        let world = world().await;
        world.submit(json!({"network": network, "timeoutSeconds": 200}));
        world.leader_with_proxy().serve().await;
        assert_eq!(world.status().outcome, Some(Outcome::Ok));

        let pods = world.node.pods();
        let pod = &pods.by_name["pod-00"];
        let grant = grant(pod.jobs[0].access.as_ref().unwrap());
        assert_eq!(grant.rule_sets, rule_sets);
        assert_eq!(
            (&*grant.pod, grant.packages, pod.key.network),
            ("pod-00", true, false)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_grant_is_renewed_for_as_long_as_the_run_lasts() {
    let world = world().await;
    world.submit(json!({"network": true, "timeoutSeconds": 200, "streamOutput": true}));
    world.leader_with_proxy().serve().await;
    let expected = (LONG_RUN_TIME.as_secs() - 1) / RENEWAL_INTERVAL.as_secs();
    let renewals = world.node.pods().by_name["pod-00"].renewals.clone();
    assert!(renewals.len() as u64 >= expected, "{renewals:?}");
    assert!(
        renewals
            .iter()
            .all(|access| grant(access).rule_sets == ["api"])
    );
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_at_any_await_a_new_leader_renews_the_grant_and_keeps_the_packages() {
    let mut adopted = 0;
    for waits in 0.. {
        let world = world().await;
        world.submit(json!({"packages": ["library"]}));
        if !world.leader_with_proxy().crash_after(waits).await {
            break;
        }
        sleep(Duration::from_millis(10)).await;
        let status = world.status();
        let is_adopted = status.outcome.is_none() && world.node.job_counts() == [1];
        world.leader_with_proxy().serve().await;
        if world.status().outcome == Some(Outcome::Ok) {
            assert_eq!(
                world.stored_packages().await,
                ["library"],
                "after {waits} waits"
            );
            assert_eq!(world.stored("library").await, None);
        }
        if is_adopted {
            adopted += 1;
            assert_eq!(world.status().outcome, Some(Outcome::Ok));
            assert_eq!(world.node.pods().by_name["pod-00"].renewals.len(), 1);
        }
    }
    assert!(adopted > 0);
}

#[tokio::test(start_paused = true)]
async fn the_next_run_is_sent_what_the_last_installed() {
    let world = world().await;
    let leader = world.leader_with_proxy();
    for _ in 0..2 {
        world.submit(json!({}));
        leader.serve().await;
    }
    assert_eq!(
        world.node.pods().by_name["pod-01"].files,
        ["output", "library"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_sandbox_that_was_not_set_up_for_the_proxy_gets_no_code_that_needs_it() {
    for spec in [json!({"packages": ["library"]}), json!({"network": true})] {
        let world = World::new().await;
        world.submit(spec);
        world.leader_with_proxy().serve().await;
        let status = world.status();
        assert_eq!(
            (status.outcome, world.node.job_counts()),
            (Some(Outcome::Rejected), vec![0])
        );
        assert!(status.message.unwrap().contains("inner namespaces"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_install_keeps_what_a_session_wrote_in_the_background() {
    let world = world().await;
    world.submit(json!({"packages": ["unknown"], "session": "Keep"}));
    world.leader_with_proxy().serve().await;
    assert_eq!(world.status().outcome, Some(Outcome::Rejected));
    assert_eq!(world.stored("output").await.as_deref(), Some("made"));
}

#[tokio::test(start_paused = true)]
async fn packages_that_a_lowered_limit_has_no_room_for_are_left_out_and_stay_stored() {
    let world = world().await;
    world.store_package("large", &vec![0; 2 << 20]).await;
    world.submit(json!({}));
    world.leader_with_proxy().serve().await;
    let status = world.status();
    assert_eq!(status.outcome, Some(Outcome::Ok));
    assert!(
        status
            .message
            .unwrap()
            .contains("take 2 MiB, and a sandbox has room for 1")
    );
    assert_eq!(world.stored_packages().await, ["large"]);
    assert!(world.node.pods().by_name["pod-00"].files.is_empty());
}
