//! A conversation's packages in a Pod that was prepared for it.

#[path = "../prepared/support.rs"]
mod conversation;

use sandglass_e2e::json;

use self::conversation::Conversation;
use crate::support::Suite;

#[tokio::test]
async fn a_prepared_pod_has_the_packages_as_they_are_at_the_call() {
    let (_suite, chat) = (Suite::join().await, Conversation::start("python").await);
    // These packages alone are too small to be worth a Pod.
    chat.put("large", vec![0; 1 << 20]).await;
    let code = "from importlib.util import find_spec
print([name for name in ('tiny_pip', 'tiny_uv') if find_spec(name)])";
    (chat
        .follow_up(code, json!({"packages": ["tiny-pip"]}))
        .await)
        .printed("['tiny_pip']\n");

    chat.prepared_pod().await;
    let change = "pip install --quiet tiny-uv && pip uninstall --quiet --yes tiny-pip";
    (chat
        .mcp
        .execute(json!({"language": "bash", "code": change, "conversation_id": chat.id})))
    .await
    .ok();
    chat.follow_up(code, json!({}))
        .await
        .printed("['tiny_uv']\n");
    chat.erase().await;
}
