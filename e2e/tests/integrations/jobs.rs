//! Long jobs through the official TypeScript clients. The matrix runs the same for minutes, across restarts.

use sandglass_e2e::{Cluster, Outcome, Program, ToolResult, Value, json};

const INVALID_PARAMS: i32 = -32602;

/// Has each client collect a job that prints a line a second, and the tasks client cancel another.
/// The code of those three holds `mark`. Gives the clients' report, once it has been checked.
pub async fn collect(cluster: &Cluster, mark: &str, seconds: u32) -> Value {
    let counting = |seconds: u32| {
        format!(
            "# {mark}\nimport time\nfor n in range({seconds}):\n    print('line', n, flush=True)\n    time.sleep(1)"
        )
    };
    let programs =
        json!({"job": counting(seconds), "endless": counting(seconds + 300), "failing": "1 / 0"});
    let client = Program::new("node").args(["e2e/clients/long-runs.ts", &programs.to_string()]);
    let report = client.json().await;
    let (tools, tasks) = (&report["tools"], &report["tasks"]);
    let whole: String = (0..seconds).map(|n| format!("line {n}\n")).collect();

    ToolResult::new("wait_for_run".into(), tools["result"].clone()).printed(&whole);
    let pieces: Vec<String> = serde_json::from_value(tools["pieces"].clone()).expect("texts");
    assert!(
        !pieces.is_empty() && whole.starts_with(&pieces.concat()),
        "the cursors lost or repeated output: {pieces:?}"
    );

    let completed = |name: &str| {
        assert_eq!(tasks[name]["status"], "completed", "{}", tasks[name]);
        ToolResult::new(format!("the task {name}"), tasks[name]["result"].clone())
    };
    let job = completed("job").printed(&whole);
    assert_eq!(tasks["job"]["task"]["taskId"], job.execution());
    let kept_ms = tasks["job"]["task"]["retentionMs"].as_u64();
    assert!(kept_ms > Some(3_600_000), "{kept_ms:?}");
    assert!(tasks["messages"].to_string().contains("line "), "{tasks}");
    completed("failing")
        .ended(Outcome::Error)
        .says("ZeroDivisionError");
    assert_eq!(tasks["unknown"], INVALID_PARAMS);

    let cancelled = &tasks["cancelled"];
    assert_eq!(cancelled["status"], "cancelled", "{cancelled}");
    let name = cancelled["task"]["taskId"].as_str().expect("a task's id");
    let status = cluster.executions().finished(name).await;
    assert_eq!(status.outcome, Some(Outcome::Cancelled), "{status:?}");
    assert!(
        cancelled["task"]["statusMessage"].is_string(),
        "{cancelled}"
    );
    report
}
