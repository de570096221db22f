//! What is measured.

mod applications;
mod files;
pub mod floor;
mod follow_ups;
mod go;
mod latency;
mod load;
mod prints;
mod proxy;
mod scale;
mod sessions;
mod sustained;
mod writes;

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::context::Bench;
use crate::samples::Samples;
use crate::{conversations, processes};

/// In the order in which they run. Those that make the pools grow come late, as pools shrink slowly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Row {
    /// Memory of the gateway and the operator, as they are found
    Idle,
    /// Three API writes and a round trip on an open exec stream
    Floor,
    /// print(1) from a full pool
    Warm,
    /// The same with pooled llm-sandbox
    Peer,
    /// API writes for one run
    Writes,
    /// JavaScript, TypeScript and Bash
    Languages,
    /// pandas and a plot, beside pooled llm-sandbox
    Pandas,
    /// Go, beside go build
    Go,
    /// An empty pool, beside cold llm-sandbox
    Cold,
    /// Ten calls at once
    Burst,
    /// Time and memory for moving files
    Files,
    /// Calls that keep their interpreter
    Sessions,
    /// print(1) by REST, beside the same by MCP
    Rest,
    /// Calls, listings and erasures with 5,000 users stored, beside the same with one
    Users,
    /// Follow-ups beside an untouched 100 MiB file
    Bigfile,
    /// Follow-ups beside 5,000 files, also in a session
    Manyfiles,
    /// Follow-ups with memory_mb
    Memory,
    /// Follow-ups that import scikit-learn, scipy.stats and seaborn again
    Imports,
    /// Two pandas calls, back to back
    Twice,
    /// 200,000 print calls, beside the same to a file
    Prints,
    /// Eight calls on a 50 MB CSV, beside llm-sandbox and a bare Pod
    Analyst,
    /// Five edits and test runs among 2,000 files, beside the same two
    Developer,
    /// One call a second
    Paced,
    /// As many calls as the node can take, beside bare Pods
    Sustained,
    /// Follow-ups with an installed package. Reconfigures the release, as the next three do
    Installed,
    /// A first call that installs a wheel
    Packages,
    /// A run with egress, and the proxy's time and memory
    Egress,
    /// print(1) with the proxy installed, and without it
    Unused,
    /// Simulated sandboxes, and then 5,000 finished Executions. Restarts the gateway and the operator
    Scale,
}

impl Row {
    pub async fn measure(self, bench: &Bench, samples: &mut Samples) -> Result<()> {
        match self {
            Self::Idle => processes::note_memory(&bench.cluster, "idle", samples).await,
            Self::Floor => floor::measure(bench, samples).await,
            Self::Warm => {
                latency::warm(
                    bench,
                    bench.amount(bench.amounts.warm_calls.into(), 10),
                    samples,
                )
                .await
            }
            Self::Peer => latency::pooled_peer(bench, samples).await,
            Self::Writes => writes::measure(bench, samples).await,
            Self::Languages => latency::languages(bench, samples).await,
            Self::Pandas => latency::pandas(bench, samples).await,
            Self::Go => go::measure(bench, samples).await,
            Self::Cold => latency::cold(bench, samples).await,
            Self::Burst => latency::burst(bench, samples).await,
            Self::Files => files::measure(bench, samples).await,
            Self::Sessions => sessions::measure(bench, samples).await,
            Self::Rest => applications::rest(bench, samples).await,
            Self::Users => applications::users(bench, samples).await,
            Self::Bigfile => follow_ups::big_file(bench, samples).await,
            Self::Manyfiles => follow_ups::many_files(bench, samples).await,
            Self::Memory => follow_ups::memory(bench, samples).await,
            Self::Imports => follow_ups::imports(bench, samples).await,
            Self::Twice => follow_ups::twice(bench, samples).await,
            Self::Prints => prints::measure(bench, samples).await,
            Self::Analyst => conversations::measure(bench, conversations::ANALYST, samples).await,
            Self::Developer => {
                conversations::measure(bench, conversations::DEVELOPER, samples).await
            }
            Self::Installed => follow_ups::installed(bench, samples).await,
            Self::Paced => latency::paced(bench, samples).await,
            Self::Sustained => sustained::measure(bench, samples).await,
            Self::Packages => proxy::packages(bench, samples).await,
            Self::Egress => proxy::egress(bench, samples).await,
            Self::Unused => proxy::unused(bench, samples).await,
            Self::Scale => scale::measure(bench, samples).await,
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&format!("{self:?}").to_lowercase())
    }
}
