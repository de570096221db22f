//! `kubectl sandglass mcp`, spoken to line by line.

use std::{process::Stdio, time::Duration};

use sandglass_e2e::{ToolResult, Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines},
    process::{Child, ChildStdout, Command},
};

use super::binary;

pub struct Bridge {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Bridge {
    /// It inherits `SANDGLASS_URL` and `SANDGLASS_TOKEN`, unless `change` says otherwise.
    pub fn start(change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let mut command = Command::new(binary("kubectl-sandglass"));
        command
            .arg("mcp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true);
        let mut child = change(&mut command).spawn().expect("the bridge starts");
        let output = BufReader::new(child.stdout.take().expect("a pipe")).lines();
        Self { child, output }
    }

    pub async fn send_line(&mut self, line: &str) {
        let input = self.child.stdin.as_mut().expect("open input");
        input
            .write_all(format!("{line}\n").as_bytes())
            .await
            .expect("the bridge reads");
    }

    pub async fn send(&mut self, id: u32, method: &str, params: Value) {
        self.send_line(
            &json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(),
        )
        .await;
    }

    /// The next line, which must be JSON-RPC.
    pub async fn receive(&mut self) -> Value {
        let line = self.next_line().await.expect("the bridge is still running");
        let message: Value =
            serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"));
        assert_eq!(message["jsonrpc"], "2.0", "{line}");
        message
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(1, method, params).await;
        let reply = self.receive().await;
        assert_eq!(reply["id"], 1, "{reply}");
        reply
    }

    pub async fn call(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let mut reply = self
            .request("tools/call", json!({"name": tool, "arguments": arguments}))
            .await;
        assert!(reply["result"].is_object(), "{reply}");
        ToolResult::new(format!("{tool} {arguments}"), reply["result"].take())
    }

    pub fn close_input(&mut self) {
        self.child.stdin = None;
    }

    /// Requires a clean exit, with nothing more on standard output.
    pub async fn finish(mut self) {
        self.close_input();
        assert_eq!(self.next_line().await, None);
        assert!(self.child.wait().await.expect("an exit status").success());
    }

    async fn next_line(&mut self) -> Option<String> {
        let line = tokio::time::timeout(Duration::from_secs(90), self.output.next_line()).await;
        line.expect("the bridge writes or exits in time")
            .expect("text")
    }
}
