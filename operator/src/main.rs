//! Runs each Execution in a single-use sandbox Pod.
//!
//! [`pools`] keeps started Pods and hands each out once. [`executions`] takes every Execution from
//! admission to its final status. [`sandbox`] is what both know about one Pod.

mod client;
mod executions;
mod hooks;
mod leader;
mod listeners;
mod metrics;
mod policies;
mod pools;
mod sandbox;
mod serve;
mod sessions;
mod text;

use clap::Parser;
use tracing_subscriber::EnvFilter;

/// The work is mostly waiting, and each thread costs memory, which a node with many cores would multiply.
const MAX_THREADS: usize = 4;

/// The Sandglass operator.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Runs the controllers, whenever this replica is the leader.
    Run(serve::Options),
    #[command(flatten)]
    Hook(hooks::Hook),
}

fn main() -> anyhow::Result<()> {
    let command = Command::parse();
    // kube reports each failed request itself, and most here are expected: an exec into a Pod that is still starting.
    let filter = format!("info,kube_client=off,{}", std::env::var("RUST_LOG").unwrap_or_default());
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(EnvFilter::new(filter)).init();
    // Fails only when a provider is installed already.
    #[expect(deprecated, reason = "kube uses ring, and a second TLS library is not worth its build time")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?.block_on(
        async {
            let client = client::connect().await?;
            match command {
                Command::Run(options) => serve::run(client, options).await,
                Command::Hook(hook) => hook.run(client).await,
            }
        },
    )
}
