//! The contract of `docs/launchers.md`, checked against a launcher in its own image, with no cluster.

mod contract;
mod process;
mod samples;

pub use contract::check;
pub use samples::languages;
