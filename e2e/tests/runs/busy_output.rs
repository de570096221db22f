//! Python batches output that comes in many small writes. None of it may be lost or change places.

use sandglass_e2e::{Cluster, Outcome, SANDBOX_NAMESPACE, ensure, json, kubectl, unique, until};

const LINES: &str = "import os, subprocess, sys, time
def lines(name):
    for number in range(400): print(name, number)
";

fn lines(name: &str) -> String {
    (0..400)
        .map(|number| format!("{name} {number}\n"))
        .collect()
}

#[tokio::test]
async fn whole_lines_survive_every_ending() {
    let mcp = Cluster::connect().await.mcp();
    for (ending, outcome) in [
        ("os._exit(0)", Outcome::Ok),
        ("raise ValueError", Outcome::Error),
        ("os.kill(os.getpid(), 9)", Outcome::Signalled),
        ("time.sleep(60)", Outcome::TimedOut),
    ] {
        let code = format!("{LINES}lines('a')\n{ending}");
        let run = mcp.execute(json!({"language": "python", "code": code, "timeout_seconds": 3}));
        run.await.ended(outcome).has("stdout", lines("a"));
    }
}

#[tokio::test]
async fn an_unfinished_line_survives_an_exit_a_timeout_and_a_cancel() {
    let cluster = Cluster::connect().await;
    let code = |ending: &str| format!("{LINES}lines('a')\nprint('unfinished', end='')\n{ending}");
    let expected = lines("a") + "unfinished";
    cluster.mcp().python(&code("")).await.printed(&expected);

    let executions = cluster.executions();
    let waiting = code("print('waiting', file=sys.stderr); time.sleep(60)");
    let timed_out = executions
        .run(json!({"language": "python", "code": waiting, "timeoutSeconds": 3}))
        .await;
    let name = executions
        .start(json!({"language": "python", "code": waiting, "streamOutput": true}))
        .await;
    executions.prints(&name, "a 399").await;
    executions.cancel(&name).await;
    for (status, outcome) in [
        (timed_out, Outcome::TimedOut),
        (executions.finished(&name).await, Outcome::Cancelled),
    ] {
        assert_eq!(
            (status.outcome, status.stdout.as_ref()),
            (Some(outcome), Some(&expected))
        );
    }
}

#[tokio::test]
async fn it_keeps_its_place_among_what_else_writes_to_the_stream() {
    let code = format!(
        "{LINES}lines('a'); subprocess.run(['echo', 'child'])
lines('b'); os.write(1, b'direct\\n')
lines('c'); print('by name', file=open('/dev/stdout', 'w'), flush=True)
lines('d'); saved = os.dup(1); os.dup2(os.open('/dev/null', os.O_WRONLY), 1); lines('hidden'); os.dup2(saved, 1)
lines('e'); print('é'); sys.stdout.buffer.write(b'bytes\\n'); sys.stdout.reconfigure(newline='\\r\\n'); lines('f')"
    );
    let [a, b, c, d, e, f] = ["a", "b", "c", "d", "e", "f"].map(lines);
    let f = f.replace('\n', "\r\n");
    let run = Cluster::connect().await.mcp().python(&code).await;
    run.printed(&format!(
        "{a}child\n{b}direct\n{c}by name\n{d}{e}é\nbytes\n{f}"
    ));
}

#[tokio::test]
async fn threads_lose_nothing_when_they_fill_the_ring_many_times_over() {
    let code = "import sys, threading
def work(text):
    for _ in range(100_000): sys.stdout.write(text)
threads = [threading.Thread(target=work, args=[text]) for text in ('a' * 20 + '\\n', 'é' * 5 + '\\n')]
for thread in threads: thread.start()";
    let status = (Cluster::connect().await.executions())
        .run(json!({"language": "python", "code": code}))
        .await;
    assert_eq!(
        (status.outcome, status.stdout_bytes),
        (Some(Outcome::Ok), Some(3_200_000))
    );
}

#[tokio::test]
async fn it_keeps_its_place_before_a_child_that_was_already_running() {
    let code = format!(
        "{LINES}child = subprocess.Popen('cat', stdin=subprocess.PIPE)
lines('a'); child.communicate(b'child\\n')"
    );
    (Cluster::connect().await.mcp().python(&code).await).printed(&(lines("a") + "child\n"));
}

#[tokio::test]
async fn a_session_whose_thread_was_busy_between_calls_still_shows_its_output() {
    let (mcp, id) = (Cluster::connect().await.mcp(), unique("chat"));
    let cell = |code: String| {
        mcp.execute(
            json!({"language": "python", "code": code, "keep_state": true, "conversation_id": id}),
        )
    };
    // The thread shows by its name that it has printed.
    let start = "import ctypes, threading
def work(): lines('between'); ctypes.CDLL(None).prctl(15, b'has-printed'); time.sleep(60)
threading.Timer(0.5, work).start()";
    let first = cell(format!("{LINES}{start}")).await.ok();
    let pod = Cluster::connect()
        .await
        .status_of(&first)
        .await
        .pod
        .unwrap();
    until("the thread has printed", async || {
        let look = kubectl(&[
            "exec",
            "--namespace",
            SANDBOX_NAMESPACE,
            &pod,
            "--",
            "sh",
            "-c",
            "cat /proc/*/task/*/comm",
        ]);
        let names = look.run().await;
        ensure(names.stdout.contains("has-printed"), names)
    })
    .await;
    cell("print('next')".into()).await.printed("next\n");
    cell("lines('b')".into()).await.printed(&lines("b"));
    mcp.call(
        "end_session",
        json!({"language": "python", "conversation_id": id}),
    )
    .await
    .ok();
}
