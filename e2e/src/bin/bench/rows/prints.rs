//! Output that comes in many small writes.

use anyhow::{Result, ensure};
use sandglass_e2e::json;

use crate::context::Bench;
use crate::conversation::Conversation;
use crate::samples::Samples;

const LINES: usize = 200_000;

/// Takes turns between printing to standard output, as `calls`, and to a block-buffered file, as `file`.
pub async fn measure(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let expected: String = (0..LINES).map(|line| line.to_string() + "\n").collect();
    let printing = format!("for n in range({LINES}): print(n)");
    // The file is outside the workspace, so that storing it adds nothing to the baseline.
    let to_file = format!(
        "import os, sys\nshown, sys.stdout = sys.stdout, open('/tmp/out', 'w')\n{printing}\n\
         sys.stdout.close()\nsys.stdout = shown\nprint(int(os.path.getsize('/tmp/out') == {}))",
        expected.len()
    );
    for _ in 0..bench.samples() {
        let call = bench
            .call_at_rest(json!({"language": "python", "code": to_file}))
            .await;
        samples.add("file", call.ms);

        bench.leader.at_rest().await;
        let conversation = Conversation::new(bench, json!({"timeout_seconds": 100}));
        let call = conversation.run(&printing).await;
        let printed = bench.download(call.result.string("stdoutUrl")).await?;
        ensure!(
            printed == expected.as_bytes(),
            "other output came back: {:?}",
            call.result
        );
        samples.add("calls", call.ms);
        conversation.erase().await?;
    }
    Ok(())
}
