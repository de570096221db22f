//! Serves MCP tools by creating Executions and waiting for their status.

mod app;
mod auth;
mod connections;
mod files;
mod health;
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
mod terminal;
mod tools;

use clap::{Parser, Subcommand};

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
    let main = async {
        match command {
            Command::Serve(options) => server::serve(options).await,
            Command::SmokeTest(options) => smoke_test::run(options).await,
            Command::Reference => {
                print!("{}", reference::markdown());
                Ok(())
            }
        }
    };
    // rmcp reports the start and end of a service for every stateless request.
    sandglass_process::run("sandglass-gateway", "rmcp=error", main)
}
