//! The benchmark, which `cargo xtask bench` runs. `docs/performance.md` explains the method.
//!
//! Rows only gather samples. Figures and verdicts are worked out afterwards from the saved results, so
//! a row can be run again by itself.

mod amounts;
mod api;
mod context;
mod conversation;
mod conversations;
mod metrics;
mod peer;
mod pods;
mod processes;
mod report;
mod results;
mod rows;
mod samples;
mod seed;
mod simulated;

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use futures::FutureExt;
use tokio::time::{Instant, timeout};

use crate::amounts::Amounts;
use crate::context::Bench;
use crate::report::Group;
use crate::results::{Measured, Results};
use crate::rows::Row;
use crate::samples::Samples;

/// About twice what the longest row takes on two cores. A conversation has this for each time that it is held.
const ROW_TIME: Duration = Duration::from_secs(600);

/// Measures Sandglass on the local cluster, beside llm-sandbox and the floor
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", args_conflicts_with_subcommands = true)]
struct Options {
    /// Only these rows. The saved results of the others are kept
    rows: Vec<Row>,
    #[command(flatten)]
    amounts: Amounts,
    /// The folder of an earlier version's results on this machine, with the row `sustained`, to compare with
    #[arg(long)]
    baseline: Option<PathBuf>,
    /// The folder for results.json and chart.svg [default: target/bench, or target/bench/quick]
    #[arg(long)]
    out: Option<PathBuf>,
    #[command(subcommand)]
    other: Option<Other>,
}

#[derive(Subcommand)]
enum Other {
    /// Measure nothing, and put the saved results into docs/performance.md and its chart
    Publish {
        /// The folder with results.json
        #[arg(default_value = "target/bench")]
        from: PathBuf,
        /// Change only this group of tables
        #[arg(long)]
        only: Option<Group>,
    },
    /// On the node: prints samples of the floor
    #[command(hide = true)]
    SampleFloor { pod: String, count: usize },
    /// On the node: is the stand-in node
    #[command(hide = true)]
    Kubelet,
    /// On the node: stores users for a caller
    #[command(hide = true)]
    StoreUsers {
        #[command(flatten)]
        place: seed::Place,
        count: usize,
    },
    /// On the node: removes all users of a caller
    #[command(hide = true)]
    RemoveUsers(seed::Place),
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let options = Options::parse();
    match &options.other {
        Some(Other::Publish { from, only }) => report::publish(&Results::load(from)?, *only),
        Some(Other::SampleFloor { pod, count }) => rows::floor::sample(pod, *count).await,
        Some(Other::Kubelet) => simulated::kubelet::serve().await,
        Some(Other::StoreUsers { place, count }) => place.store_users(*count).await,
        Some(Other::RemoveUsers(place)) => place.remove_users().await,
        None => run(options).await,
    }
}

async fn run(options: Options) -> Result<()> {
    let default_folder = if options.amounts.quick {
        "target/bench/quick"
    } else {
        "target/bench"
    };
    let folder = options.out.unwrap_or(default_folder.into());
    let mut results = Results::load(&folder)?;
    let bench = Bench::start(options.amounts).await;
    results.machine = bench.machine().await?;
    if let Some(baseline) = &options.baseline {
        results.compare_with(baseline)?;
    }

    let is_chosen = |row: &&Row| options.rows.is_empty() || options.rows.contains(row);
    let (mut failed, mut interrupt) = (Vec::new(), Box::pin(tokio::signal::ctrl_c()));
    for &row in Row::value_variants().iter().filter(is_chosen) {
        eprint!("{row:<10} ");
        // Dropping a row undoes whatever it changed.
        let measured = tokio::select! {
            measured = measure(&bench, row) => measured,
            _ = &mut interrupt => {
                failed.push(format!("{row} (interrupted)"));
                break;
            }
        };
        eprintln!(
            "{:>4} s{}",
            measured.seconds,
            if measured.error.is_some() {
                ", failed"
            } else {
                ""
            }
        );
        failed.extend(measured.error.as_ref().map(|_| row.to_string()));
        results.rows.insert(row, measured);
        results.save(&folder)?;
    }

    report::save_chart(&results, &folder.join("chart.svg"))?;
    println!(
        "\n{}\nThe samples and the chart are in {}.",
        report::tables(&results),
        folder.display()
    );
    bench.finish().await?;
    ensure!(
        failed.is_empty(),
        "these rows did not finish: {}",
        failed.join(", ")
    );
    Ok(())
}

/// Keeps what a row had gathered when it fails. The harness fails by panicking.
async fn measure(bench: &Bench, row: Row) -> Measured {
    let (started, mut samples) = (Instant::now(), Samples::default());
    let work = async {
        bench.clear_the_node().await?;
        row.measure(bench, &mut samples).await
    };
    let limit = match row {
        Row::Analyst | Row::Developer => ROW_TIME * bench.amounts.conversations.into(),
        _ => ROW_TIME,
    };
    let error = match timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(Ok(result)) => result.err().map(|error| format!("{error:#}")),
        Ok(Err(panic)) => Some(
            panic
                .downcast_ref::<String>()
                .cloned()
                .unwrap_or("it panicked".into()),
        ),
        Err(_) => Some(format!("it did not end within {limit:?}")),
    };
    Measured {
        quick: bench.amounts.quick,
        seconds: started.elapsed().as_secs(),
        error,
        samples,
    }
}
