//! Runs each Execution in a single-use sandbox Pod.
//!
//! [`pools`] keeps started Pods and hands each out once. [`executions`] takes every Execution from
//! admission to its final status. [`sandbox`] is what both know about one Pod.

mod canary;
mod client;
mod events;
mod executions;
mod health;
mod hooks;
mod leader;
mod listeners;
mod metrics;
mod policies;
mod pools;
mod proxy;
mod sandbox;
mod serve;
mod sessions;
mod text;

use clap::Parser;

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
    // The audit lines stay on when the log level is raised.
    sandglass_process::run("sandglass-operator", "kube_client=off,audit=info", async {
        let client = client::connect().await?;
        match command {
            Command::Run(options) => serve::run(client, options).await,
            Command::Hook(hook) => hook.run(client).await,
        }
    })
}
