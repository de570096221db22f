//! Runs code the only way the gateway can: it creates an Execution and waits for the status.

mod advice;
mod api;
mod idempotency;
mod program;
mod report;
mod service;
mod submission;
mod submit;
mod wait;
mod watch;

pub use self::{
    advice::ESCAPED_LINE_BREAKS,
    program::{Source, runner_of},
    report::RunReport,
    service::{RunRequest, Runs, Waiter},
    wait::Progress,
    watch::WatchMetrics,
};
