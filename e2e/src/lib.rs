//! The harness of the end-to-end tests, which finds its cluster from what `cargo xtask env` prints.
//!
//! Everything here panics on failure, with what it was doing and what it saw, so tests read straight:
//!
//! ```text
//! let cluster = Cluster::connect().await;
//! let run = cluster.mcp().python("print(6 * 7)").await.printed("42\n");
//! let status = cluster.status_of(&run).await;
//! ```

mod bucket;
pub mod chat;
mod cluster;
mod command;
mod executions;
pub mod launchers;
mod listener;
mod local;
mod mcp;
mod names;
mod postgres;
mod release;
mod result;
mod scratch;
pub mod upstreams;
mod wait;

pub use bucket::Bucket;
pub use cluster::{Cluster, NAMESPACE, SANDBOX_NAMESPACE, repository};
pub use command::{Deferred, Finished, Program, helm, kubectl};
pub use executions::Executions;
pub use listener::{Listener, NODE};
pub use local::{Enforcement, Outage, PolicyFixture, Server, cluster_command, inside};
pub use mcp::{Mcp, http};
pub use names::unique;
pub use postgres::Postgres;
pub use release::{Component, Reconfigured, installed_values};
pub use result::ToolResult;
pub use sandglass_crds::Outcome;
pub use scratch::Scratch;
pub use serde_json::{Value, json};
pub use wait::{ensure, until, within};
