//! Prepared Pods through a change of leader.

#[path = "../prepared/support.rs"]
mod conversation;

use sandglass_e2e::{Component, json};

use self::conversation::{Conversation, MANY_FILES};

#[tokio::test]
async fn a_new_leader_destroys_a_prepared_pod_and_gives_it_to_nobody() {
    let chat = Conversation::start("bash").await;
    chat.call(MANY_FILES, json!({})).await.ok();
    let pod = chat.prepared_pod().await;

    // An orderly handover is the one that leaves Pods to the next leader.
    chat.cluster.restart(&[Component::Operator]).await;
    chat.put("many/1", "new\n").await;
    let (own, other) = (
        chat.call("cat many/1", json!({})).await,
        chat.mcp.bash("ls").await,
    );
    for result in [own.printed("new\n"), other.printed("")] {
        assert_ne!(chat.pod_of(&result).await, pod);
    }
    chat.cluster.sandbox_gone(&pod).await;
    chat.follow_up("cat many/1", json!({}))
        .await
        .printed("new\n");
    chat.erase().await;
}
