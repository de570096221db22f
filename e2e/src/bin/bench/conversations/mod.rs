//! Whole conversations, held with Sandglass, with llm-sandbox and in a bare Pod.

mod bare;
mod ours;
mod script;

use anyhow::Result;
use sandglass_e2e::json;
use tempfile::NamedTempFile;

use self::script::{Reply, Script};
use crate::context::Bench;
use crate::peer;
use crate::samples::Samples;

pub const ANALYST: &str = include_str!("analyst.yaml");
pub const DEVELOPER: &str = include_str!("developer.yaml");

/// Adds each side's total wait as `SIDE`, and each call's as `SIDE.NUMBER`. The sides take turns, since the
/// machine's speed drifts.
pub async fn measure(bench: &Bench, script: &str, samples: &mut Samples) -> Result<()> {
    let script: Script = serde_yaml::from_str(script)?;
    let csv = if script.upload.is_some() {
        script::orders()?
    } else {
        String::new()
    };
    let csv_file = NamedTempFile::new()?;
    std::fs::write(&csv_file, &csv)?;
    let pause = bench.amount(bench.amounts.peer_pause, 0);
    samples.add("peer-pause", pause as f64);

    for _ in 0..bench.amount(bench.amounts.conversations, 1) {
        bench.clear_the_node().await?;
        let before = bench.leader.scrape().await?;
        let ours = ours::hold(bench, &script, &csv).await?;
        bench.leader.scrape().await?.note_prepared(&before, samples);
        let mut note = |side: &str, replies: &[Reply]| {
            script.check(side, replies, &ours)?;
            samples.add(side, replies.iter().map(|reply| reply.ms).sum());
            for (index, reply) in replies.iter().enumerate() {
                samples.add(&format!("{side}.{}", index + 1), reply.ms);
            }
            anyhow::Ok(())
        };
        note("calls", &ours)?;

        for (side, is_interactive) in [("interactive", true), ("kept", false)] {
            bench.clear_the_node().await?;
            let job = json!({"script": script, "csv": csv_file.path(), "pause": pause, "interactive": is_interactive});
            let replies: Vec<Reply> =
                serde_json::from_value(peer::drive(bench, "conversation.py", job).await?)?;
            note(side, &replies)?;
        }
        bench.clear_the_node().await?;
        note("bare", &bare::hold(bench, &script, &csv, pause).await?)?;
    }
    Ok(())
}
