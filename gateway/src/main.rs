//! The doors to `sandglass_core`. Each turns its wire format into calls of the core, and errors into replies.
//!
//! [`mcp`] serves the tools, [`rest`] serves `/v1`, [`librechat`] serves LibreChat, and [`links`] serves files to
//! whoever holds a link. [`http`] and [`wire`] are what they share.

mod app;
mod http;
mod librechat;
mod links;
mod mcp;
mod metrics;
mod rest;
mod server;
mod smoke_test;
mod wire;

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
                print!("{}", mcp::reference());
                Ok(())
            }
        }
    };
    // rmcp reports the start and end of a service for every stateless request.
    sandglass_process::run("sandglass-gateway", "rmcp=error", main)
}
