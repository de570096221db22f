//! Sessions across a change of operator, and under other settings.

#[path = "../sessions/notebook.rs"]
mod notebook;

use std::fmt::Write;

use notebook::{Notebook, state};
use sandglass_e2e::{Cluster, Component, Outcome, ToolResult, Value, inside, json, unique};

const ROWS: u64 = 1_000_000;

/// Calls one gateway replica by its Pod's address, which exists only on the node.
async fn through(address: &str, notebook: &Notebook, code: &str) -> ToolResult {
    let arguments = json!({"language": "python", "code": code, "conversation_id": notebook.id, "keep_state": true});
    let params = json!({"name": "execute_code", "arguments": arguments});
    let mut reply: Value = inside("curl")
        .args(["--silent", "--show-error", "--noproxy", "*", "--json", "@-"])
        .args([
            "--oauth2-bearer",
            &notebook.mcp.token,
            &format!("http://{address}:8080/mcp"),
        ])
        .stdin(
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
                .to_string(),
        )
        .json()
        .await;
    ToolResult::new(code.into(), reply["result"].take())
}

async fn kill_the_operator_during_another_sessions_call(cluster: &Cluster) {
    let (workspace, executions) = (json!({"id": unique("busy")}), cluster.executions());
    let spec = json!({
        "language": "bash", "code": "x=1; echo before; sleep 3; ((x++))", "session": "Keep",
        "workspace": workspace, "streamOutput": true, "timeoutSeconds": 120,
    });
    let name = executions.start(spec).await;
    executions.prints(&name, "before").await;
    cluster.kill(Component::Operator).await;
    assert_eq!(executions.finished(&name).await.outcome, Some(Outcome::Ok));

    let next = |code, action| json!({"language": "bash", "code": code, "session": action, "workspace": workspace});
    assert_eq!(
        executions
            .run(next("echo $x", "Keep"))
            .await
            .stdout
            .as_deref(),
        Some("2\n")
    );
    assert_eq!(
        executions.run(next("-", "End")).await.outcome,
        Some(Outcome::Ok)
    );
}

#[tokio::test]
async fn a_large_table_is_loaded_once_and_queried_through_two_gateways_and_two_operators() {
    let cluster = Cluster::connect().await;
    let gateways = cluster.pods_of(Component::Gateway).await;
    let addresses: Vec<_> = gateways
        .into_iter()
        .filter_map(|pod| pod.status?.pod_ip)
        .collect();
    assert_eq!(addresses.len(), 2);

    let notebook = Notebook::new(cluster.mcp(), "python");
    let mut csv = String::from("id,shop,note\n");
    (0..ROWS).for_each(|id| writeln!(csv, "{id},{},{id:042}", id % 10).unwrap());
    assert!(csv.len() > 50_000_000);
    let url = format!(
        "{}/conversations/{}/files/sales.csv",
        notebook.mcp.base_url(),
        notebook.id
    );
    let upload = notebook
        .mcp
        .http
        .put(url)
        .bearer_auth(&notebook.mcp.token)
        .body(csv);
    upload.send().await.unwrap().error_for_status().unwrap();
    let load =
        "import pandas as pd\nsales, asked = pd.read_csv('sales.csv', usecols=['id', 'shop']), 0";
    notebook.run(load).await.ok();

    for shop in 0..10 {
        if shop == 5 {
            kill_the_operator_during_another_sessions_call(&cluster).await;
        }
        let query = format!("asked += 1\nasked, int(sales[sales.shop == {shop}].id.sum())");
        let total: u64 = (0..ROWS).filter(|id| id % 10 == shop).sum();
        let answer = through(&addresses[shop as usize % 2], &notebook, &query).await;
        answer
            .printed(&format!("({}, {total})\n", shop + 1))
            .has("session", state(true, true));
    }
    notebook.end().await;
}
