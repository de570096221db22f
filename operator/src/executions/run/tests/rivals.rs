//! Two leaders that both write one Execution's status.

use sandglass_crds::{ExecutionStatus, Outcome};
use serde_json::json;

use super::api_server::ApiServer;
use crate::executions::status_writer::StatusWriter;
use crate::executions::verdict::Verdict;

#[tokio::test(start_paused = true)]
async fn a_run_that_its_leader_abandoned_is_lost_and_keeps_its_pod_and_output() {
    let api = ApiServer::default();
    api.create(json!({"language": "bash", "code": "work"}));
    let [mut first, mut second] =
        [(); 2].map(|()| StatusWriter::new(api.client(), &api.execution()));
    let naming = |pod: &str| ExecutionStatus {
        pod: Some(pod.into()),
        ..ExecutionStatus::default()
    };
    assert!(first.claim(&naming("a")).await.unwrap().is_some());
    assert!(second.claim(&naming("b")).await.is_err());

    let progress = ExecutionStatus {
        stdout: Some("so far".into()),
        ..naming("a")
    };
    assert!(first.write_once(&progress).await);

    let contested = second.contested().unwrap();
    contested.finish_if_abandoned(Verdict::lost("test")).await;
    let status = api.execution().status.unwrap();
    assert_eq!(status.outcome, Some(Outcome::Lost));
    assert_eq!(status.pod.as_deref(), Some("a"));
    assert_eq!(status.stdout, progress.stdout);
}
