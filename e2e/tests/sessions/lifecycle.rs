//! How a session starts, whose it is, what it sees of the workspace, and how it ends.

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::join_all;
use sandglass_e2e::{Cluster, Outcome, SANDBOX_NAMESPACE, json, kubectl};

use crate::notebook::{Notebook, state};

#[tokio::test]
async fn a_session_is_started_reset_and_ended() {
    let cluster = Cluster::connect().await;
    let first = cluster
        .mcp()
        .execute(json!({"language": "bash", "code": "x=1", "keep_state": true}))
        .await
        .ok();
    let notebook = Notebook {
        id: first.string("conversation_id").into(),
        ..Notebook::new(cluster.mcp(), "bash")
    };
    let pod = cluster.status_of(&first).await.pod.unwrap();
    let listing = kubectl(&[
        "get",
        "pods",
        "-n",
        SANDBOX_NAMESPACE,
        "-l",
        "sandglass.dev/session",
    ])
    .ok()
    .await;
    assert!(listing.contains(&pod), "{listing}");

    // Calls take turns, each as an Execution of its own, and a repeated one does not run again.
    for result in join_all((0..5).map(|_| notebook.run("((x++))"))).await {
        assert_eq!(
            cluster.status_of(&result.ok()).await.pod.as_ref(),
            Some(&pod)
        );
    }
    for _ in 0..2 {
        let once = json!({"idempotency_key": notebook.id});
        notebook
            .run_with("echo $((++x)) | tee file; ((++x))", once)
            .await
            .printed("7\n");
    }
    notebook
        .call("execute_code", json!({"code": "echo x=$x; cat file"}))
        .await
        .printed("x=\n7\n");

    let larger = notebook.run_with("x=0", json!({"memory_mb": 300})).await;
    larger
        .ended(Outcome::Rejected)
        .says("memory_mb: 2048")
        .has("session", state(false, true));
    notebook
        .run_with("echo $x", json!({"memory_mb": 2048}))
        .await
        .printed("7\n");

    let reset = notebook
        .run_with("echo x=$x; cat file", json!({"reset_state": true}))
        .await;
    let reset = reset
        .printed("x=\n7\n")
        .has("session", state(false, true))
        .says("it was reset");
    notebook.end().await;
    notebook
        .call("end_session", json!({}))
        .await
        .ok()
        .says("no session");
    cluster.sandbox_gone(&pod).await;
    cluster
        .sandbox_gone(&cluster.status_of(&reset).await.pod.unwrap())
        .await;
}

#[tokio::test]
async fn files_go_both_ways_between_calls() {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "bash");
    let upload = async |name: &str, text: &str| {
        notebook
            .call(
                "upload_file",
                json!({"filename": name, "content": STANDARD.encode(text)}),
            )
            .await
            .ok()
    };
    notebook
        .run("echo 1 | tee kept replaced deleted removed; touch many-{1..120}")
        .await
        .ok();
    notebook
        .call("read_file", json!({"filename": "kept"}))
        .await
        .has("text", "1\n");
    // Sending a file again would change this.
    notebook
        .run("stamp=$(stat -c %z kept); rm removed many-*")
        .await
        .ok();

    upload("replaced", "2\n").await;
    upload("new", "3\n").await;
    notebook
        .call("delete_file", json!({"filename": "deleted"}))
        .await
        .ok();
    notebook
        .run("ls; cat replaced new")
        .await
        .printed("kept\nnew\nreplaced\n2\n3\n")
        .has("files", json!([]));

    let files =
        json!([{"filename": "new", "content": "4\n"}, {"filename": "extra", "content": "5\n"}]);
    notebook
        .run_with("cat new extra", json!({"additional_files": files}))
        .await
        .printed("4\n5\n");
    notebook
        .run("ls; cat new")
        .await
        .printed("kept\nnew\nreplaced\n3\n");
    notebook
        .run("[[ $stamp == $(stat -c %z kept) ]]")
        .await
        .ok();
    notebook.end().await;
}

#[tokio::test]
async fn sessions_belong_to_one_caller_and_are_limited() {
    let cluster = Cluster::connect().await;
    let namespace = cluster.named_namespace("test-sessions").await;
    let mine = Notebook::new(cluster.mcp(), "bash");
    let theirs = Notebook {
        mcp: cluster.scratch_caller(&namespace).await,
        ..mine.clone()
    };
    mine.run("x=mine").await.ok();
    theirs.run("echo x=$x; x=theirs").await.printed("x=\n");

    let second = Notebook::new(theirs.mcp.clone(), "bash");
    second
        .run("true")
        .await
        .ended(Outcome::Unavailable)
        .says("end_session");
    theirs.end().await;
    second.run("true").await.ok();
    mine.run("echo $x").await.printed("mine\n");
    tokio::join!(mine.end(), second.end());
}

#[tokio::test]
async fn lost_state_is_told_plainly() {
    let cluster = Cluster::connect().await;
    let notebook = Notebook::new(cluster.mcp(), "python");
    notebook
        .run("x = 1; open('file', 'w').write('kept');")
        .await
        .ok();
    let greedy = notebook
        .run("hoard = [b'x' * 2**26 for _ in range(64)]")
        .await;
    greedy
        .ended(Outcome::OutOfMemory)
        .has("session", state(true, false))
        .says("variables are gone");
    let next = notebook
        .run("'x' in globals(), open('file').read()")
        .await
        .printed("(False, 'kept')\n");
    let next = next
        .has("session", state(false, true))
        .says("gone: its last call ended with OutOfMemory");

    let pod = cluster.status_of(&next).await.pod.unwrap();
    kubectl(&[
        "delete",
        "pod",
        "-n",
        SANDBOX_NAMESPACE,
        &pod,
        "--wait=false",
    ])
    .ok()
    .await;
    let deaf = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass";
    let stopped = notebook
        .run_with(deaf, json!({"timeout_seconds": 1}))
        .await
        .ended(Outcome::TimedOut);
    stopped
        .has("session", state(false, false))
        .says("its Pod was gone")
        .says("ended with this call");
}

#[tokio::test]
async fn the_scripts_folder_is_whole_again_whatever_a_call_did_to_it() {
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "bash");
    let list = "cd /sandglass/code; cat kept; echo *; cd /data";
    notebook.run("echo a > kept").await.ok();
    for damage in [
        "true",
        "ln -sfn /nowhere /sandglass/code/kept",
        "chmod 0 /sandglass/code",
        "mv /sandglass/code /sandglass/moved",
        "rm -r /sandglass/code; ln -s /tmp /sandglass/code",
    ] {
        notebook.run(damage).await.ok();
        notebook.run(list).await.printed("a\nkept main.sh\n");
    }

    let replace = "rm -r /sandglass/code; mkdir /sandglass/code; echo b > /sandglass/code/beside";
    notebook.run(replace).await.ok().file("beside");
    notebook.end().await;
}

#[tokio::test]
async fn what_does_not_fit_in_the_pod_never_replaces_a_stored_file() {
    const MIB: usize = 1 << 20;
    let notebook = Notebook::new(Cluster::connect().await.mcp(), "bash");
    let stored = async |name: &str| {
        let listed = notebook
            .mcp
            .call("list_files", json!({"conversation_id": notebook.id}))
            .await
            .ok();
        let mut files = listed["files"].as_array().unwrap().iter();
        files
            .find(|file| file["name"] == name)
            .map(|file| file["size"].as_u64().unwrap() as usize)
    };
    // With 256 MiB of memory, /data has room for 128.
    notebook
        .run_with("echo old > table", json!({"memory_mb": 256}))
        .await
        .ok();
    let replace = "fallocate -l 127M fill; rm /sandglass/code/table; head -c 2M /dev/zero > /sandglass/code/table";
    notebook
        .run(replace)
        .await
        .ended(Outcome::OutOfDisk)
        .says("Earlier files are intact");
    assert_eq!(
        (stored("table").await, stored("fill").await),
        (Some(4), None)
    );

    let url = format!(
        "{}/conversations/{}/files/large",
        notebook.mcp.base_url(),
        notebook.id
    );
    let upload = notebook
        .mcp
        .http
        .put(url)
        .bearer_auth(&notebook.mcp.token)
        .body(vec![1; 3 * MIB]);
    upload.send().await.unwrap().error_for_status().unwrap();
    notebook
        .run("true")
        .await
        .ended(Outcome::Rejected)
        .says("do not fit");
    assert_eq!(stored("large").await, Some(3 * MIB));
    notebook
        .run("cat table; ls")
        .await
        .printed("old\nlarge\ntable\n");
    notebook.end().await;
}
