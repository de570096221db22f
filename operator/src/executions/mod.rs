//! Takes every Execution from its creation to a final status, and later removes it.
//!
//! `controller.rs` watches them, and gives each unfinished one a task that goes through the stages in `run/`.

mod audit;
mod concurrency;
mod context;
mod controller;
mod erasure;
mod files_in;
mod files_out;
mod follow;
mod garbage;
mod limiter;
mod listing;
mod output;
mod prepared;
mod retention;
mod run;
mod secrets;
mod semaphore;
mod shutdown;
mod source;
mod status_writer;
mod usage;
mod verdict;
mod workspaces;
mod write_budget;

pub use self::context::Context;
pub use self::controller::control;
pub use self::erasure::carry_out_erasures;
pub use self::garbage::collect_garbage;
pub use self::prepared::follow_hints;
pub use self::source::PoolSource;
