//! A workspace belongs to its namespace and caller.

use sandglass_e2e::{Cluster, NAMESPACE, chat::Chat, json, unique};

pub async fn two_callers_with_one_id_share_nothing(cluster: Cluster) {
    let namespace = cluster.scratch_namespace().await;
    let (ana, bo) = tokio::join!(
        cluster.scratch_caller(&namespace),
        cluster.scratch_caller(&namespace)
    );
    let placeholder = "00000000-0000-0000-0000-000000000000";
    let [mine, theirs] = [ana, bo].map(|mcp| Chat {
        mcp,
        id: placeholder.into(),
    });
    let link = mine.upload("secret", "1").await;
    assert!(theirs.names().await.is_empty());
    theirs
        .call("read_file", json!({"filename": "secret"}))
        .await
        .refused("no file named");
    let run = theirs.bash("ls; printf 2 > secret").await.printed("");
    assert_ne!(run.file("secret")["url"], link);
    assert_eq!(
        [mine.read("secret").await, theirs.read("secret").await],
        ["1", "2"]
    );
    assert!(
        Chat {
            mcp: mine.mcp,
            id: unique("chat")
        }
        .names()
        .await
        .is_empty()
    );
}

pub async fn an_execution_names_a_workspace_in_its_own_namespace(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    chat.upload("of-the-caller", "1").await;
    let elsewhere = cluster.scratch_namespace().await;
    let spec = json!({"language": "bash", "code": "ls; echo 1 > by-kubectl", "workspace": {"id": chat.id}});
    for (namespace, listing) in [
        (NAMESPACE, ""),
        (NAMESPACE, "by-kubectl\n"),
        (&elsewhere.name, ""),
    ] {
        let status = cluster.executions_in(namespace).run(spec.clone()).await;
        assert_eq!(
            status.stdout.as_deref().unwrap_or_default(),
            listing,
            "{status:?}"
        );
        assert_eq!(
            status.files.len(),
            usize::from(listing.is_empty()),
            "{status:?}"
        );
    }
    assert_eq!(chat.names().await, ["of-the-caller"]);
}
