//! The file routes.

use k8s_openapi::jiff::Timestamp;
use reqwest::Method;
use sandglass_e2e::json;

use super::client::{LibreChat, new_user, path_to, reference, reply, turn_on};

#[tokio::test]
async fn a_file_is_stored_described_downloaded_and_deleted() {
    let (gateway, user) = (turn_on().await, new_user());
    let app = LibreChat::signed_for(&gateway, &user).await;
    let content = "a line\r\n--edg\r\n".repeat(400_000);
    let file = app.upload("zażółć 表.txt", &content).await;
    assert_eq!(file["name"], "zażółć 表.txt");
    for id in [&file["id"], &file["storage_session_id"]] {
        // LibreChat's own download route takes no other ids.
        let id = id.as_str().unwrap();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        assert!(id.len() == 21 && id.chars().all(is_plain), "{id}");
    }

    let path = |route| format!("{}?kind=user&id={user}", path_to(route, &file));
    let download = path("/download/{session}/{file}");
    assert!(app.get(&download).await == (200, json!(content)));
    let object = path("/sessions/{session}/objects/{file}");
    let (_, described) = app.get(&object).await;
    assert_eq!(described["size"], content.len());
    assert_eq!(described["originalFilename"], file["name"]);
    let modified: Timestamp = described["lastModified"].as_str().unwrap().parse().unwrap();
    // LibreChat would upload an older file again.
    assert!(Timestamp::now().duration_since(modified).as_hours() < 23);

    let (list, name) = (path("/files/{session}"), path_to("{session}/{file}", &file));
    assert_eq!(app.get(&list).await.1, json!([name]));
    let (_, summary) = app.get(&format!("{list}&detail=summary")).await;
    assert_eq!(summary, json!([described]));
    assert_eq!(summary[0]["name"], name);
    let (_, normalized) = app.get(&format!("{list}&detail=normalized")).await;
    assert_eq!(normalized[0]["name"], file["name"]);

    let delete = || reply(app.request(Method::DELETE, &path("/files/{session}/{file}")));
    assert_eq!((delete().await.0, delete().await.0), (200, 404));
    assert_eq!(app.get(&download).await.0, 404);
    assert_eq!(app.get(&object).await.0, 404);
    assert_eq!(app.get(&list).await, (200, json!([])));
}

#[tokio::test]
async fn a_bad_name_costs_a_batch_only_that_file() {
    let app = LibreChat::signed_for(&turn_on().await, &new_user()).await;
    let files = [("skill/a.md", "a"), ("../b", "b"), ("skill/empty", "")];
    let (status, stored) = app.send_form("/upload/batch", &files).await;
    let counts = json!([
        status,
        stored["message"],
        stored["succeeded"],
        stored["failed"]
    ]);
    assert_eq!(counts, json!([200, "partial_success", 2, 1]));
    assert_eq!(stored["files"][0]["filename"], "skill/a.md");
    assert_eq!(stored["files"][1]["status"], "error");
    for (index, content) in [(0, "a"), (2, "")] {
        let downloaded = app.download(&reference(&stored, index)).await;
        assert_eq!(downloaded, (200, json!(content)));
    }
}

#[tokio::test]
async fn a_refused_upload_names_the_cause_and_leaves_no_file() {
    let (gateway, user) = (turn_on().await, new_user());
    let app = LibreChat::signed_for(&gateway, &user).await;
    let large = "x".repeat(101 << 20);
    for (files, status, cause) in [
        (&[][..], 400, "no file"),
        (&[("../a", "a")], 400, "`..`"),
        (&[("a", "a"); 201], 413, "at most 200 files"),
        (&[("a", "a"), ("large", &large)], 413, "at most 100 MiB"),
    ] {
        let answer = app.send_form("/upload/batch", files).await;
        let is_named = answer.1["error"].as_str().unwrap().contains(cause);
        assert!(answer.0 == status && is_named, "{cause}: {answer:?}");
    }
    let (status, body) = reply(app.request(Method::POST, "/upload").body("plain")).await;
    let is_named = body.to_string().contains("multipart/form-data");
    assert!(status == 400 && is_named, "{body}");

    let (_, page) = reply(
        gateway
            .as_user(&user)
            .route(Method::GET, "/v1/conversations"),
    )
    .await;
    let sessions = page["conversations"].as_array().unwrap();
    assert_eq!(sessions.len(), 2, "{page}");
    for session in sessions {
        let list = format!("/files/{}", session["id"].as_str().unwrap());
        assert_eq!(app.get(&list).await, (200, json!([])));
    }
}
