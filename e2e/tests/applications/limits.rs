//! Limits for each user, by the allowances `test-users` and `test-turns` of `e2e/cluster/values.yaml`.

use reqwest::{Method, StatusCode};
use sandglass_e2e::{Cluster, Outcome, http, json};

use crate::support::{bash, delete, get, send, start_job, upload, upload_link};

#[tokio::test]
async fn each_user_has_limits_within_those_of_the_caller() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.named_namespace("test-users").await;
    let app = cluster.scratch_caller(&namespace).await;
    let [ana, ben, cy] = ["ana", "ben", "cy"].map(|user| app.as_user(user));

    app.bash("true").await.refused("`requireUser`");
    app.call("list_files", json!({"conversation_id": "c"}))
        .await
        .refused("`requireUser`");
    assert_eq!(
        send(app.route(Method::GET, "/v1/runs")).await.0,
        StatusCode::FORBIDDEN
    );
    assert_eq!(get(&app, "/v1/usage").await["users"], json!([]));

    let (megabyte, half) = ("x".repeat(1 << 20), "x".repeat(1 << 19));
    let put = async |user: &sandglass_e2e::Mcp, chat: &str, text: &str| {
        user.call(
            "upload_file",
            json!({"conversation_id": chat, "filename": "f", "text": text}),
        )
        .await
    };
    upload(&ana, "a", "f", &megabyte).await;
    upload(&ana, "b", "f", &megabyte).await;
    put(&ana, "c", "1")
        .await
        .refused("this user's workspaces would hold more than their storage limit of 2 MiB");
    let by_link = send(http().put(upload_link(&ana, "c").await + "f").body("1")).await;
    assert_eq!(by_link.0, StatusCode::PAYLOAD_TOO_LARGE, "{by_link:?}");
    upload(&ben, "a", "f", &half).await;
    put(&cy, "a", &megabyte)
        .await
        .refused("this caller's workspaces would hold more than their storage limit of 3 MiB");

    let kept = || json!({"keep_state": true});
    start_job(&ben, "job", "", kept()).await;
    bash(&ben, "second", "true", kept())
        .await
        .refused("this user already has as many sessions as it may, 1");
    let background = json!({"language": "bash", "code": "true", "background": true});
    ben.execute(background.clone())
        .await
        .ended(Outcome::Unavailable)
        .says("this user already has 1 background runs");
    let job = start_job(&cy, "job", "", kept()).await;
    let plan = cluster
        .executions_in(&namespace.name)
        .prints(&job, "started")
        .await
        .plan;
    assert_eq!(plan.unwrap().timeout_seconds, 90);
    let busy = ana
        .route(Method::POST, "/v1/runs")
        .json(&background)
        .send()
        .await
        .unwrap();
    assert_eq!(
        (busy.status(), busy.headers()["retry-after"].as_bytes()),
        (StatusCode::TOO_MANY_REQUESTS, &b"30"[..])
    );
    assert!(
        busy.text()
            .await
            .unwrap()
            .contains("this caller already has 2 background runs")
    );

    for user in ["ana", "ben", "cy"] {
        assert_eq!(
            delete(&app, &format!("/v1/users/{user}")).await,
            StatusCode::NO_CONTENT
        );
    }
    upload(&cy, "a", "f", &megabyte).await;
}

#[tokio::test]
async fn a_user_with_one_run_does_not_wait_for_anothers_whole_backlog() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.named_namespace("test-turns").await;
    let executions = cluster.executions_in(&namespace.name);
    let spec = |user: &str, code: &str| json!({"language": "bash", "code": code, "user": user, "streamOutput": true, "startTimeoutSeconds": 120});
    let first = executions
        .start(spec("flood", "echo started; sleep 30"))
        .await;
    executions.prints(&first, "started").await;
    let mut queued = Vec::new();
    for user in ["flood", "flood", "flood", "quiet"] {
        queued.push((user, executions.start(spec(user, "date +%s%N")).await));
    }
    executions.cancel(&first).await;

    let mut ran = Vec::new();
    for (user, name) in queued {
        ran.push((executions.finished(&name).await.stdout.unwrap(), user));
    }
    ran.sort();
    let place = ran.iter().position(|(_, user)| *user == "quiet");
    assert!(place < Some(3), "{ran:?}");
}
