//! Serves MCP tools by creating Executions and waiting for their status.

mod app;
mod auth;
mod connections;
mod files;
mod hosts;
mod json;
mod mcp;
mod metrics;
mod mounted;
mod reference;
mod runs;
mod server;
mod settings;
mod smoke_test;
mod tools;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

/// The work is waiting, and each thread costs memory, which a node with many cores would multiply.
const MAX_THREADS: usize = 4;

/// The Sandglass MCP gateway. With no command, it serves.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serves MCP, files and metrics.
    Serve(server::Options),
    /// Runs a program through a gateway, and fails unless it prints what it should.
    SmokeTest(smoke_test::Options),
    /// Prints the tool reference as Markdown.
    Reference,
}

fn main() -> anyhow::Result<()> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.len() == 1 {
        arguments.push("serve".into());
    }
    let Cli { command } = Cli::parse_from(arguments);
    // rmcp reports the start and end of a service for every stateless request.
    let filter = format!("info,rmcp=error,{}", std::env::var("RUST_LOG").unwrap_or_default());
    tracing_subscriber::fmt().json().flatten_event(true).with_env_filter(EnvFilter::new(filter)).init();
    // Fails only when a provider is installed already.
    #[allow(deprecated, reason = "kube is built on ring, and one cryptography library is enough")]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    match command {
        Command::Serve(options) => runtime.block_on(server::serve(options)),
        Command::SmokeTest(options) => runtime.block_on(smoke_test::run(options)),
        Command::Reference => {
            print!("{}", reference::markdown());
            Ok(())
        }
    }
}
