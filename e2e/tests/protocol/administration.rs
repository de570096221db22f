//! `kubectl sandglass usage`, `sessions` and `erase`, and the other commands with an application's users.

use std::fs;

use reqwest::Method;
use sandglass_e2e::{
    Cluster, Mcp, Program, Scratch, ToolResult, Value, ensure, json, kubectl, until,
};

use crate::support::{Bridge, exchange};

/// A header can carry it, and a URL must escape it. U+009B starts a terminal's command.
const ODD: &str = "../Zoë %2E?#\u{9b}2J";

/// A caller of its own, which is a ServiceAccount.
struct Application {
    mcp: Mcp,
    namespace: Scratch,
}

impl Application {
    async fn new() -> Self {
        let cluster = Cluster::connect().await;
        let namespace = cluster.scratch_namespace().await;
        let mcp = cluster.scratch_caller(&namespace).await;
        Self { mcp, namespace }
    }

    fn plugin(&self, arguments: &[&str]) -> Program {
        (kubectl(&["sandglass"]).args(arguments)).env("SANDGLASS_TOKEN", &self.mcp.token)
    }

    /// By `_meta`, which can carry any id.
    async fn call(&self, user: &str, tool: &str, arguments: Value) -> ToolResult {
        let meta = json!({"sandglass.dev/user": user});
        let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
        ToolResult::new(
            params.to_string(),
            self.mcp.request("tools/call", params).await,
        )
    }

    async fn store(&self, user: &str, conversation: &str) {
        let file = json!({"conversation_id": conversation, "filename": "a", "text": "12345"});
        self.call(user, "upload_file", file).await.ok();
    }

    async fn conversations(&self, user: &str) -> Value {
        let request = self
            .mcp
            .as_user(user)
            .route(Method::GET, "/v1/conversations");
        exchange(request).await.1["conversations"].take()
    }

    async fn users(&self) -> Vec<String> {
        let report = self.plugin(&["usage", "--by=user", "-ojson"]).json().await;
        let users = report["users"].as_array().expect("a list of users").iter();
        users
            .filter_map(|it| it["user"].as_str().map(Into::into))
            .collect()
    }
}

#[tokio::test]
async fn erase_takes_exactly_the_id_that_it_is_given() {
    let app = Application::new().await;
    for (user, conversation) in [
        (ODD, ODD),
        (ODD, "kept"),
        ("ana", "c"),
        ("ana ", "c"),
        ("a\nna", "c"),
    ] {
        app.store(user, conversation).await;
    }
    let table = app.plugin(&["usage", "--by=user"]).ok().await;
    assert!(
        table.lines().count() == 6 && table.contains(r#"\u{9b}2J""#) && !table.contains('\u{9b}'),
        "{table:?}"
    );

    for (arguments, cause) in [
        (&["--end-user=ana"][..], "give --yes"),
        (&["-y", "--end-user=ana ", "--conversation=c"], "--direct"),
        (&["-y", "--end-user=.."], "--direct"),
        (
            &["-y", "--end-user=ana", "--caller=other"],
            "the token decides",
        ),
        (&["-y", "--user=ana", "--conversation=c"], "--end-user"),
        (&["-y", "--end-user=ana", "--direct"], "--no-caller"),
        (&["-y", "--conversation=c"], "no such conversation"),
    ] {
        app.plugin(&["erase"])
            .args(arguments)
            .run()
            .await
            .failed_with(cause);
    }
    app.plugin(&["erase", "-y", "--end-user", ODD, "--conversation", ODD])
        .ok()
        .await;
    assert_eq!(app.conversations(ODD).await, json!([{"id": "kept"}]));
    for user in [ODD, "ana ", "a\nna"] {
        app.plugin(&["erase", "-y", "--end-user", user]).ok().await;
    }
    assert_eq!(app.users().await, ["ana"]);

    // `script` gives the command a terminal.
    for (answer, left) in [("\n", 1), ("y\n", 0)] {
        let command = "kubectl sandglass erase --end-user ana";
        let asked = Program::new("script").args(["--quiet", "--command", command, "/dev/null"]);
        let asked = asked
            .env("SANDGLASS_TOKEN", &app.mcp.token)
            .stdin(answer)
            .run()
            .await;
        assert!(asked.stdout.contains("[y/N]"), "{asked:#?}");
        assert_eq!(app.users().await.len(), left, "{asked:#?}");
    }
}

#[tokio::test]
async fn an_administrator_finds_a_session_and_erases_its_user_without_the_token() {
    let app = Application::new().await;
    let call = json!({"language": "bash", "code": "echo 1 >a", "conversation_id": ODD, "keep_state": true});
    app.call("..", "execute_code", call).await.ok();
    app.store("ana", "c").await;

    let list = || kubectl(&["sandglass", "sessions", "--end-user=.."]);
    let session = until("the session is listed", async || {
        let listed = list().args(["-ojson"]).json().await;
        let mut all = listed.as_array().into_iter().flatten();
        let own = all.find(|it| it["namespace"] == *app.namespace.name);
        own.cloned().ok_or(listed.to_string())
    })
    .await;
    assert!(
        session["conversation"] == ODD
            && session["language"] == "bash"
            && session["memoryMb"].is_u64(),
        "{session}"
    );
    let (caller, pod) = (
        session["caller"].as_str().unwrap(),
        session["pod"].as_str().unwrap(),
    );
    let table = list().ok().await;
    assert!(
        table.contains(pod) && !table.contains('\u{9b}'),
        "{table:?}"
    );

    until("the run is counted", async || {
        let report = app
            .plugin(&["usage", "--end-user=..", "-ojson"])
            .json()
            .await;
        ensure(
            report["total"]["runs"] == 1 && report["total"]["storedBytes"] == 2,
            report,
        )
    })
    .await;
    let earlier = app.plugin(&["usage", "--from=2020-01-01", "--to=2020-12-31", "-ojson"]);
    assert_eq!(earlier.json().await["days"], json!([]));

    let erase = || {
        kubectl(&[
            "sandglass",
            "erase",
            "-y",
            "--direct",
            "--end-user=..",
            "--caller",
            caller,
        ])
    };
    let forbidden = erase().args(["--as=nobody", "--caller-namespace", &app.namespace.name]);
    forbidden
        .run()
        .await
        .failed_with("cannot create an Erasure");
    erase().ok().await;
    assert_eq!(app.users().await, ["ana"]);
    assert!(!list().ok().await.contains(pod));
}

#[tokio::test]
async fn cp_and_the_bridge_keep_to_their_user() {
    let (app, folder) = (Application::new().await, tempfile::tempdir().unwrap());
    let file = folder.path().join("note").display().to_string();
    fs::write(&file, "text").unwrap();
    app.plugin(&["cp", "--end-user=ana", &file, "c:"])
        .ok()
        .await;
    assert_eq!(
        app.plugin(&["cp", "--end-user=ana", "c:note", "-"])
            .ok()
            .await,
        "text"
    );
    app.plugin(&["cp", "c:note", "-"])
        .run()
        .await
        .failed_with("no file");

    for (flag, owner) in [(None, "ben"), (Some("--end-user=cy"), "cy")] {
        let mut bridge = Bridge::start(|it| {
            it.env("SANDGLASS_TOKEN", &app.mcp.token)
                .arg("--allow-dir")
                .arg(folder.path())
                .args(flag)
        });
        let meta = json!({"sandglass.dev/user": "ben", "sandglass.dev/conversation": "fixed"});
        let arguments = json!({"path": file, "conversation_id": "typed"});
        let call = json!({"name": "upload_file", "arguments": arguments, "_meta": meta});
        let reply = bridge.request("tools/call", call).await;
        assert_eq!(
            app.conversations(owner).await,
            json!([{"id": "fixed"}]),
            "{reply}"
        );
        bridge.finish().await;
    }
}

#[tokio::test]
async fn the_bridge_relays_a_task() {
    let mut bridge = Bridge::start(|it| it);
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {"extensions": {"io.modelcontextprotocol/tasks": {}}},
    });
    let arguments = json!({"language": "bash", "code": "sleep 280", "background": true});
    let call = json!({"name": "execute_code", "arguments": arguments, "_meta": meta});
    let created = bridge.request("tools/call", call).await;
    let name = created["result"]["taskId"].clone();
    let task = json!({"taskId": name, "_meta": meta});

    let seen = bridge.request("tasks/get", task.clone()).await;
    assert_eq!(seen["result"]["status"], "working", "{created} {seen}");
    let cancelled = bridge.request("tasks/cancel", task).await;
    assert!(cancelled["result"].is_object(), "{cancelled}");
    let ended = bridge
        .call("wait_for_run", json!({"execution": name}))
        .await;
    ended.has("outcome", "Cancelled");
    bridge.finish().await;
}

#[tokio::test]
async fn a_background_run_may_ask_for_a_long_timeout_and_its_workspace_can_be_erased() {
    let namespace = Cluster::connect().await.scratch_namespace().await;
    let plugin = |arguments: &[&str]| {
        kubectl(&["sandglass", "--namespace", &namespace.name]).args(arguments)
    };
    let file = tempfile::NamedTempFile::with_suffix(".sh").unwrap();
    fs::write(&file, "ls; touch mark").unwrap();
    let run = || {
        let flags = [
            "run",
            "--background",
            "--timeout=3000",
            "--end-user=ana",
            "--workspace=w",
        ];
        plugin(&flags).args([file.path()]).ok()
    };
    run().await;
    assert!(run().await.contains("mark"));
    plugin(&["erase", "-y", "--direct", "--no-caller", "--end-user=ana"])
        .ok()
        .await;
    assert!(!run().await.contains("mark"));
}
