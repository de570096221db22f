//! What several of these tests share. The `faults` suite and the matrix use it too.

#![allow(dead_code, reason = "each suite uses a part")]

pub mod erased;

use reqwest::{Method, RequestBuilder, StatusCode};
use sandglass_e2e::{Mcp, ToolResult, Value, ensure, http, json, until};

/// The status, and the body as JSON or else as a string.
pub async fn send(request: RequestBuilder) -> (StatusCode, Value) {
    let response = request.send().await.expect("the gateway answers");
    let (status, text) = (
        response.status(),
        response.text().await.expect("a whole body"),
    );
    (status, serde_json::from_str(&text).unwrap_or(text.into()))
}

/// Requires a 200.
pub async fn get(mcp: &Mcp, path: &str) -> Value {
    let (status, body) = send(mcp.route(Method::GET, path)).await;
    assert_eq!(status, StatusCode::OK, "{path}: {body}");
    body
}

pub async fn delete(mcp: &Mcp, path: &str) -> StatusCode {
    send(mcp.route(Method::DELETE, path)).await.0
}

/// Follows a link, with no token.
pub async fn follow(link: &str) -> (StatusCode, Value) {
    send(http().get(link)).await
}

/// Stores a file, and gives its link.
pub async fn upload(mcp: &Mcp, conversation: &str, name: &str, text: &str) -> String {
    let arguments = json!({"conversation_id": conversation, "filename": name, "text": text});
    let stored = mcp.call("upload_file", arguments).await.ok();
    stored["file"]["url"].as_str().expect("a link").into()
}

pub async fn upload_link(mcp: &Mcp, conversation: &str) -> String {
    let made = mcp
        .call("upload_file", json!({"conversation_id": conversation}))
        .await
        .ok();
    made.string("upload_url").into()
}

/// Runs Bash in a conversation, with further `options`.
pub async fn bash(mcp: &Mcp, conversation: &str, code: &str, mut options: Value) -> ToolResult {
    options["language"] = "bash".into();
    (options["conversation_id"], options["code"]) = (conversation.into(), code.into());
    mcp.execute(options).await
}

/// Starts a background run that does `code` and then waits to be cancelled. Gives its name once `code` is done.
pub async fn start_job(mcp: &Mcp, conversation: &str, code: &str, mut options: Value) -> String {
    options["language"] = "bash".into();
    options["conversation_id"] = conversation.into();
    options["code"] = format!("{code}\necho started; sleep 600").into();
    options["background"] = true.into();
    // A client that takes tasks is answered at once, and not after eight seconds.
    let (_, reply) = send(as_task(
        mcp,
        "tools/call",
        json!({"name": "execute_code", "arguments": options}),
    ))
    .await;
    let name = reply["result"]["taskId"]
        .as_str()
        .unwrap_or_else(|| panic!("no task: {reply}"));
    until("the background run has started", async || {
        let seen = mcp
            .call(
                "wait_for_run",
                json!({"execution": name, "wait_seconds": 0}),
            )
            .await;
        let seen = seen.has("outcome", "Running");
        ensure(seen.stdout().contains("started"), seen)
    })
    .await;
    name.into()
}

/// A request of a client that declares the tasks extension.
pub fn as_task(mcp: &Mcp, method: &str, mut params: Value) -> RequestBuilder {
    const REVISION: &str = "2026-07-28";
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": REVISION,
        "io.modelcontextprotocol/clientInfo": {"name": "tests", "version": "0"},
        "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
    });
    let name = params["name"]
        .as_str()
        .or(params["taskId"].as_str())
        .unwrap_or_default()
        .to_owned();
    (mcp.post(method, params))
        .header("mcp-protocol-version", REVISION)
        .header("mcp-method", method)
        .header("mcp-name", name)
}

/// The ids on all pages of the list of conversations, sorted.
pub async fn conversations(mcp: &Mcp) -> Vec<String> {
    let (mut ids, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = get(mcp, &format!("/v1/conversations?limit=2&cursor={after}")).await;
        ids.extend(column(&page["conversations"], "id"));
        cursor = page["next_cursor"].as_str().map(String::from);
    }
    ids.sort();
    ids
}

/// One text field of each entry of a list.
pub fn column(list: &Value, field: &str) -> Vec<String> {
    let entries = list
        .as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"));
    entries
        .iter()
        .map(|entry| entry[field].as_str().expect("text").into())
        .collect()
}
