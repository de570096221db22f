//! Load while the servers are broken, and while they are replaced.

use std::cell::Cell;

use sandglass_e2e::{Cluster, Component, Program, json, unique};

#[tokio::test]
async fn every_promise_holds_through_one_of_each_fault() {
    print!("{}", Program::new(env!("CARGO_BIN_EXE_chaos")).args(["--runs=21", "--faults=6"]).ok().await);
}

#[tokio::test]
async fn a_rolling_upgrade_under_load_fails_no_call() {
    let (cluster, is_over) = (Cluster::connect().await, Cell::new(false));
    // No keys and no retries. The pause keeps a call in flight whenever a server stops.
    let caller = async |keep_state: bool| {
        let (mcp, conversation) = (cluster.mcp(), unique("upgrade"));
        let mut count = 0;
        while !is_over.get() {
            count += 1;
            let code =
                if keep_state { "sleep 0.2; echo $((++count))" } else { "echo >>log; sleep 1; wc -l <log" };
            let arguments = json!({"language": "bash", "code": code, "conversation_id": conversation, "keep_state": keep_state});
            mcp.execute(arguments).await.printed(&format!("{count}\n"));
        }
        mcp.call("end_session", json!({"language": "bash", "conversation_id": conversation})).await.ok();
        assert!(count > 1, "there was no load");
    };
    let upgrade = async {
        cluster.restart(&[Component::Gateway, Component::Operator]).await;
        is_over.set(true);
    };
    tokio::join!(caller(false), caller(false), caller(true), upgrade);
}
