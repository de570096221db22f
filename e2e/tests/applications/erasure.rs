//! Erasing a conversation, and a user.

use reqwest::{Method, StatusCode};
use sandglass_e2e::{Cluster, Mcp, Outcome, Value, http, inside, json, kubectl, unique};

use crate::support::{
    bash, conversations, delete, erased, follow, get, send, start_job, upload, upload_link,
};

#[tokio::test]
async fn nothing_of_an_erased_user_is_left_on_the_volume() {
    let cluster = Cluster::connect().await;
    let folder = cluster.store_folder().await;
    let search = async |text: &str| {
        let script =
            r#"cd "$1" && { grep -rlFs -- "$2" .; find . -path "*$2*"; true; } 2>/dev/null"#;
        let found = inside("sh")
            .args(["-c", script, "sh", &folder, text])
            .ok()
            .await;
        found.lines().map(String::from).collect()
    };
    erased::nothing_is_left(&cluster.mcp(), search).await;
}

async fn put_by_link(link: &str) -> StatusCode {
    send(http().put(format!("{link}late.txt")).body("late"))
        .await
        .0
}

/// Erases `path`, which takes the conversation `chat` of `mcp`, in the midst of all that a conversation can have.
async fn check_all_ends(cluster: &Cluster, mcp: &Mcp, chat: &str, path: &str) {
    let (link, to_upload) = (
        upload(mcp, chat, "a.txt", "old").await,
        upload_link(mcp, chat).await,
    );
    let keyed = || json!({"keep_state": true, "idempotency_key": chat});
    let first = bash(mcp, chat, "echo ${secret:=$RANDOM$RANDOM}", keyed())
        .await
        .ok();
    let session = cluster.status_of(&first).await.pod.expect("a Pod");
    let job = start_job(mcp, chat, "", json!({})).await;
    let job_pod = cluster
        .executions()
        .prints(&job, "started")
        .await
        .pod
        .expect("a Pod");

    let waiting = mcp.call(
        "wait_for_run",
        json!({"execution": job, "wait_seconds": 60}),
    );
    let (erased, waited) = tokio::join!(delete(mcp, path), waiting);
    assert_eq!(erased, StatusCode::NO_CONTENT);
    assert!(
        waited["outcome"] == Outcome::Cancelled.to_string() || waited.is_error(),
        "{waited:?}"
    );
    for name in [first.execution(), &job] {
        assert!(
            cluster
                .executions()
                .api
                .get_opt(name)
                .await
                .expect("an answer")
                .is_none(),
            "{name}"
        );
    }
    assert!(!conversations(mcp).await.contains(&chat.to_owned()));
    assert_eq!(delete(mcp, path).await, StatusCode::NOT_FOUND);
    mcp.call("list_files", json!({"conversation_id": chat}))
        .await
        .ok()
        .says("new and empty");

    // The same id, file name and key start from nothing.
    let new_link = upload(mcp, chat, "a.txt", "new").await;
    let again = bash(mcp, chat, "echo ${secret:=$RANDOM$RANDOM}", keyed())
        .await
        .ok();
    assert_ne!(again.stdout(), first.stdout());
    let made = bash(mcp, chat, "cp a.txt b.txt", json!({})).await.ok();
    for link in [
        &new_link,
        made.file("b.txt")["url"].as_str().expect("a link"),
    ] {
        assert_eq!(follow(link).await, (StatusCode::OK, "new".into()));
    }
    assert_eq!(
        put_by_link(&upload_link(mcp, chat).await).await,
        StatusCode::OK
    );
    assert_eq!(follow(&link).await.0, StatusCode::NOT_FOUND);
    assert_eq!(follow(&to_upload).await.0, StatusCode::NOT_FOUND);
    assert_eq!(put_by_link(&to_upload).await, StatusCode::NOT_FOUND);

    assert_eq!(delete(mcp, path).await, StatusCode::NO_CONTENT);
    cluster.sandbox_gone(&session).await;
    cluster.sandbox_gone(&job_pod).await;
}

#[tokio::test]
async fn erasing_a_conversation_ends_its_runs_sessions_and_links_and_no_others() {
    let cluster = Cluster::connect().await;
    let (mcp, chat) = (cluster.mcp(), unique("chat"));
    let of_a_user = upload(&mcp.as_user(&unique("user")), &chat, "a.txt", "theirs").await;
    let neighbour = upload(&mcp, &unique("chat"), "a.txt", "kept").await;
    check_all_ends(&cluster, &mcp, &chat, &format!("/v1/conversations/{chat}")).await;
    for link in [of_a_user, neighbour] {
        assert_eq!(follow(&link).await.0, StatusCode::OK);
    }
}

#[tokio::test]
async fn erasing_a_user_does_the_same_also_to_a_link_that_was_never_used() {
    let cluster = Cluster::connect().await;
    let (user, chat) = (unique("user"), unique("chat"));
    let mcp = cluster.mcp().as_user(&user);
    let unused = upload_link(&mcp, "empty").await;
    check_all_ends(&cluster, &mcp, &chat, &format!("/v1/users/{user}")).await;
    assert_eq!(put_by_link(&unused).await, StatusCode::NOT_FOUND);
    assert_eq!(get(&mcp, "/v1/runs").await["runs"], json!([]));
    let left = kubectl(&["get", "erasures,executions", "--output=json"])
        .ok()
        .await;
    assert!(!left.contains(&user));
}

#[tokio::test]
async fn an_upload_that_is_under_way_does_not_bring_a_conversation_back() {
    let cluster = Cluster::connect().await;
    let user = unique("user");
    let mcp = cluster.mcp().as_user(&user);
    let (mut sender, chunks) = futures::channel::mpsc::channel::<Result<&str, std::io::Error>>(2);
    sender.try_send(Ok("first half")).unwrap();
    let slow = mcp.route(Method::PUT, "/v1/conversations/c/files/slow.txt");
    let slow = tokio::spawn(send(slow.body(reqwest::Body::wrap_stream(chunks))));
    sandglass_e2e::until("the upload has begun", async || {
        let listed = conversations(&mcp).await;
        sandglass_e2e::ensure(listed == ["c"], listed)
    })
    .await;

    assert_eq!(
        delete(&mcp, &format!("/v1/users/{user}")).await,
        StatusCode::NO_CONTENT
    );
    drop(sender);
    let (status, problem): (_, Value) = slow.await.unwrap();
    assert_eq!(status, StatusCode::NOT_FOUND, "{problem}");
    assert_eq!(conversations(&mcp).await, [""; 0]);
    mcp.call("list_files", json!({"conversation_id": "c"}))
        .await
        .has("files", json!([]));
}
