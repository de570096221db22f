//! Jobs that outlast the clients' timeouts, and the servers that they began with.

#[path = "../integrations/jobs.rs"]
mod jobs;

use sandglass_e2e::{Cluster, Component, ensure, unique, until};

/// Three times the TypeScript client's timeout.
const JOB_SECONDS: u32 = 180;

#[tokio::test]
async fn the_official_clients_collect_three_minute_jobs_across_restarts() {
    let (cluster, mark) = (Cluster::connect().await, unique("job"));
    let all_are_running = async || {
        let runs = cluster.executions().containing(&mark).await;
        let statuses: Vec<_> = runs.into_iter().filter_map(|run| run.status).collect();
        let running = statuses
            .iter()
            .filter(|status| status.outcome.is_none() && status.stdout.is_some());
        ensure(running.count() == 3, &statuses)
    };
    let restarts = async {
        until("the jobs print", all_are_running).await;
        cluster
            .restart(&[Component::Gateway, Component::Operator])
            .await;
        tokio::join!(
            cluster.kill(Component::Gateway),
            cluster.kill(Component::Operator)
        );
        all_are_running()
            .await
            .expect("the jobs outlast the restarts");
    };
    let (report, ()) = tokio::join!(jobs::collect(&cluster, &mark, JOB_SECONDS), restarts);

    // This was printed long after the restarts, so the new operator went on showing output.
    let pieces = report["tools"]["pieces"].to_string();
    assert!(pieces.contains("line 140"), "{pieces}");
    println!("requests sent again: {}", report["reconnects"]);
}
