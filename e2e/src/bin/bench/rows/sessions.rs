//! Calls that keep their interpreter.

use std::time::Duration;

use anyhow::Result;
use futures::future::join_all;
use sandglass_e2e::{Mcp, json};
use tokio::time::sleep;

use super::latency::PAUSE;
use super::load::Load;
use crate::context::{Bench, print_one};
use crate::processes::CpuMeter;
use crate::samples::Samples;

const SESSIONS: usize = 8;
const CONVERSATION: &str = "bench";
/// Each session has a caller of its own, and stays within the default allowance of 600 runs a minute.
const MOST_TURNS: usize = 400;

pub async fn measure(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let callers = join_all((0..SESSIONS).map(|_| bench.new_caller())).await;
    // A Runner of its own: the shipped pool would grow, and removing the Runner leaves nothing to refill.
    let runner = bench.python_with_pool(0).await;
    let call = async |caller: &Mcp, code: &str| {
        let arguments = json!({"language": runner.name, "code": code, "conversation_id": CONVERSATION, "keep_state": true});
        print_one(caller, arguments).await.ms
    };
    join_all(
        callers
            .iter()
            .map(|caller| call(caller, "kept = 1\nprint(kept)")),
    )
    .await;

    let before = bench.leader.at_rest().await;
    for caller in callers.iter().cycle().take(bench.amount(80, 8)) {
        samples.add("calls", call(caller, "print(kept)").await);
        sleep(PAUSE).await;
    }
    bench.leader.scrape().await?.note_stages(&before, samples);

    let load = Load {
        workers: SESSIONS,
        time: Duration::from_secs(bench.amount(10, 2)),
        turns: MOST_TURNS,
    };
    let cpu = CpuMeter::start(&bench.cluster).await?;
    let turn = async |worker: usize| {
        call(&callers[worker], "print(kept)").await;
        Ok(())
    };
    let calls = load.run(turn).await?;
    cpu.note(calls.turns.len(), samples)?;
    samples.add("rate", calls.per_second);

    for caller in &callers {
        caller
            .call(
                "end_session",
                json!({"language": runner.name, "conversation_id": CONVERSATION}),
            )
            .await
            .ok();
    }
    Ok(())
}
