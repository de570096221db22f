//! A conversation's programs in one gVisor Pod, with nothing around them.

use anyhow::Result;
use sandglass_e2e::{json, kubectl};

use super::script::{Reply, Script};
use crate::context::{Bench, OWN_NAMESPACE};
use crate::pods;

/// Gives each program a new interpreter, and times it inside the Pod.
const RUN_ALL: &str = r#"
import json, os, subprocess, sys, time

script, pause = json.loads(sys.argv[1])
os.chdir("/data")
os.environ.update(HOME="/tmp", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

def timed(code):
    start = time.perf_counter()
    stdout = subprocess.check_output([sys.executable, "-c", code], text=True)
    return {"ms": (time.perf_counter() - start) * 1000, "stdout": stdout}

if script["upload"]:
    with open(script["upload"], "wb") as file:
        file.write(sys.stdin.buffer.read())
if script["setup"]:
    timed(script["setup"])
replies = []
for call in script["calls"]:
    time.sleep(pause)
    replies.append(timed(call["code"]))
    assert not call["makes"] or os.path.getsize(call["makes"])
print(json.dumps(replies))
"#;

pub async fn hold(bench: &Bench, script: &Script, csv: &str, pause: u64) -> Result<Vec<Reply>> {
    let pod = pods::start_idle(bench, "python", None).await?;
    let exec = kubectl(&["exec", "--stdin", "--namespace", OWN_NAMESPACE, &pod, "--"])
        .args([
            "python3",
            "-c",
            RUN_ALL,
            &json!([script, pause]).to_string(),
        ])
        .stdin(csv);
    Ok(serde_json::from_value(exec.json().await)?)
}
