//! Whom a prepared Pod serves, and when it goes.

use sandglass_e2e::{Component, json};

use crate::support::{Conversation, MANY_FILES};

#[tokio::test]
async fn a_pod_serves_one_run_of_its_own_conversation() {
    let chat = Conversation::start("bash").await;
    chat.call(MANY_FILES, json!({})).await.ok();
    let pod = chat.prepared_pod().await;

    let list = |id: &str| json!({"language": "bash", "code": "ls", "conversation_id": id});
    for (mcp, id) in [(&chat.mcp, "another"), (&chat.cluster.mcp(), &chat.id)] {
        let other = mcp.execute(list(id)).await.printed("");
        assert_ne!(chat.pod_of(&other).await, pod);
    }

    let code = "set -C; : >/tmp/mark && ls";
    let (first, second) = tokio::join!(chat.call(code, json!({})), chat.call(code, json!({})));
    let mut uses = 0;
    for result in [first, second] {
        uses += usize::from(chat.pod_of(&result.printed("many\n")).await == pod);
    }
    assert_eq!(uses, 1);
    let metrics = chat.cluster.metrics_of(Component::Operator).await;
    assert!(
        metrics.contains(r#"sandglass_prepared_calls_total{result="hit"}"#),
        "{metrics}"
    );
    chat.erase().await;
}

#[tokio::test]
async fn a_pod_has_the_conversations_size_and_is_destroyed_by_an_erase() {
    let (chat, small) = (
        Conversation::start("bash").await,
        || json!({"memory_mb": 300}),
    );
    chat.call("echo secret >file", small()).await.ok();
    let result = chat
        .follow_up("cat file", small())
        .await
        .printed("secret\n");
    assert_eq!(
        chat.cluster
            .status_of(&result)
            .await
            .plan
            .unwrap()
            .memory_mb,
        300
    );

    let pod = chat.prepared_pod().await;
    chat.erase().await;
    chat.cluster.sandbox_gone(&pod).await;
    chat.call("ls", small()).await.printed("");
    chat.erase().await;
}
