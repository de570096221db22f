//! Every way into the gateway, and how to try it with someone else's ids.

use reqwest::Method;
use sandglass_e2e::{Value, json};

/// What a try names: all of it the owner's, or all of it made up.
#[derive(Clone)]
pub struct Ids {
    pub user: String,
    pub conversation: String,
    pub execution: String,
    pub key: String,
    /// The tokens of a link to `shared.txt`, and of one for uploading `wanted.txt`.
    pub download: String,
    pub upload: String,
}

pub enum Try {
    Tool(Value),
    /// A method of the tasks extension.
    Task,
    Http(Method, String, Value),
    /// The reason why there is nothing of anyone's to reach.
    Exempt(&'static str),
}

/// Rows that write come after those that read, so that a reader never finds its own writes.
pub fn rows(ids: &Ids) -> Vec<(&'static str, Try)> {
    let Ids {
        user,
        conversation: chat,
        execution,
        key,
        download,
        upload,
    } = ids;
    let file = |more: Value| {
        let mut arguments = json!({"conversation_id": chat, "filename": "secret.txt"});
        arguments
            .as_object_mut()
            .expect("an object")
            .extend(more.as_object().cloned().unwrap_or_default());
        Try::Tool(arguments)
    };
    // The owner's session has the variable, and its conversation the file.
    let peek = "echo ${secret:-none}; cat secret.txt 2>/dev/null; true";
    let run =
        json!({"language": "bash", "code": peek, "conversation_id": chat, "keep_state": true});
    let mut keyed = run.clone();
    keyed["idempotency_key"] = key.as_str().into();
    let http = |method, path: String| Try::Http(method, path, Value::Null);
    let (files, of_run) = (
        format!("/v1/conversations/{chat}/files"),
        format!("/v1/runs/{execution}"),
    );
    let no_data = || Try::Exempt("it names nothing, and shows nobody's data");
    vec![
        ("list_files", Try::Tool(json!({"conversation_id": chat}))),
        ("read_file", file(json!({}))),
        (
            "edit_file",
            file(json!({"old_text": "secret", "new_text": "edited"})),
        ),
        ("delete_file", file(json!({}))),
        (
            "wait_for_run",
            Try::Tool(json!({"execution": execution, "wait_seconds": 0})),
        ),
        ("cancel_run", Try::Tool(json!({"execution": execution}))),
        ("tasks/get", Try::Task),
        ("tasks/update", Try::Task),
        ("tasks/cancel", Try::Task),
        (
            "GET /v1/runs/{execution}",
            http(Method::GET, of_run.clone()),
        ),
        (
            "GET /v1/runs/{execution}/output",
            http(Method::GET, format!("{of_run}/output")),
        ),
        (
            "POST /v1/runs/{execution}/cancel",
            http(Method::POST, format!("{of_run}/cancel")),
        ),
        (
            "GET /v1/conversations/{id}/files",
            http(Method::GET, files.clone()),
        ),
        (
            "GET /v1/conversations/{id}/files/{name}",
            http(Method::GET, format!("{files}/secret.txt")),
        ),
        (
            "DELETE /v1/conversations/{id}/files/{name}",
            http(Method::DELETE, format!("{files}/secret.txt")),
        ),
        (
            "DELETE /v1/conversations/{id}",
            http(Method::DELETE, format!("/v1/conversations/{chat}")),
        ),
        (
            "DELETE /v1/users/{user}",
            http(Method::DELETE, format!("/v1/users/{user}")),
        ),
        // These take no id. Like every row, they fail if their reply has anything of the owner's.
        ("GET /v1/runs", http(Method::GET, "/v1/runs".into())),
        (
            "GET /v1/conversations",
            http(Method::GET, "/v1/conversations".into()),
        ),
        ("GET /v1/usage", http(Method::GET, "/v1/usage".into())),
        // A link is its holder's right to one file, and to no other.
        (
            "/files/{token}/{*name}",
            http(Method::GET, format!("/files/{download}/secret.txt")),
        ),
        (
            "/upload/{token}/",
            http(Method::GET, format!("/upload/{upload}/")),
        ),
        (
            "/upload/{token}/{*name}",
            Try::Http(
                Method::PUT,
                format!("/upload/{upload}/secret.txt"),
                "x".into(),
            ),
        ),
        (
            "end_session",
            Try::Tool(json!({"language": "bash", "conversation_id": chat})),
        ),
        ("validate_code", Try::Tool(run.clone())),
        ("execute_code", Try::Tool(keyed)),
        ("run_code", Try::Tool(run.clone())),
        ("execute_code_with_variables", Try::Tool(run.clone())),
        ("execute_code_partial", Try::Tool(run.clone())),
        (
            "POST /v1/runs",
            Try::Http(Method::POST, "/v1/runs".into(), run),
        ),
        ("upload_file", file(json!({"text": "mine"}))),
        (
            "PUT /v1/conversations/{id}/files/{name}",
            Try::Http(Method::PUT, format!("{files}/shared.txt"), "x".into()),
        ),
        (
            "/conversations/{id}/files/{*name}",
            Try::Http(
                Method::PUT,
                format!("/conversations/{chat}/files/kept.txt"),
                "x".into(),
            ),
        ),
        ("list_runners", no_data()),
        ("get_capabilities", no_data()),
        ("GET /v1/runners", no_data()),
        ("/openapi.json", no_data()),
        ("/", no_data()),
        ("/healthz", no_data()),
        ("/healthz/runners", no_data()),
        ("/readyz", no_data()),
        ("/metrics", no_data()),
        ("{METADATA}/mcp", no_data()),
        ("METADATA", no_data()),
        (
            "/mcp",
            Try::Exempt("its tools and its methods for tasks have rows of their own"),
        ),
        ("/mcp/", Try::Exempt("the same as /mcp")),
    ]
}
