//! More calls than the node can serve.

use futures::future::join_all;
use sandglass_e2e::{Cluster, Outcome, ensure, json, unique, until};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

#[tokio::test]
async fn a_flood_is_refused_with_its_cause_and_does_not_shut_out_another_caller() {
    let cluster = Cluster::connect().await;
    let (mut namespaces, mut callers) = (Vec::new(), Vec::new());
    for _ in 0..4 {
        let namespace = cluster.scratch_namespace().await;
        callers.push(cluster.scratch_caller(&namespace).await);
        namespaces.push(namespace);
    }
    let mark = unique("flood");
    let code = format!("# {mark}");
    let flood = join_all(
        callers
            .iter()
            .cycle()
            .take(300)
            .map(|caller| caller.bash(&code)),
    );
    let fifth = async {
        let busy = cluster.executions_in(&namespaces[3].name);
        until("one caller's share of the queue is full", async || {
            let runs = busy.containing(&mark).await;
            ensure(
                runs.iter()
                    .any(|run| run.outcome() == Some(Outcome::Unavailable)),
                runs.len(),
            )
        })
        .await;
        cluster.mcp().bash("echo served").await
    };
    let (results, fifth) = tokio::join!(flood, fifth);

    fifth.printed("served\n");
    let refused: Vec<_> = results
        .iter()
        .filter(|result| result["outcome"] != "Ok")
        .collect();
    assert!(
        !refused.is_empty() && refused.len() < results.len(),
        "{} were refused",
        refused.len()
    );
    for result in refused {
        assert!(
            result["outcome"] == "Unavailable" && result["retryAfterSeconds"].is_u64(),
            "{result:?}"
        );
    }
}

#[tokio::test]
async fn one_callers_slow_uploads_do_not_hold_up_anothers() {
    let cluster = Cluster::connect().await;
    let (slow, id) = (cluster.mcp(), unique("chat"));
    let namespace = cluster.scratch_namespace().await;
    let other = cluster.scratch_caller(&namespace).await;
    let host = slow.base_url().trim_start_matches("http://");

    // Enough to fill every replica's buffers, however the connections are spread.
    let mut uploads = Vec::new();
    for name in 0..40 {
        let mut stream = TcpStream::connect(host).await.unwrap();
        let head = format!(
            "PUT /conversations/{id}/files/{name} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {}\r\n\
             Content-Length: 50000000\r\n\r\nx",
            slow.token
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        uploads.push(stream);
    }
    let small = async {
        for _ in 0..10 {
            other
                .call("upload_file", json!({"filename": "small", "text": "x"}))
                .await
                .ok();
        }
    };
    let any_answer =
        futures::future::select_all(uploads.iter_mut().map(|stream| Box::pin(stream.read_u8())));
    tokio::select! {
        () = small => {}
        _ = any_answer => panic!("the small uploads were held up until a slow one was given up"),
    }
}
