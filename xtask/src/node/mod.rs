//! The parts of the local cluster that are too involved for a shell script. `e2e/cluster` runs them.

mod policy;
mod relay;

use std::net::SocketAddr;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Role {
    /// Listen on an address, then become a command that has the socket as its standard input
    Listen {
        address: SocketAddr,
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
    /// Relay the connections of the socket on standard input
    Relay {
        /// HOST:PORT, or NAMESPACE/SERVICE
        target: String,
    },
    /// Keep nftables in step with the cluster's NetworkPolicies
    EnforcePolicy,
    /// Return once the rules reflect every attached Pod
    SyncPolicy,
    /// Act as a chained CNI plugin
    Cni,
}

pub fn run(role: Role) -> Result<()> {
    match role {
        Role::Listen { address, command } => relay::listen(address, &command),
        Role::Relay { target } => relay::serve(target),
        Role::EnforcePolicy => policy::enforce(),
        Role::SyncPolicy => policy::sync(),
        Role::Cni => policy::cni::run(),
    }
}
