mod node;
mod shell;
use clap::Parser;
#[derive(Parser)]
enum Task {
    #[command(subcommand)]
    Node(node::Role),
}
fn main() -> anyhow::Result<()> {
    let Task::Node(role) = Task::parse();
    node::run(role)
}
