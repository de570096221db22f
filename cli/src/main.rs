//! `kubectl sandglass`: the stdio bridge to the gateway, and files in and out of a conversation.

mod bridge;
mod connect;
mod copy;
mod forward;
mod gateway;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

/// Works with a Sandglass installation.
///
/// It reaches the gateway at SANDGLASS_URL with SANDGLASS_TOKEN, or else by a port-forward with your kubeconfig.
#[derive(Parser)]
#[command(name = "kubectl-sandglass", bin_name = "kubectl sandglass", version)]
struct Cli {
    #[command(flatten)]
    connection: connect::Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serves the gateway's MCP tools on standard input and output.
    Mcp(bridge::Options),
    /// Copies a file into or out of a conversation.
    Cp(copy::Options),
}

fn main() -> ExitCode {
    let Cli { connection, command } = Cli::parse();
    // Standard output belongs to the protocol.
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn"));
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(false).with_env_filter(filter).init();
    #[allow(deprecated, reason = "kube is built on ring, and one cryptography library is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    match run(connection, command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(connection: connect::Options, command: Command) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        match command {
            Command::Mcp(options) => bridge::serve(connection, options).await,
            Command::Cp(options) => copy::run(&connection.connect().await?, options).await,
        }
    });
    // A read of standard input cannot be interrupted, and would hold up an ordinary shutdown.
    runtime.shutdown_background();
    result
}
