//! Sandboxes without the inner network namespace, which only the NetworkPolicy holds.

use sandglass_e2e::{Cluster, Enforcement, Listener, Outcome, PolicyFixture, json, unique};

async fn cluster() -> Cluster {
    let cluster = Cluster::connect().await;
    let values = json!({
        "sandbox": {"innerNamespaces": false}, "network": {"enabled": true}, "sessions": {"idleSeconds": 3},
    });
    cluster.configure(crate::without_pools(values)).await;
    cluster
}

#[tokio::test]
async fn without_the_inner_namespace_code_waits_for_a_proven_policy() {
    let cluster = cluster().await;
    let (mcp, listener) = (cluster.mcp(), Listener::start().await);
    let (fixture, visit) = (
        PolicyFixture::new(Enforcement::On).await,
        listener.visitor(),
    );

    for enforcement in [Enforcement::On, Enforcement::Late] {
        fixture.set(enforcement).await;
        let run = mcp.python(&visit).await.printed("blocked\n");
        let isolation = cluster.status_of(&run).await.isolation.unwrap();
        assert!(
            isolation.network_policy && !isolation.network_namespace,
            "{enforcement:?}: {isolation:?}"
        );
    }

    cluster.sandboxes_gone("python").await;
    fixture.set(Enforcement::Off).await;
    let runs = [false, true].map(|network| {
        mcp.execute(json!({"language": "python", "code": visit, "network": network}))
    });
    for run in futures::future::join_all(runs).await {
        run.ended(Outcome::Unavailable).says("NetworkPolicy");
    }
    assert!(
        cluster
            .runner_reports("python", "IsolationFailed")
            .await
            .contains("NetworkPolicy")
    );
    assert_eq!(listener.visits(), 0);
}

#[tokio::test]
async fn without_inner_namespaces_scratch_space_still_grows_with_memory() {
    let code = "for file in /tmp/big /dev/shm/big; do
                    dd if=/dev/zero of=$file bs=4M count=100 2>&1 | grep -o 'No space left'
                    echo $(( ($(stat -c %s $file) + 2**19) / 2**20 )); rm $file
                done";
    let run = cluster()
        .await
        .mcp()
        .execute(json!({"language": "bash", "code": code, "memory_mb": 300}))
        .await;
    run.printed("No space left\n150\nNo space left\n150\n");
}

#[tokio::test]
async fn a_session_keeps_its_network_and_ends_when_idle() {
    let cluster = cluster().await;
    let (mcp, id) = (cluster.mcp(), unique("chat"));
    let run = |code, network: bool| {
        mcp.execute(json!({"language": "bash", "code": code, "conversation_id": id, "keep_state": true, "network": network}))
    };
    let first = run("x=1; echo kept >file", false).await.ok();
    run("true", true)
        .await
        .ended(Outcome::Rejected)
        .says("started with network: false");

    cluster
        .sandbox_gone(&cluster.status_of(&first).await.pod.unwrap())
        .await;
    let later = run("echo x=$x; cat file", false)
        .await
        .printed("x=\nkept\n");
    later
        .has("session", json!({"continued": false, "alive": true}))
        .says("it was idle for 3 s");
    mcp.call(
        "end_session",
        json!({"language": "bash", "conversation_id": id}),
    )
    .await
    .ok();
}

#[tokio::test]
async fn what_the_supervisor_cannot_read_is_not_taken_for_deleted() {
    let (mcp, id) = (cluster().await.mcp(), unique("chat"));
    let run = |code| mcp.execute(json!({"language": "bash", "code": code, "conversation_id": id}));
    run("mkdir closed blind; echo 1 | tee closed/a blind/b secret")
        .await
        .ok();
    run("chmod 000 closed secret; chmod 400 blind; echo 2 >new")
        .await
        .ok()
        .says("could not be read");
    run("cat closed/a blind/b secret new")
        .await
        .printed("1\n1\n1\n2\n");
}
