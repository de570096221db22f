//! `kubectl sandglass mcp`.

use sandglass_e2e::{Cluster, ToolResult, json};

use crate::support::{Bridge, Sleeper};

#[tokio::test]
async fn a_port_forward_carries_a_run_and_its_cancel() {
    let cluster = Cluster::connect().await;
    let mut bridge = Bridge::start(|it| {
        it.env_remove("SANDGLASS_URL")
            .env_remove("SANDGLASS_TOKEN")
            .env("RUST_LOG", "trace")
    });
    bridge
        .call(
            "execute_code",
            json!({"language": "bash", "code": "echo hi"}),
        )
        .await
        .printed("hi\n");

    let sleeper = Sleeper::new();
    bridge.send(7, "tools/call", sleeper.call()).await;
    while bridge.receive().await["params"]["message"] != format!("{}\n", sleeper.mark) {}
    bridge
        .send_line(
            r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}"#,
        )
        .await;
    sleeper.cancelled(&cluster).await;
    bridge.finish().await;
}

#[tokio::test]
async fn a_bad_line_costs_only_itself() {
    let mut bridge = Bridge::start(|it| it);
    bridge
        .send_line(
            "\u{feff}{\"jsonrpc\":\"2.0\",\"id\":0,\"method\":\"initialize\",\"params\":{}}\r",
        )
        .await;
    assert_eq!(
        bridge.receive().await["result"]["serverInfo"]["name"],
        "sandglass"
    );
    bridge.send_line(r#"{"jsonrpc":"#).await;
    assert_eq!(bridge.receive().await["error"]["code"], -32700);
    let listing = bridge.request("tools/list", json!({})).await;
    assert_eq!(listing["result"]["tools"][0]["name"], "execute_code");
    bridge.finish().await;
}

#[tokio::test]
async fn a_piped_request_is_answered_with_its_numbers_unrounded() {
    let mut bridge = Bridge::start(|it| it);
    let arguments = r#"{"language":"py","code":"print(n + 1, f)","variables":{"n":18446744073709551629,"f":2.0}}"#;
    let params = format!(r#"{{"name":"execute_code","arguments":{arguments}}}"#);
    bridge
        .send_line(&format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#
        ))
        .await;
    bridge.close_input();
    ToolResult::new(params, bridge.receive().await["result"].take())
        .printed("18446744073709551630 2.0\n");
    bridge.finish().await;
}

#[tokio::test]
async fn a_failure_to_connect_reaches_the_client() {
    let wrong_token = Bridge::start(|it| it.env("SANDGLASS_TOKEN", "wrong"));
    let wrong_namespace = Bridge::start(|it| {
        it.env_remove("SANDGLASS_URL")
            .args(["--namespace", "default"])
    });
    for (mut bridge, cause) in [
        (wrong_token, "token is not valid"),
        (wrong_namespace, "give --namespace"),
    ] {
        let reply = bridge.request("initialize", json!({})).await;
        assert!(
            reply["error"]["message"].as_str().unwrap().contains(cause),
            "{reply}"
        );
    }
}

#[tokio::test]
async fn local_files_are_read_only_under_allowed_folders() {
    let (open, closed) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    for folder in [&open, &closed] {
        std::fs::write(folder.path().join("año #1.csv"), "a,b").unwrap();
    }
    let upload = |folder: &tempfile::TempDir| json!({"path": folder.path().join("año #1.csv")});
    let offers_path = async |bridge: &mut Bridge| {
        bridge
            .request("tools/list", json!({}))
            .await
            .to_string()
            .contains(r#""path":{"#)
    };

    let mut bridge = Bridge::start(|it| it.arg("--allow-dir").arg(open.path()));
    assert!(offers_path(&mut bridge).await);
    bridge
        .call("upload_file", upload(&closed))
        .await
        .refused("--allow-dir");
    let stored = bridge.call("upload_file", upload(&open)).await.ok();

    let mut another = Bridge::start(|it| it);
    assert!(!offers_path(&mut another).await);
    another
        .call("upload_file", upload(&open))
        .await
        .refused("--allow-dir");
    let read = json!({"conversation_id": stored["conversation_id"], "filename": "año #1.csv"});
    another.call("read_file", read).await.ok().says("a,b");
}
