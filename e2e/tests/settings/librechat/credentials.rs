//! Signed tokens and API keys, and whose users they name.

use reqwest::Method;
use sandglass_e2e::{ensure, json, until};

use super::{
    client::{LibreChat, new_user, path_to, reply, turn_on},
    keys::{keys, new_ed25519, token},
};

#[tokio::test]
async fn only_librechats_own_credentials_are_taken() {
    let (gateway, keys, user) = (turn_on().await, keys().await, new_user());
    let signed = |key, changes| LibreChat::with_token(&gateway, &token(key, &user, &changes));
    let file = signed(&keys.ed25519, json!({})).upload("a", "mine").await;
    let with_rsa = signed(&keys.rsa, json!({})).download(&file).await;
    assert_eq!(with_rsa, (200, json!("mine")));

    let (nobody, other_key) = (LibreChat::without_credentials(&gateway), new_ed25519());
    for (app, cause) in [
        (signed(&other_key, json!({})), "keys signed it"),
        (signed(&keys.rsa, json!({"exp": 1})), "expired"),
        (signed(&keys.ed25519, json!({"iss": "x"})), "issuer"),
        (signed(&keys.ed25519, json!({"aud": "x"})), "audience"),
        (signed(&keys.ed25519, json!({"sub": ""})), "`sub`"),
        (LibreChat::with_token(&gateway, "text"), "not a signed JWT"),
        (nobody.with("x-api-key", "wrong"), "API key"),
        (nobody.with("user-id", &user), "token is required"),
    ] {
        let (status, body) = app.download(&file).await;
        let is_named = body["error"].as_str().unwrap().contains(cause);
        assert!(status == 401 && is_named, "{cause}: {status} {body}");
    }

    // Elsewhere, nothing would hold a signed token to its user.
    let elsewhere = gateway.with_token(&token(&keys.ed25519, &user, &json!({})));
    let (status, _) = reply(elsewhere.route(Method::GET, "/v1/usage")).await;
    assert_eq!(status, 401);
}

#[tokio::test]
async fn an_api_key_works_with_what_earlier_versions_send() {
    let (gateway, user) = (turn_on().await, new_user());
    let app = LibreChat::with_api_key(&gateway);
    let (status, refusal) = app.send_form("/upload", &[("a", "a")]).await;
    let is_named = refusal.to_string().contains("User-Id");
    assert!(status == 400 && is_named, "{refusal}");

    // Only an upload has the header, and only a run has `user_id`.
    let uploader = app.with("user-id", &user);
    let (_, stored) = uploader.send_form("/upload", &[("in", "early")]).await;
    let (session, id) = (&stored["session_id"], &stored["files"][0]["fileId"]);
    let files = json!([{"id": id, "session_id": session, "name": "in"}]);
    let body = json!({"lang": "bash", "code": "cp in out", "user_id": user, "files": files});
    let made = app.exec(body).await["files"][0].take();
    assert_eq!(app.download(&made).await, (200, json!("early")));

    let list = path_to("/files/{session}?detail=summary", &made);
    let name = path_to("{session}/{file}", &made);
    assert_eq!(app.get(&list).await.1[0]["name"], name);
    let of_agent = app.get(&format!("{list}&entity_id=agent_1")).await;
    assert_eq!(of_agent, (200, json!([])));

    let upgraded = LibreChat::signed_for(&gateway, &user).await;
    assert_eq!(upgraded.download(&made).await, (200, json!("early")));
}

#[tokio::test]
async fn an_administrator_counts_and_erases_a_tenants_user() {
    let (gateway, user) = (turn_on().await, new_user());
    let of_tenant = token(&keys().await.ed25519, &user, &json!({"tenant_id": "acme"}));
    let erased = LibreChat::with_token(&gateway, &of_tenant);
    let made = erased.exec(json!({"lang": "bash", "code": "echo a >a"}));
    let made = made.await["files"][0].take();
    let namesake = LibreChat::signed_for(&gateway, &user).await;
    let kept = namesake.upload("a", "kept").await;

    let id = format!("acme:{user}");
    until("the user's run is counted", async || {
        let (_, usage) = reply(gateway.as_user(&id).route(Method::GET, "/v1/usage")).await;
        ensure(usage.to_string().contains(r#""runs":1"#), usage)
    })
    .await;
    assert_eq!(erased.download(&made).await.0, 200);
    let (status, body) = reply(gateway.route(Method::DELETE, &format!("/v1/users/{id}"))).await;
    assert!(matches!(status, 200..300), "{status} {body}");
    until("the user's file is gone", async || {
        let answer = erased.download(&made).await;
        ensure(answer.0 == 404, answer)
    })
    .await;
    assert_eq!(namesake.download(&kept).await, (200, json!("kept")));
}
