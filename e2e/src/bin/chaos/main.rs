//! `cargo xtask chaos`: seeded load on the local cluster, while faults hit the installation.
//!
//! Every program reports to a ledger on the node, which the product knows nothing of. Afterwards, what
//! the product said is held against what the ledger saw. The seed fixes the calls and the order of the
//! faults, but not how the two interleave.

mod aftermath;
mod faults;
mod judge;
mod ledger;
mod load;
mod prepared;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use futures::future::join_all;
use rand::SeedableRng;
use rand::rngs::StdRng;
use sandglass_e2e::{Cluster, Value, ensure, json, unique, within};

use crate::faults::Fault;
use crate::ledger::Ledger;
use crate::load::{Habit, Load, Progress};

/// Besides the one that thinks.
const CALLERS: u64 = 6;
const BASH_POOL: usize = 6;
/// About one call in seven changes files while it runs.
const RUNS_SURE_TO_CHANGE_FILES: usize = 200;
/// A system that serves nothing for this long has not recovered.
const STALL: Duration = Duration::from_secs(180);

/// Runs code on the local cluster while breaking it, and checks that every promise held
#[derive(Parser)]
#[command(bin_name = "cargo xtask chaos")]
struct Options {
    /// The least number of programs that must run to their end
    #[arg(long, default_value_t = 1000)]
    runs: usize,
    /// How many faults to cause
    #[arg(long, default_value_t = 50)]
    faults: usize,
    /// Repeats an earlier run's choices [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// How many of the six busy callers keep a session
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u64).range(..=CALLERS))]
    sessions: u64,
    /// Only these faults
    #[arg(long, value_delimiter = ',')]
    only: Vec<Fault>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    // Dropping the run undoes a fault that is in force, and restores the release.
    let violations = tokio::select! {
        violations = run(&options) => violations,
        _ = tokio::signal::ctrl_c() => return ExitCode::from(130),
    };
    if violations.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

async fn run(options: &Options) -> Vec<String> {
    let seed = options.seed.unwrap_or_else(|| rand::random::<u32>().into());
    println!("seed {seed}");
    let (cluster, started) = (Cluster::connect().await, Instant::now());
    let release = cluster.reconfigure(values(options.sessions)).await;
    let ledger = Ledger::start(&cluster).await;
    let (name, progress) = (unique("chaos"), Progress::default());

    let load = Load {
        mcp: cluster.mcp(),
        name: &name,
        ledger: &ledger,
        progress: &progress,
    };
    let callers = (0..=CALLERS).map(|caller| {
        let habit = match caller {
            CALLERS => Habit::Thinks,
            _ if caller < options.sessions => Habit::KeepsSession,
            _ => Habit::OneShot,
        };
        load.caller(
            caller,
            habit,
            StdRng::seed_from_u64(seed.wrapping_add(caller + 1)),
        )
    });
    let prepared = prepared::Sightings::start(&cluster);
    let havoc = async {
        let mut random = StdRng::seed_from_u64(seed);
        // Runs must finish between any two faults, so a system that stays down cannot pass.
        let share = options.runs.div_ceil(options.faults + 1);
        for (index, fault) in faults::plan(options.faults, &options.only, &mut random)
            .into_iter()
            .enumerate()
        {
            served(&progress, ((index + 1) * share).max(progress.served() + 1)).await;
            println!(
                "{:>4} s {:>5} runs  {fault:?}",
                started.elapsed().as_secs(),
                progress.served()
            );
            fault.cause(&cluster, &mut random).await;
        }
        served(&progress, options.runs.max(progress.served() + 1)).await;
        progress.stop();
    };
    let (calls, ()) = tokio::join!(join_all(callers), havoc);
    let mut calls: Vec<_> = calls.into_iter().flatten().collect();

    cluster.settled().await;
    let mut violations = aftermath::executions(&cluster, &name, &mut calls).await;
    violations.extend(aftermath::leaks(&cluster, &calls, BASH_POOL).await);
    let (files, lost) = aftermath::files(&cluster.mcp(), &calls).await;
    let marks: Vec<_> = calls
        .iter()
        .flat_map(|call| ledger.marks(&call.id))
        .collect();
    violations.extend(lost.into_iter().chain(judge::violations(&calls, &marks)));

    let mut answers = BTreeMap::<String, usize>::new();
    for call in &calls {
        *answers
            .entry(
                call.answer
                    .as_ref()
                    .map_or("none".into(), |it| it.outcome.to_string()),
            )
            .or_default() += 1;
    }
    let in_sessions = calls
        .iter()
        .filter(|call| call.in_session && call.is_served())
        .count();
    println!("{} calls, answered with {answers:?}", calls.len());
    println!(
        "{} ran to their end, {in_sessions} of them in sessions",
        progress.served()
    );
    let during_runs: usize = calls.iter().map(|call| call.changes_during_run).sum();
    if during_runs == 0 && options.runs >= RUNS_SURE_TO_CHANGE_FILES {
        violations.push("no file was changed during a run, so that was not checked".into());
    }
    let in_prepared_pods = prepared.calls_served(&calls);
    if in_prepared_pods == 0 && options.runs >= RUNS_SURE_TO_CHANGE_FILES {
        violations.push("no call ran in a prepared Pod, so those were not checked".into());
    }
    println!("{in_prepared_pods} calls ran in prepared Pods");
    println!("{} faults, {} marks", options.faults, marks.len());
    println!("{files} acknowledged changes to files, {during_runs} of them during runs");
    println!("{} s", started.elapsed().as_secs());
    // Before the release is restored, so that a failure to do that cannot hide them.
    for violation in &violations {
        println!("VIOLATION {violation}");
    }
    println!("{} violations", violations.len());
    drop(ledger);
    release.restore().await;
    violations
}

async fn served(progress: &Progress, wanted: usize) {
    while progress.served() < wanted {
        let before = progress.served();
        within(STALL, "another run is served", async || {
            ensure(progress.served() > before, before)
        })
        .await;
    }
}

fn values(sessions: u64) -> Value {
    let mut values = json!({
        "allowances": {"default": {"runsPerMinute": 6000}},
        // So that the last ones must be gone by the time that leaks are looked for.
        "prepared": {"idleSeconds": 15, "afterUpload": "bash"},
        "runners": {"bash": {"pools": [{"name": "plain", "min": 2, "max": BASH_POOL}]}},
    });
    for language in ["c", "cpp", "go", "javascript", "python", "typescript"] {
        values["runners"][language]["pools"] = json!([]);
    }
    if sessions > 0 {
        values["sessions"]["enabled"] = true.into();
        // Sessions that earlier tests left count against the same caller.
        values["allowances"]["default"]["sessions"] = 32.into();
    }
    values
}
