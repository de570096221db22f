//! Runs code the only way the gateway can: it creates an Execution and waits for the status.

mod advice;
mod api;
mod idempotency;
mod order;
mod program;
mod report;
mod service;
mod submit;
mod wait;
mod watch;

pub use self::{
    advice::ESCAPED_LINE_BREAKS,
    program::{Source, runner_of},
    report::RunReport,
    service::{Listener, RunRequest, Runs},
    wait::Progress,
    watch::WatchMetrics,
};
