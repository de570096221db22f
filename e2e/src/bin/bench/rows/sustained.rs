//! The most runs a second that the node keeps up, beside the same Pods without Sandglass.

use std::time::Duration;

use anyhow::Result;
use kube::ResourceExt;
use kube::api::DeleteParams;
use kube::runtime::wait::{await_condition, conditions};

use super::load::Load;
use crate::context::{Bench, python};
use crate::pods;
use crate::processes::CpuMeter;
use crate::samples::Samples;

/// Enough that the node always has work, though each worker mostly waits.
const WORKERS: usize = 12;
/// Within the default allowance of a caller.
const MOST_TURNS: usize = 100;

pub async fn measure(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let seconds = bench.amounts.sustained_seconds;
    samples.add("seconds", seconds as f64);
    let load = |seconds, turns| Load {
        workers: WORKERS,
        time: Duration::from_secs(seconds),
        turns,
    };

    let (own_pods, spec) = (bench.own_pods(), pods::spec_of(bench, "python").await?);
    let start_and_remove = async |_| {
        let pod = pods::start(&own_pods, spec.clone()).await?;
        let (name, uid) = (pod.name_any(), pod.uid().unwrap_or_default());
        own_pods.delete(&name, &DeleteParams::default()).await?;
        await_condition(own_pods.clone(), &name, conditions::is_deleted(&uid)).await?;
        Ok(())
    };
    samples.add(
        "bare",
        load(bench.amount((seconds / 4).max(20), 1), MOST_TURNS)
            .run(start_and_remove)
            .await?
            .per_second,
    );

    let call = async |_| {
        bench.call(python("python")).await;
        Ok(())
    };
    // This empties the pool, whose Pods were started before the clock.
    load(1, 1).run(call).await?;
    let (before, cpu) = (
        bench.leader.scrape().await?,
        CpuMeter::start(&bench.cluster).await?,
    );
    let calls = load(bench.amount(seconds, 1), MOST_TURNS).run(call).await?;
    cpu.note(calls.turns.len(), samples)?;
    bench.leader.scrape().await?.note_stages(&before, samples);
    samples.add("rate", calls.per_second);
    samples.extend("calls", calls.turns);
    Ok(())
}
