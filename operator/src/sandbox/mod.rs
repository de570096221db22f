//! One sandbox Pod: its spec, the stream into it, what it must prove, and why it failed.

mod api;
mod connect;
mod connection;
pub mod diagnose;
mod exec;
mod failure;
mod isolation;
mod labels;
mod owner;
mod probe;
mod start;
mod template;

pub use api::{SandboxPods, delete_now};
pub use connection::{Connection, ConnectionError};
pub use failure::{Reason, StartFailure};
pub use labels::SessionLabel;
pub use owner::Owner;
pub use template::{PoolKey, Template, data_bytes, package_bytes};
