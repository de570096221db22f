//! Work that is under way while a row drains a node or upgrades the release. This module is no row.

use std::cell::Cell;

use sandglass_e2e::{Cluster, Executions, Mcp, Outcome, SANDBOX_NAMESPACE, ToolResult, Value};
use sandglass_e2e::{json, kubectl, unique};

/// One Bash conversation.
pub struct Chat {
    mcp: Mcp,
    id: String,
}

impl Chat {
    pub fn new(cluster: &Cluster) -> Self {
        Self {
            mcp: cluster.mcp(),
            id: unique("chat"),
        }
    }

    pub async fn run(&self, language: &str, code: &str) -> ToolResult {
        self.mcp
            .execute(json!({"language": language, "code": code, "conversation_id": self.id}))
            .await
    }

    pub async fn in_session(&self, code: &str) -> ToolResult {
        let arguments = json!({"language": "bash", "code": code, "conversation_id": self.id, "keep_state": true});
        self.mcp.execute(arguments).await
    }

    pub async fn end_session(&self) {
        self.mcp
            .call(
                "end_session",
                json!({"language": "bash", "conversation_id": self.id}),
            )
            .await
            .ok();
    }
}

/// A run that sleeps until it is woken, and writes to a file before and after.
pub struct LongRun {
    executions: Executions,
    name: String,
    workspace: Value,
    pub pod: String,
}

impl LongRun {
    /// Returns once the program is running.
    pub async fn start(cluster: &Cluster) -> Self {
        let (executions, workspace) = (cluster.executions(), json!({"id": unique("ledger")}));
        let code = "echo before | tee -a ledger; sleep 300; echo after | tee -a ledger";
        let name = executions
            .start(json!({
                "language": "bash", "code": code, "workspace": workspace,
                "streamOutput": true, "timeoutSeconds": 300,
            }))
            .await;
        let status = executions.prints(&name, "before").await;
        let pod = status.pod.expect("a run that prints has a Pod");
        Self {
            executions,
            name,
            workspace,
            pod,
        }
    }

    /// Ends the `sleep` that the program is waiting in.
    pub async fn wake(&self) {
        let script = r#"for it in /proc/[0-9]*; do if [[ $(<"$it/comm") == sleep ]]; then kill "${it##*/}"; fi; done"#;
        kubectl(&["exec", "--namespace", SANDBOX_NAMESPACE, &self.pod])
            .args(["--", "bash", "-c", script])
            .ok()
            .await;
    }

    /// Waits for its end, and checks that its output and its file each have both lines once.
    pub async fn assert_ran_once(self) {
        let finished = self.executions.finished(&self.name).await;
        let read = json!({"language": "bash", "code": "cat ledger", "workspace": self.workspace});
        for status in [finished, self.executions.run(read).await] {
            assert_eq!(
                (status.outcome, status.stdout.as_deref()),
                (Some(Outcome::Ok), Some("before\nafter\n")),
                "{status:#?}"
            );
        }
    }
}

/// Repeats a call that prints how often it has been made, so one that is lost or repeated shows in the next.
pub async fn count_until(is_over: &Cell<bool>, call: impl AsyncFn() -> ToolResult) {
    let mut count = 0;
    while !is_over.get() {
        count += 1;
        call().await.printed(&format!("{count}\n"));
    }
    assert!(count > 1, "there was no load");
}
