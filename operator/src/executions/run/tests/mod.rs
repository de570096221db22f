//! The stages together, without a cluster and with paused time.

mod api_server;
mod lost_pods;
mod node;
mod prepared;
mod proxy;
mod rivals;
mod world;

use std::collections::BTreeSet;
use std::time::Duration;

use sandglass_crds::{Limits, MIB, Outcome, SessionStatus, Transfer};
use serde_json::json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::node::PRINTED;
use self::world::World;

static LARGE_FILE: [u8; 1 << 20] = [b'x'; 1 << 20];

#[tokio::test(start_paused = true)]
async fn after_a_crash_at_any_await_the_code_has_run_at_most_once_and_no_file_is_lost() {
    let mut endings = BTreeSet::new();
    for waits in 0.. {
        let world = World::new().await;
        // Larger than a stream's buffer, so that copying it in has awaits of its own.
        world.upload("input", &LARGE_FILE[..200_000]).await;
        world.submit(json!({"streamOutput": true}));
        if !world.leader(Limits::default()).crash_after(waits).await {
            break;
        }
        // A request that was on its way still arrives.
        sleep(Duration::from_millis(10)).await;
        let was_claimed = world.status().pod.is_some();
        if was_claimed {
            world.upload("input", b"uploaded meanwhile").await;
        }
        let output_chars = if was_claimed {
            4
        } else {
            Limits::default().output_chars
        };
        world
            .leader(Limits {
                output_chars,
                ..Limits::default()
            })
            .serve()
            .await;

        let (status, jobs) = (
            world.status(),
            world.node.job_counts().iter().sum::<usize>(),
        );
        let listed: Vec<_> = status.files.iter().map(|file| file.name.as_str()).collect();
        let seen = (
            status.outcome,
            status.stdout.as_deref(),
            listed,
            world.stored("output").await,
        );
        match jobs {
            1 => assert_eq!(
                seen,
                (
                    Some(Outcome::Ok),
                    Some(PRINTED),
                    vec!["output"],
                    Some("made".into())
                ),
                "{waits}"
            ),
            _ => assert_eq!(
                (jobs, seen),
                (0, (Some(Outcome::Lost), Some(""), vec![], None)),
                "{waits}"
            ),
        }
        assert_eq!(
            world.stored("input").await.as_deref(),
            was_claimed.then_some("uploaded meanwhile"),
            "{waits}"
        );
        endings.insert((was_claimed, jobs));
    }
    assert_eq!(
        endings,
        [(false, 1), (true, 0), (true, 1)].into(),
        "some stage had no crash"
    );
}

#[tokio::test(start_paused = true)]
async fn an_adopted_run_keeps_what_another_may_have_written_beside_it() {
    let world = World::new().await;
    for waits in 0.. {
        world.submit(json!({}));
        world.leader(Limits::default()).crash_after(waits).await;
        sleep(Duration::from_millis(10)).await;
        if world.node.job_counts().contains(&1) {
            break;
        }
    }
    world.upload("output", b"theirs").await;
    world.leader(Limits::default()).serve().await;
    assert_eq!(world.stored("output").await.unwrap(), "made");
    assert_eq!(world.stored("output.conflict-1").await.unwrap(), "theirs");
}

#[tokio::test(start_paused = true)]
async fn of_two_leaders_only_one_sends_the_code() {
    let world = World::new().await;
    world.submit(json!({}));
    let [first, second] = [(); 2].map(|()| world.leader(Limits::default()));
    tokio::join!(first.serve(), second.serve());
    assert_eq!(world.node.job_counts().iter().sum::<usize>(), 1);
    assert_eq!(world.status().outcome, Some(Outcome::Ok));
}

#[tokio::test(start_paused = true)]
async fn a_pod_that_is_gone_before_the_code_is_replaced_but_not_for_ever() {
    for (doomed, outcome, jobs) in [
        (2, Outcome::Ok, vec![0, 0, 1]),
        (99, Outcome::Unavailable, vec![0; 12]),
    ] {
        let world = World::new().await;
        world.node.pods().doomed = doomed;
        world.submit(json!({}));
        world.leader(Limits::default()).serve().await;
        assert_eq!(
            (world.status().outcome, world.node.job_counts()),
            (Some(outcome), jobs)
        );
        assert!(
            world
                .node
                .pods()
                .by_name
                .values()
                .all(|pod| pod.presence.is_none()),
            "a Pod was left behind"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_transfer_shows_in_the_status_and_a_cancel_during_it_keeps_the_code_out() {
    let world = World::new().await;
    world.upload("large", &LARGE_FILE).await;
    world.node.pods().read_time = Duration::from_secs(1);
    world.submit(json!({}));
    let leader = world.leader(Limits::default());
    tokio::join!(leader.serve(), async {
        sleep(Duration::from_secs(6)).await;
        assert_eq!(world.status().slow_transfer, Some(Transfer::FilesIn));
        leader.cancel.cancel();
    });
    assert_eq!(
        (world.status().outcome, world.node.job_counts()),
        (Some(Outcome::Cancelled), vec![0])
    );
}

#[tokio::test(start_paused = true)]
async fn a_session_outlives_a_transfer_that_was_cut_short() {
    let world = World::new().await;
    let mut leader = world.leader(Limits::default());
    world.submit(json!({"session": "Keep"}));
    leader.serve().await;

    world.upload("large", &LARGE_FILE).await;
    world.node.pods().read_time = Duration::from_millis(400);
    world.submit(json!({"session": "Keep"}));
    tokio::join!(leader.serve(), async {
        sleep(Duration::from_secs(1)).await;
        leader.cancel.cancel();
    });
    assert_eq!(world.status().outcome, Some(Outcome::Cancelled));

    leader.cancel = CancellationToken::new();
    world.submit(json!({"session": "Keep"}));
    leader.serve().await;
    assert_eq!(
        world.status().session,
        Some(SessionStatus {
            continued: true,
            alive: true
        })
    );
    assert_eq!(world.node.job_counts(), [2]);
    assert!(
        world.node.pods().by_name["pod-00"].jobs[1].prune,
        "the whole workspace must be sent again"
    );
}

#[tokio::test(start_paused = true)]
async fn a_session_that_was_enlarged_takes_the_same_request_and_names_the_remedy_once_it_is_too_small()
 {
    let world = World::new().await;
    let leader = world.leader(Limits {
        min_memory_mb: 1,
        ..Limits::default()
    });
    let call = async || {
        world.submit(json!({"session": "Keep", "memoryMb": 2}));
        leader.serve().await;
        world.status()
    };
    world.upload("large", &LARGE_FILE).await;
    assert_eq!(call().await.plan.unwrap().memory_mb, 4);
    assert_eq!(
        call().await.session,
        Some(SessionStatus {
            continued: true,
            alive: true
        })
    );

    world.upload("larger", &vec![0; 2 * MIB as usize]).await;
    let refused = call().await;
    assert_eq!(
        (refused.outcome, refused.session.unwrap().alive),
        (Some(Outcome::Rejected), true)
    );
    assert!(refused.message.unwrap().contains("reset the session"));
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_waits_for_a_delivery_and_leaves_the_running_program_to_the_next_leader() {
    let world = World::new().await;
    world.upload("large", &LARGE_FILE).await;
    world.node.pods().read_time = Duration::from_millis(100);
    world.submit(json!({}));
    let leader = world.leader(Limits::default());
    tokio::select! {
        () = leader.serve() => panic!("the run was finished during a shutdown"),
        () = async {
            sleep(Duration::from_millis(200)).await;
            assert_eq!(world.node.job_counts(), [0]);
            leader.context.shutdown.drain().await;
        } => {}
    }
    assert_eq!(
        (world.status().outcome, world.node.job_counts()),
        (None, vec![1])
    );
}
