//! The tasks extension, and the plain tools that do the same.

use sandglass_e2e::{Cluster, json, unique};

use crate::jobs;

/// Longer than `execute_code` waits for a background run.
const JOB_SECONDS: u32 = 10;
const MISSING_CAPABILITY: i32 = -32021;

#[tokio::test]
async fn the_official_clients_collect_and_cancel_background_runs() {
    let report = jobs::collect(&Cluster::connect().await, &unique("job"), JOB_SECONDS).await;
    assert_eq!(report["reconnects"], 0);
}

#[tokio::test]
async fn a_client_that_has_not_declared_tasks_is_told_so() {
    let mcp = Cluster::connect().await.mcp();
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let request = mcp.post(method, json!({"taskId": "any", "inputResponses": {}}));
        let reply: serde_json::Value = request.send().await.unwrap().json().await.unwrap();
        assert_eq!(reply["error"]["code"], MISSING_CAPABILITY, "{reply}");
    }
}
