//! The official clients, over both transports, with their requests spread over the gateway's replicas.

use sandglass_e2e::{Cluster, Outcome, Program, ToolResult, Value, json, repository};

use crate::support::{Balancer, binary, node};

/// It lasts long enough after printing for its output to be sent as progress.
const PROGRAM: &str = "print(6*7)\nimport time; time.sleep(4)";

async fn exercise(client: Program) {
    let balancer = Balancer::start(&Cluster::connect().await, false).await;
    let client = client
        .args([binary("kubectl-sandglass")])
        .env("SANDGLASS_URL", &balancer.mcp.url);
    let reports: Vec<Value> =
        serde_json::from_value(client.env("PROGRAM", PROGRAM).json().await).expect("reports");
    assert_eq!(reports.len(), 4);
    for report in reports {
        let name = report["name"].as_str().expect("a name");
        let result =
            |which: &str| ToolResult::new(format!("{name}: {which}"), report[which].clone());
        result("run").printed("42\n");
        result("refusal").ended(Outcome::Rejected).says("python");
        result("runners").ok().says("pandas");
        assert_eq!(
            (&report["progress"], &report["tools"][0]),
            (&json!("42\n"), &json!("execute_code")),
            "{name}"
        );
        assert_eq!(
            report["revision"] == "2026-07-28",
            name.starts_with("discovery"),
            "{name}"
        );
    }
}

#[tokio::test]
async fn the_typescript_clients_run_a_program() {
    exercise(node("client.ts")).await;
}

#[tokio::test]
async fn the_python_client_runs_a_program() {
    exercise(
        Program::new(repository().join("e2e/clients/.venv/bin/python"))
            .args(["e2e/clients/client.py"]),
    )
    .await;
}
