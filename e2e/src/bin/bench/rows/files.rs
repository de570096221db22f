//! What a workspace adds to a call, and to the servers' memory.

use anyhow::{Result, ensure};
use sandglass_e2e::{Value, json, unique};

use crate::context::{Bench, Timed};
use crate::processes;
use crate::samples::Samples;

const MIB: usize = 1 << 20;

struct Case {
    name: &'static str,
    files: usize,
    bytes: usize,
    samples: usize,
}

const CASES: [Case; 4] = [
    Case {
        name: "none",
        files: 0,
        bytes: 0,
        samples: 2,
    },
    Case {
        name: "1-mib",
        files: 1,
        bytes: MIB,
        samples: 3,
    },
    Case {
        name: "1000-files",
        files: 1000,
        bytes: 1024,
        samples: 1,
    },
    Case {
        name: "100-mib",
        files: 1,
        bytes: 100 * MIB,
        samples: 1,
    },
];

pub async fn measure(bench: &Bench, samples: &mut Samples) -> Result<()> {
    // First, as memory that an earlier transfer had left to the process would hide a rise.
    processes::note_rise(
        &bench.cluster,
        samples,
        there_and_back(bench, bench.amount(100, 10) * MIB),
    )
    .await?;

    // Another Runner than the writer's, whose next run would find a prepared Pod with the files already in it.
    let reader = bench.python_with_pool(1).await;
    for Case {
        name,
        files,
        bytes,
        samples: count,
    } in CASES
    {
        // Random, so that the store cannot take any two files for one.
        let write = format!(
            "import os\nfor n in range({files}):\n    with open(str(n), 'wb') as f: f.write(os.urandom({bytes}))\nprint(1)"
        );
        for _ in 0..bench.amount(count, 1) {
            let conversation = unique("bench");
            let wrote = bench
                .call_at_rest(run_in("python", &conversation, &write))
                .await;
            samples.add(&format!("{name}.out"), around_the_program(&wrote));
            let read = bench
                .call_at_rest(run_in(&reader.name, &conversation, &expect(files, bytes)))
                .await;
            samples.add(&format!("{name}.in"), around_the_program(&read));
            bench.erase(&conversation).await?;
        }
    }
    Ok(())
}

/// Uploads a file, has a run replace it with a changed one, and downloads that.
async fn there_and_back(bench: &Bench, bytes: usize) -> Result<()> {
    let (mcp, conversation) = (&bench.mcp, unique("bench"));
    let put = mcp.http.put(format!(
        "{}/conversations/{conversation}/files/0",
        mcp.base_url()
    ));
    put.bearer_auth(&mcp.token)
        .body(vec![b'a'; bytes])
        .send()
        .await?
        .error_for_status()?;
    let run = bench
        .call(run_in(
            "python",
            &conversation,
            "with open('0', 'r+b') as f: f.write(b'b')\nprint(1)",
        ))
        .await;
    let link = run.result.file("0")["url"].as_str().unwrap_or_default();
    let content = bench.download(link).await?;
    ensure!(
        content.len() == bytes && content.starts_with(b"ba"),
        "another file came back"
    );
    bench.erase(&conversation).await
}

fn run_in(runner: &str, conversation: &str, code: &str) -> Value {
    json!({"language": runner, "code": code, "conversation_id": conversation})
}

/// A program that prints 1 only if the files are there.
fn expect(files: usize, bytes: usize) -> String {
    format!(
        "import os\nprint(int(sum(f.stat().st_size for f in os.scandir()) == {}))",
        files * bytes
    )
}

/// The call's time without the program's own, which making or listing the files would otherwise add.
fn around_the_program(call: &Timed) -> f64 {
    call.ms - call.result["durationMs"].as_f64().unwrap_or(0.0)
}
