//! How an application names its users and conversations.

use reqwest::StatusCode;
use sandglass_e2e::{Cluster, Mcp, ToolResult, Value, json, unique};

use crate::support::{bash, column, conversations, follow, get, send, upload};

async fn read_with_meta(mcp: &Mcp, meta: Value) -> ToolResult {
    let arguments = json!({"conversation_id": "chat", "filename": "who"});
    let call = json!({"name": "read_file", "arguments": arguments, "_meta": meta});
    ToolResult::new(call.to_string(), mcp.request("tools/call", call).await)
}

#[tokio::test]
async fn any_text_is_an_id_and_a_header_wins_over_meta() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.scratch_namespace().await;
    let app = cluster.scratch_caller(&namespace).await;
    let mut ids = [
        "ana",
        "Ana",
        "../ana",
        "ana%2F",
        "a,b=c",
        "Zoë 李 \"$(id)\"",
        &"x".repeat(256),
    ]
    .map(String::from);
    upload(&app, "chat", "who", "nobody").await;
    for id in &ids {
        upload(&app.as_user(id), "chat", "who", id).await;
    }
    for id in &ids {
        read_with_meta(&app, json!({"sandglass.dev/user": id}))
            .await
            .has("text", id.as_str());
    }
    read_with_meta(&app, json!({})).await.has("text", "nobody");
    read_with_meta(&app.as_user("ana"), json!({"sandglass.dev/user": "Ana"}))
        .await
        .has("text", "ana");

    let odd = app.as_user(&ids[5]);
    let run = bash(&odd, "chat", "cat who", json!({}))
        .await
        .printed(&ids[5]);
    assert_eq!(
        column(&get(&odd, "/v1/runs").await["runs"], "execution"),
        [run.execution()]
    );
    let mut listed = column(&get(&app, "/v1/usage").await["users"], "user");
    listed.sort();
    ids.sort();
    assert_eq!(listed, ids);
}

#[tokio::test]
async fn an_empty_or_overlong_id_is_refused() {
    let app = Cluster::connect().await.mcp();
    let call = |meta| json!({"name": "list_runners", "_meta": meta});
    for (request, cause) in [
        (
            app.as_user("").post("tools/call", call(json!({}))),
            "`Sandglass-User` must have 1 to 256 bytes",
        ),
        (
            app.with_header("sandglass-conversation", "")
                .post("tools/list", json!({})),
            "`Sandglass-Conversation` must",
        ),
        (
            app.post("tools/call", call(json!({"sandglass.dev/user": ""}))),
            "and has 0",
        ),
        (
            app.post(
                "tools/call",
                call(json!({"sandglass.dev/user": "x".repeat(257)})),
            ),
            "and has 257",
        ),
        (
            app.post("tools/call", call(json!({"sandglass.dev/user": 7}))),
            "must be a string",
        ),
    ] {
        let (_, reply) = send(request).await;
        assert!(
            reply["error"]["message"]
                .as_str()
                .is_some_and(|it| it.contains(cause)),
            "{cause}: {reply}"
        );
    }
}

#[tokio::test]
async fn a_fixed_conversation_is_neither_listed_nor_heeded_as_an_argument() {
    let user = Cluster::connect().await.mcp().as_user(&unique("user"));
    let fixed = user.with_header("sandglass-conversation", "fixed");
    upload(&user, "chat", "who", "typed").await;
    upload(&fixed, "chat", "who", "fixed").await;

    let tools = fixed.tools().await;
    assert!(
        tools
            .iter()
            .all(|tool| !tool["inputSchema"].to_string().contains("conversation_id"))
    );
    bash(&fixed, "chat", "cat who", json!({}))
        .await
        .printed("fixed");
    fixed
        .call("read_file", json!({"filename": "who"}))
        .await
        .has("text", "fixed");
    read_with_meta(&user, json!({"sandglass.dev/conversation": "fixed"}))
        .await
        .has("text", "fixed");
    assert_eq!(conversations(&fixed).await, ["fixed"]);
    assert_eq!(conversations(&user).await, ["chat", "fixed"]);
}

#[tokio::test]
async fn a_users_link_opens_one_file_and_their_program_gets_no_base_url() {
    let user = Cluster::connect().await.mcp().as_user(&unique("user"));
    upload(&user, "chat", "private.txt", "private").await;
    let run = bash(
        &user,
        "chat",
        r#"printf "[$FILE_BASE_URL]" > 'año 1.txt'"#,
        json!({}),
    )
    .await
    .ok();
    let link = run.file("año 1.txt")["url"].as_str().unwrap();
    assert_eq!(follow(link).await, (StatusCode::OK, json!([])));
    let (folder, _) = link.rsplit_once('/').unwrap();
    assert_eq!(
        follow(&format!("{folder}/private.txt")).await.0,
        StatusCode::NOT_FOUND
    );
}
