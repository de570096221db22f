//! One sandbox Pod: its spec, the stream into it, what it must prove, and why it failed.

mod api;
pub mod diagnose;
mod failure;
mod isolation;
mod labels;
mod link;
mod start;
mod template;

pub use api::Sandboxes;
pub use failure::{Reason, StartFailure};
pub use labels::SessionLabel;
pub use link::{Link, LinkError};
pub use template::{PoolKey, Template, data_bytes};
