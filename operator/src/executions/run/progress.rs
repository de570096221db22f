//! Shows a run's output in its status, while it runs and at its end.

use std::sync::atomic::Ordering;
use std::time::Duration;

use sandglass_crds::{ExecutionStatus, MIB};
use sandglass_protocol::Stream;
use tokio::time::Instant;

use super::common::Run;
use crate::executions::follow::Follower;
use crate::executions::retention::stored_bytes;

/// A short run gets no progress write. After this, each wait is a tenth longer than the last.
const FIRST_INTERVAL: Duration = Duration::from_millis(600);
/// Every write stores the whole object again.
const MAX_WRITES: u32 = 40;
const MAX_BYTES: u64 = 2 * MIB;

pub struct Progress {
    /// When to write next, if at all.
    pub due: Option<Instant>,
    interval: Duration,
    writes: u32,
    bytes: u64,
}

impl Progress {
    pub fn new(is_wanted: bool) -> Self {
        Self {
            due: is_wanted.then(|| Instant::now() + FIRST_INTERVAL),
            interval: FIRST_INTERVAL,
            writes: 0,
            bytes: 0,
        }
    }

    /// Writes the output, if there is more of it.
    pub async fn write(&mut self, follower: &Follower, run: &mut Run) {
        if !run.context.is_throttled.load(Ordering::Relaxed)
            && copy_output(follower, &mut run.status)
        {
            run.writer.patch_once(&run.status).await;
            self.writes += 1;
            self.bytes += stored_bytes(&(&run.execution, &run.status));
            self.interval = self.interval.mul_f32(1.1);
        }
        self.due = (self.writes < MAX_WRITES && self.bytes < MAX_BYTES)
            .then(|| Instant::now() + self.interval);
    }
}

/// Puts the output so far in the status. Gives whether there is more than before.
pub fn copy_output(follower: &Follower, status: &mut ExecutionStatus) -> bool {
    let [stdout, stderr] = Stream::BOTH.map(|stream| follower.output_of(stream));
    let before = status.stdout_bytes.unwrap_or(0) + status.stderr_bytes.unwrap_or(0);
    let now = stdout.bytes() + stderr.bytes();
    // What an earlier leader wrote stands, if this one has heard less.
    if now >= before {
        let (out, is_out_cut) = stdout.text();
        let (err, is_err_cut) = stderr.text();
        status.stdout = Some(out);
        status.stdout_bytes = Some(stdout.bytes());
        status.stderr = Some(err);
        status.stderr_bytes = Some(stderr.bytes());
        status.truncated = Some(is_out_cut || is_err_cut);
    }
    now > before
}
