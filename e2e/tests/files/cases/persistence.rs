//! What carries over from one call to the next.

use futures::future::join_all;
use sandglass_e2e::{
    Cluster, Outcome,
    chat::{Chat, download, names_in},
    json, unique,
};

pub async fn additions_changes_and_deletions_are_kept(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    for (name, content) in [
        ("n.txt", "old"),
        ("n.txt", "new"),
        ("u1", "1"),
        ("u2", "2"),
        ("d/u3", "3"),
        ("main.sh", "echo uploaded"),
    ] {
        chat.upload(name, content).await;
    }
    let first = "cat n.txt u1 u2 d/u3 main.sh
        printf 9 > u1; printf 2 > u2; rm n.txt; mkdir n.txt empty; printf 4 > n.txt/inner
        printf 'echo tool' > tool; chmod +x tool; touch -d @1000000000 tool; x=1; touch /tmp/scratch; sleep 60 &";
    let additional = json!([{"filename": "helper.sh", "content": "true"}]);
    let arguments = json!({"language": "bash", "code": first, "additional_files": additional});
    let run = chat
        .call("execute_code", arguments)
        .await
        .printed("new123echo uploaded");
    assert_eq!(
        names_in(&run),
        ["n.txt/inner", "tool", "u1"],
        "only what differs is reported"
    );

    let second = r#"cat u1 n.txt/inner; ./tool; stat -c %Y tool; ls -d empty; ls /tmp/scratch 2>/dev/null; echo "<$x>"
        rm -r d empty"#;
    let run = chat
        .bash(second)
        .await
        .printed("94tool\n1000000000\nempty\n<>\n");
    assert!(names_in(&run).is_empty());
    chat.bash("ls; cat main.sh")
        .await
        .printed("main.sh\nn.txt\ntool\nu1\nu2\necho uploaded");
}

pub async fn files_outlive_a_failure_but_not_the_sandbox(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    chat.bash("echo 1 > failed; exit 3")
        .await
        .ended(Outcome::Error)
        .file("failed");
    let slow =
        json!({"language": "bash", "code": "echo half > part.txt; sleep 90", "timeout_seconds": 2});
    let run = chat
        .call("execute_code", slow)
        .await
        .ended(Outcome::TimedOut);
    assert_eq!(
        download(run.file("part.txt")["url"].clone()).await,
        b"half\n"
    );

    let hungry = json!({"language": "bash", "code": "rm failed; echo 2 > lost; tail /dev/zero", "memory_mb": 256});
    chat.call("execute_code", hungry)
        .await
        .ended(Outcome::OutOfMemory)
        .says("kept");
    assert_eq!(chat.names().await, ["failed", "part.txt"]);
}

pub async fn calls_in_one_conversation_take_turns(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    chat.upload("count", "0").await;
    let increment = "n=$(<count); sleep 0.5; printf $((n + 1)) | tee count";
    let runs = join_all((0..3).map(|_| chat.bash(increment))).await;
    let mut seen: Vec<_> = runs
        .into_iter()
        .map(|run| run.ok().stdout().to_owned())
        .collect();
    seen.sort();
    assert_eq!(seen, ["1", "2", "3"]);
}

pub async fn a_run_is_rebased_onto_an_upload_made_meanwhile(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    chat.upload("replaced", "old").await;
    let mark = unique("mark");
    let code = format!("rm replaced; echo 1 > by-run; echo 1 > clash; echo {mark}; sleep 60");
    // Asking for progress makes the output show in the Execution while it runs.
    let arguments = json!({"language": "bash", "code": code, "conversation_id": chat.id});
    let call =
        json!({"name": "execute_code", "arguments": arguments, "_meta": {"progressToken": 1}});
    let run = async {
        let request = chat
            .mcp
            .post("tools/call", call)
            .header("accept", "application/json, text/event-stream");
        request
            .send()
            .await
            .expect("an answer")
            .text()
            .await
            .expect("a whole answer")
    };
    let meanwhile = async {
        let name = cluster
            .executions()
            .find(&mark)
            .await
            .metadata
            .name
            .expect("a name");
        cluster.executions().prints(&name, &mark).await;
        for file in ["replaced", "by-upload", "clash/inside"] {
            chat.upload(file, "upload").await;
        }
        cluster.executions().cancel(&name).await;
        cluster.executions().finished(&name).await
    };
    let (_, status) = tokio::join!(run, meanwhile);
    assert!(
        status
            .message
            .as_ref()
            .is_some_and(|message| message.contains("clash")),
        "{status:?}"
    );
    assert_eq!(
        chat.names().await,
        ["by-run", "by-upload", "clash/inside", "replaced"]
    );
    assert_eq!(chat.read("replaced").await, "upload");
}

pub async fn run_code_lists_the_whole_workspace(cluster: Cluster) {
    let chat = Chat::new(&cluster);
    chat.upload("earlier", "1").await;
    let arguments =
        json!({"conversationId": chat.id, "language": "bash", "code": "cp earlier later"});
    let run = chat.mcp.call("run_code", arguments).await.ok();
    assert_eq!(names_in(&run), ["earlier", "later"]);
    assert_eq!(download(run.file("later")["url"].clone()).await, b"1");
}
