//! The real gateway, operator and control plane against sandboxes that cost nothing, and then what a
//! full history of Executions does to memory and latency.

use std::time::Duration;

use anyhow::Result;
use kube::Api;
use kube::api::ListParams;
use sandglass_crds::{Execution, Limits, Retention};
use sandglass_e2e::{Value, json};

use super::latency;
use super::load::Load;
use crate::context::{Bench, OWN_NAMESPACE, print_one, python};
use crate::processes::{CpuMeter, note_memory};
use crate::samples::Samples;
use crate::simulated::{self, StandIn};

/// The operator leaves a new Pod alone for 0.4 s, so it takes this many to keep the processors busy.
const WORKERS: usize = 50;
const MOST_TURNS: usize = 1000;

pub async fn measure(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let (node, caller) = (
        StandIn::start(&bench.cluster).await,
        bench.new_caller().await,
    );
    let release = bench.cluster.reconfigure(values()).await;
    bench.leader.at_rest().await;

    let short = async |_| {
        print_one(&caller, python("python")).await;
        Ok(())
    };
    let load = |seconds, turns| Load {
        workers: WORKERS,
        time: Duration::from_secs(seconds),
        turns,
    };
    load(1, 1).run(short).await?;
    let (before, cpu) = (
        bench.leader.scrape().await?,
        CpuMeter::start(&bench.cluster).await?,
    );
    let calls = load(bench.amount(15, 5), MOST_TURNS).run(short).await?;
    cpu.note(calls.turns.len(), samples)?;
    samples.add("rate", calls.per_second);
    let mut stages = Samples::default();
    bench
        .leader
        .scrape()
        .await?
        .note_stages(&before, &mut stages);
    samples.include("simulated", stages);

    let full = async |_| {
        let result = caller.python(simulated::FULL_OUTPUT).await.ok();
        anyhow::ensure!(
            result.stderr().len() == Limits::default().output_chars,
            "too little output: {result:?}"
        );
        Ok(())
    };
    let count = bench.amount(Retention::default().execution_count, 2 * WORKERS);
    samples.add(
        "full-rate",
        load(600, count / WORKERS).run(full).await?.per_second,
    );
    bench.leader.at_rest().await;
    note_memory(&bench.cluster, "loaded", samples).await?;

    // The servers start again with the shipped settings, and read all the Executions.
    release.restore().await;
    bench.leader.at_rest().await;
    drop(node);
    let executions = Api::<Execution>::namespaced(bench.cluster.client.clone(), OWN_NAMESPACE);
    let page = executions
        .list_metadata(&ListParams::default().limit(1))
        .await?;
    samples.extend(
        "executions",
        page.metadata
            .remaining_item_count
            .map(|others| others as f64 + 1.0),
    );
    latency::warm(bench, bench.amount(20, 1), samples).await?;
    note_memory(&bench.cluster, "restarted", samples).await
}

/// Moves all sandboxes to the stand-in, and lifts the limits that would be met before the hardware's.
fn values() -> Value {
    json!({
        "sandbox": {
            "nodeSelector": {simulated::MARK: "true"},
            "tolerations": [{"key": simulated::MARK, "operator": "Exists"}],
            "quota": {"pods": 1000, "limits.memory": "1000Gi"},
        },
        "pools": {"startConcurrency": WORKERS},
        "canary": {"intervalSeconds": 0},
        "limits": {"writeMbPerMinute": 100_000},
        "allowances": {"namespaces": {OWN_NAMESPACE: {
            "runsPerMinute": 100_000, "concurrentRuns": WORKERS, "totalMemoryMb": WORKERS * 2048,
        }}},
    })
}
