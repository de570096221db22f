//! The tools of other code-execution servers, and the schemas of all tools.

use sandglass_e2e::{Cluster, Outcome, ToolResult, Value, json, unique};

use crate::support::{OwnGateway, node};

/// Requires that the first text block is the structured result as JSON.
fn in_json(result: ToolResult) -> ToolResult {
    let text = result.raw["content"][0]["text"]
        .as_str()
        .expect("a text block");
    assert_eq!(
        serde_json::from_str::<Value>(text).ok().as_ref(),
        Some(&result.raw["structuredContent"]),
        "{text}"
    );
    result
}

#[tokio::test]
async fn run_code_gives_both_streams_and_every_file() {
    let (mcp, id) = (Cluster::connect().await.mcp(), unique("chat"));
    mcp.call(
        "upload_file",
        json!({"conversationId": id, "filename": "old.txt", "text": "out"}),
    )
    .await
    .ok();
    let arguments = json!({"conversationId": id, "language": "bash", "code": "cat old.txt; echo err >&2; touch new"});
    let run = in_json(mcp.call("run_code", arguments).await)
        .ok()
        .has("success", true)
        .has("output", "out\nerr\n");
    assert!(run.file("old.txt")["url"].is_string() && run.file("new")["url"].is_string());
}

#[tokio::test]
async fn clients_that_parse_the_text_get_json_and_true_features() {
    let settings = json!({"gateway": {"listAllTools": true}, "sessions": {"enabled": true}});
    let gateway = OwnGateway::start_with_store(settings).await;
    let call = async |tool, arguments| in_json(gateway.mcp.call(tool, arguments).await);
    let upload = |content| json!({"conversationId": "c", "filename": "a.txt", "content": content});
    let stored = call("upload_file", upload("QUJD"))
        .await
        .ok()
        .has("success", true);
    assert!(
        stored["file"]["name"] == "a.txt" && stored["file"]["url"].is_string(),
        "{stored:?}"
    );
    let refused = call("upload_file", upload("a b"))
        .await
        .refused("base64")
        .has("success", false);
    call("validate_code", json!({})).await.has("valid", false);
    assert_eq!(
        call("get_capabilities", json!({})).await["features"]["keepState"],
        true
    );

    let mut results = vec![("upload_file", stored), ("upload_file", refused)];
    let file = json!({"conversation_id": "c", "filename": "a.txt", "old_text": "B", "new_text": "b", "start_line": 1});
    for tool in ["edit_file", "read_file", "list_files", "delete_file"] {
        results.push((tool, gateway.mcp.call(tool, file.clone()).await.ok()));
    }
    let results: Vec<_> = results
        .iter()
        .map(|(tool, result)| json!({"tool": tool, "structured": result.raw["structuredContent"]}))
        .collect();
    node("schemas.ts")
        .stdin(json!({"tools": gateway.mcp.tools().await, "results": results}).to_string())
        .ok()
        .await;
}

#[tokio::test]
async fn the_listed_tools_have_strict_schemas_that_their_results_match() {
    let gateway = OwnGateway::start(json!({"gateway": {"listAllTools": true}})).await;
    let call = |tool, arguments| gateway.mcp.call(tool, arguments);
    let failing =
        json!({"language": "SH", "code": "echo $a; echo no >&2; exit 3", "variables": {"a": 1}});
    let endless = json!({"language": "bash", "code": "echo so far; sleep 60", "budget_seconds": 2});
    let (execute, variables, partial) = tokio::join!(
        call("execute_code", failing.clone()),
        call("execute_code_with_variables", failing),
        call("execute_code_partial", endless),
    );
    let [execute, variables] = [execute, variables].map(|result| {
        let result = in_json(result)
            .ended(Outcome::Error)
            .has("success", false)
            .has("output", "1\n");
        result
            .has("errorOutput", "no\n")
            .has("language", "bash")
            .has("injectedVariables", json!(["a"]))
    });
    let too_long = json!({"language": "bash", "code": "true", "budget_seconds": 31});
    let capabilities = in_json(call("get_capabilities", json!({})).await);
    assert_eq!(
        (
            &capabilities["features"]["files"],
            &capabilities["features"]["variables"]
        ),
        (&json!(false), &json!(true))
    );

    let results = [
        ("execute_code", execute.has("stdout", "1\n")),
        ("execute_code_with_variables", variables),
        (
            "execute_code_partial",
            partial
                .printed("so far\n")
                .has("partial", true)
                .says("partial"),
        ),
        (
            "execute_code_partial",
            call("execute_code_partial", too_long)
                .await
                .refused("from 1 to 30"),
        ),
        ("get_capabilities", capabilities),
        ("list_runners", call("list_runners", json!({})).await),
        (
            "run_code",
            in_json(call("run_code", json!({"conversationId": "c"})).await).refused("`code`"),
        ),
        (
            "validate_code",
            call("validate_code", json!({})).await.refused("`code`"),
        ),
    ]
    .map(|(tool, result)| json!({"tool": tool, "structured": result.raw["structuredContent"]}));
    // The installed gateway has the file tools. Where both list a tool, the later entry is the one checked.
    let tools = [
        Cluster::connect().await.mcp().tools().await,
        gateway.mcp.tools().await,
    ]
    .concat();
    node("schemas.ts")
        .stdin(json!({"tools": tools, "results": results}).to_string())
        .ok()
        .await;
}
