//! The supervisor's own guard against a job that two leaders both send.

use std::process::Stdio;

use sandglass_e2e::{Cluster, SANDBOX_NAMESPACE};
use sandglass_protocol::frame::{self, Decoder, MAX_REPORT_BYTES};
use sandglass_protocol::{Job, Report, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::notebook::Notebook;

/// Sends a job as an operator would. Gives whether it ran, or else the supervisor hung up.
async fn deliver(pod: &str, id: &str) -> bool {
    let mut relay = Command::new("kubectl");
    relay.args([
        "exec",
        "-i",
        "-n",
        SANDBOX_NAMESPACE,
        pod,
        "--",
        "sandglass-supervisor",
        "relay",
    ]);
    let mut relay = relay
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .expect("kubectl starts");
    let (mut requests, mut reports) = relay
        .stdin
        .take()
        .zip(relay.stdout.take())
        .expect("two pipes");
    let job = Job {
        id: id.into(),
        entrypoint: "main.sh".into(),
        code: "((++count))".into(),
        timeout_ms: 30_000,
        output_chars: 100,
        session: true,
        ..Job::default()
    };
    let mut bytes = Vec::new();
    frame::encode(&Request::Job(Box::new(job)), &[], &mut bytes);
    requests.write_all(&bytes).await.expect("room in the pipe");

    // The last job's reports may come first.
    let (mut decoder, mut buffer, mut is_accepted) =
        (Decoder::new(MAX_REPORT_BYTES), [0; 4096], false);
    loop {
        match decoder
            .take()
            .expect("valid frames")
            .map(|frame| frame.message)
        {
            Some(Report::Accepted) => is_accepted = true,
            Some(Report::End) if is_accepted => return true,
            Some(_) => {}
            None => match reports.read(&mut buffer).await.expect("a readable pipe") {
                0 => return false,
                length => decoder.push(&buffer[..length]),
            },
        }
    }
}

#[tokio::test]
async fn a_job_that_is_sent_twice_runs_once() {
    let cluster = Cluster::connect().await;
    let notebook = Notebook::new(cluster.mcp(), "bash");
    let first = notebook.run("count=0").await.ok();
    let pod = cluster.status_of(&first).await.pod.unwrap();

    assert_eq!(
        [deliver(&pod, "twice").await, deliver(&pod, "twice").await],
        [true, false]
    );
    notebook.run("echo $count").await.printed("1\n");
    notebook.end().await;
}
