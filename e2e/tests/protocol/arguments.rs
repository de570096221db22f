//! Arguments as models and other servers' clients write them.

use sandglass_e2e::{Cluster, Outcome, ensure, json, unique, until};

use crate::support::OwnGateway;

#[tokio::test]
async fn values_in_strings_and_unused_options_are_understood() {
    let cluster = Cluster::connect().await;
    let arguments = json!({
        "language": "Python3", "entrypoint_code": "```python\nimport m\nprint(repr(zip), input(), m.X, '```')\n```",
        "stdin": null, "stdin_input": "in", "timeout": 0, "timeout_seconds": "15.0", "memoryLimit": "",
        "variables": r#"{"zip": "00420"}"#, "additional_files": r#"[{"filename": "m.py", "content": "X = 1"}]"#,
        "conversation_id": "", "enableNetworking": "false", "keep_state": false, "session": "",
    });
    let run = cluster
        .mcp()
        .execute(arguments)
        .await
        .printed("'00420' in 1 ```\n")
        .says("fence");
    let spec = cluster
        .executions()
        .api
        .get(run.execution())
        .await
        .unwrap()
        .spec;
    assert_eq!(
        (spec.language.as_str(), spec.timeout_seconds, spec.memory_mb),
        ("python", Some(15), None)
    );
    assert!(
        spec.workspace.unwrap().fresh,
        "an empty id must not name a shared workspace"
    );
}

#[tokio::test]
async fn a_wrong_argument_is_named_and_leaves_nothing_behind() {
    let cluster = Cluster::connect().await;
    let mark = unique("mark");
    for (mut arguments, cause) in [
        (
            json!({"timeout": "soon"}),
            "`timeout` must be a positive number",
        ),
        (json!({"timeout_seconds": 301}), "from 1 to 300"),
        (json!({"timeout": 5, "timeout_seconds": 5}), "disagree"),
        (json!({"stdin": "a", "input": "b"}), "`stdin` and `input`"),
        (json!({"memory_mb": 1}), "memory_mb"),
        (
            json!({"network": "maybe"}),
            "`network` must be true or false",
        ),
        (json!({"network": true}), "network.enabled"),
        (json!({"variables": [1]}), "variables must be a JSON object"),
        (
            json!({"environment": {"A B": "c"}}),
            "`environment` cannot hold \"A B\"",
        ),
        (
            json!({"additional_files": [{"filename": "../a", "content": ""}]}),
            "additional_files",
        ),
        (json!({"stdin": "x".repeat(600_000)}), "512 KiB"),
        (json!({"snippet_name": "hello_world"}), "not both"),
        (json!({"keep_state": "perhaps"}), "`keep_state`"),
    ] {
        (arguments["language"], arguments["code"]) = ("bash".into(), format!("echo {mark}").into());
        cluster
            .mcp()
            .execute(arguments)
            .await
            .ended(Outcome::Rejected)
            .says(cause);
    }
    assert_eq!(cluster.executions().containing(&mark).await, []);
}

#[tokio::test]
async fn code_that_was_escaped_wrongly_gets_the_cause() {
    let mcp = Cluster::connect().await.mcp();
    mcp.python(r"# add up\nprint(1+1)")
        .await
        .printed("")
        .says("real line breaks");

    let call = r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "execute_code",
        "arguments": {"language": "python", "code": "print('\ud83d')"}}}"#;
    let answer = mcp
        .http
        .post(&mcp.url)
        .bearer_auth(&mcp.token)
        .body(call)
        .send()
        .await
        .unwrap();
    let answer = answer.text().await.unwrap();
    assert!(
        answer.contains("`code` is not valid Unicode") && answer.contains("surrogate pair"),
        "{answer}"
    );
}

#[tokio::test]
async fn a_timeout_in_milliseconds_says_so_when_it_strikes() {
    let arguments = json!({"language": "sh", "code": "echo tick; sleep 60", "timeout": "15"});
    let run = Cluster::connect().await.mcp().execute(arguments).await;
    run.ended(Outcome::TimedOut)
        .says("milliseconds")
        .says("`timeout_seconds`");
}

#[tokio::test]
async fn the_shipped_snippet_is_listed_and_runs() {
    let mcp = Cluster::connect().await.mcp();
    mcp.call("list_runners", json!({}))
        .await
        .ok()
        .says("hello_world");
    let run = mcp
        .execute(json!({"snippet_name": "hello_world"}))
        .await
        .ok();
    assert!(run.stdout().to_lowercase().contains("hello"), "{run:?}");
    mcp.execute(json!({"snippet_name": "other"}))
        .await
        .refused("The snippets are: hello_world");
}

#[tokio::test]
async fn a_new_snippet_needs_no_restart() {
    let gateway = OwnGateway::start(json!({})).await;
    gateway.write("snippets/greet.sh", "echo \"hi $who\"");
    until("the snippet is listed", async || {
        let listing = gateway.mcp.call("list_runners", json!({})).await;
        ensure(
            listing["snippets"] == json!([{"name": "greet.sh", "language": "bash"}]),
            listing,
        )
    })
    .await;
    gateway
        .mcp
        .execute(json!({"snippet_name": "greet", "variables": {"who": "you"}}))
        .await
        .printed("hi you\n");
}

#[tokio::test]
async fn tools_offer_only_what_the_caller_may_do() {
    let allowance = json!({"languages": ["bash"], "maxTimeoutSeconds": 7, "network": false});
    let settings =
        json!({"network": {"enabled": true}, "allowances": {"callers": {"own": allowance}}});
    let gateway = OwnGateway::start(settings).await;
    let tools = gateway.mcp.tools().await;
    let names: Vec<_> = tools.iter().map(|tool| &tool["name"]).collect();
    assert_eq!(
        names,
        [
            "execute_code",
            "validate_code",
            "list_runners",
            "wait_for_run",
            "cancel_run"
        ],
        "there is no file store"
    );
    let offered = &tools[0]["inputSchema"]["properties"];
    assert_eq!(
        (
            &offered["language"]["enum"],
            &offered["timeout_seconds"]["maximum"]
        ),
        (&json!(["bash"]), &json!(7))
    );
    assert!(
        offered["network"].is_null() && offered["conversation_id"].is_null(),
        "{offered}"
    );

    gateway
        .mcp
        .python("print(1)")
        .await
        .refused("may not use python");
    let in_conversation = json!({"language": "bash", "code": "true", "conversation_id": "c"});
    gateway
        .mcp
        .execute(in_conversation)
        .await
        .refused("no file store");
}
