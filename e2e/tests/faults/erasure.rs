//! Erasing, usage and a background run, while servers are down or killed.

#[path = "../applications/support/mod.rs"]
mod applications;

use reqwest::StatusCode;
use sandglass_e2e::{Cluster, Component, Outcome, ensure, json, kubectl, unique, until};

use self::applications::{bash, conversations, delete, follow, get, start_job, upload};

#[tokio::test]
async fn an_erasure_holds_while_the_operator_is_down_and_the_next_one_finishes_it() {
    let cluster = Cluster::connect().await;
    let (app, user) = (cluster.mcp(), unique("user"));
    let (leaving, staying) = (app.as_user(&user), app.as_user(&unique("user")));
    let link = upload(&leaving, "c", "f", "old").await;
    let session = bash(&leaving, "c", "x=1", json!({"keep_state": true}))
        .await
        .ok();
    let session = cluster.status_of(&session).await.pod.unwrap();
    let doomed = start_job(&leaving, "c", "", json!({})).await;
    let job = start_job(&staying, "c", "echo job > f", json!({})).await;
    bash(&staying, "c", "echo chat > f", json!({})).await.ok();

    let scale = |replicas| kubectl(&["scale", "deployment/sandglass-operator", replicas]);
    let operator_returns = scale("--replicas=2").on_drop();
    scale("--replicas=0").ok().await;
    until("no operator is left", async || {
        let left = cluster.pods_of(Component::Operator).await.len();
        ensure(left == 0, left)
    })
    .await;
    assert_eq!(
        delete(&app, &format!("/v1/users/{user}")).await,
        StatusCode::ACCEPTED
    );
    cluster.kill(Component::Gateway).await;
    let (followed, refused, waited) = tokio::join!(
        follow(&link),
        bash(&leaving, "c", "cat f", json!({})),
        leaving.call("wait_for_run", json!({"execution": doomed})),
    );
    assert_eq!(followed.0, StatusCode::NOT_FOUND);
    refused.ended(Outcome::Unavailable).says("being erased");
    waited.refused("no run named");
    assert_eq!(conversations(&leaving).await, [""; 0]);

    drop(operator_returns);
    cluster.settled().await;
    kubectl(&["wait", "--for=delete", "erasures", "--all", "--timeout=90s"])
        .ok()
        .await;
    cluster.sandbox_gone(&session).await;
    assert!(
        cluster
            .executions()
            .api
            .get_opt(&doomed)
            .await
            .unwrap()
            .is_none()
    );
    bash(&leaving, "c", "ls", json!({})).await.printed("");
    assert_eq!(follow(&link).await.0, StatusCode::NOT_FOUND);

    // The other user's run has outlived every server, still leaves the turn to others, and still has its version.
    bash(&staying, "c", "cat f", json!({}))
        .await
        .printed("chat\n");
    staying
        .call("cancel_run", json!({"execution": job}))
        .await
        .ok()
        .says(r#""f" as "f.conflict-1""#);
    until(
        "each of that user's three runs is counted once",
        async || {
            let usage = get(&staying, "/v1/usage").await;
            ensure(usage["total"]["runs"] == 3, usage)
        },
    )
    .await;
}
