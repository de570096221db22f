//! Background runs, as a model drives them with plain tools.

use sandglass_e2e::{Cluster, Mcp, Outcome, ToolResult, json, unique};

use crate::support::{bash, follow, start_job, upload};

async fn cancel(mcp: &Mcp, execution: &str) -> ToolResult {
    mcp.call("cancel_run", json!({"execution": execution}))
        .await
        .ok()
        .has("outcome", "Cancelled")
}

#[tokio::test]
async fn a_long_run_is_collected_piece_by_piece_and_then_whole() {
    let cluster = Cluster::connect().await;
    let mcp = cluster.mcp();
    let code = "for i in $(seq 14); do echo $i; sleep 1; done; echo done > out.txt";
    let mut seen = mcp
        .execute(json!({"language": "bash", "code": code, "background": true}))
        .await
        .ok();
    assert_eq!(seen["outcome"], "Running", "{seen:?}");
    let (name, mut pieces) = (seen.execution().to_owned(), String::new());
    while seen["outcome"] == "Running" {
        pieces += seen.stdout();
        let cursor = seen.string("cursor").to_owned();
        seen.says(&format!(
            "wait_for_run with execution \"{name}\" and cursor \"{cursor}\""
        ));
        seen = mcp
            .call(
                "wait_for_run",
                json!({"execution": name, "cursor": cursor, "wait_seconds": 2}),
            )
            .await
            .ok();
    }
    let whole: String = (1..=14).map(|line| format!("{line}\n")).collect();
    assert!(
        !pieces.is_empty() && whole.starts_with(&pieces),
        "{pieces:?}"
    );
    let result = seen.ended(Outcome::Ok).printed(&whole);
    assert_eq!(
        follow(result.file("out.txt")["url"].as_str().unwrap())
            .await
            .1,
        "done\n"
    );
    assert_eq!(
        cluster
            .status_of(&result)
            .await
            .plan
            .unwrap()
            .timeout_seconds,
        3600
    );

    // Too late to cancel, and the result stays.
    mcp.call("cancel_run", json!({"execution": name}))
        .await
        .printed(&whole);
    mcp.call("wait_for_run", json!({"execution": name, "cursor": "x"}))
        .await
        .refused("`cursor`");
    mcp.call("wait_for_run", json!({"execution": "../runners"}))
        .await
        .refused("no run named");
}

#[tokio::test]
async fn the_conversation_goes_on_meanwhile_and_both_versions_of_a_file_are_kept() {
    let mcp = Cluster::connect().await.mcp();
    let chat = unique("chat");
    upload(&mcp, &chat, "report.txt", "first\n").await;
    let job = start_job(
        &mcp,
        &chat,
        "echo job > report.txt; echo job > own.txt",
        json!({}),
    )
    .await;
    bash(
        &mcp,
        &chat,
        "cat *.txt; echo chat > report.txt; echo chat > other.txt",
        json!({}),
    )
    .await
    .printed("first\n");

    cancel(&mcp, &job)
        .await
        .has("stdout", "started\n")
        .says(r#""report.txt" as "report.conflict-1.txt""#);
    let all = "other.txt:chat\nown.txt:job\nreport.conflict-1.txt:chat\nreport.txt:job\n";
    bash(&mcp, &chat, "grep . *.txt", json!({}))
        .await
        .printed(all);
}

#[tokio::test]
async fn with_keep_state_it_holds_its_session_and_nothing_else() {
    let mcp = Cluster::connect().await.mcp();
    let (chat, kept) = (unique("chat"), || json!({"keep_state": true}));
    let end = json!({"language": "bash", "conversation_id": chat});
    let job = start_job(&mcp, &chat, "x=7", kept()).await;
    bash(&mcp, &chat, "echo $x", kept())
        .await
        .ended(Outcome::Unavailable)
        .says(&job);
    mcp.call("end_session", end.clone()).await.refused(&job);
    bash(&mcp, &chat, "echo free", json!({}))
        .await
        .printed("free\n");

    cancel(&mcp, &job).await;
    bash(&mcp, &chat, "echo back", kept())
        .await
        .printed("back\n");
    mcp.call("end_session", end).await.ok();
}

#[tokio::test]
async fn a_time_limit_points_to_background_which_has_its_own() {
    let mcp = Cluster::connect().await.mcp();
    let run = async |code: &str, seconds: u32, background: bool| {
        mcp.execute(json!({"language": "bash", "code": code, "timeout_seconds": seconds, "background": background})).await
    };
    run("sleep 60", 1, false)
        .await
        .ended(Outcome::TimedOut)
        .says("set `background`, which allows 3600 s");
    run("true", 301, false)
        .await
        .refused("with `background`, it can be up to 3600");
    run("true", 3601, true).await.refused("from 1 to 3600");
}
