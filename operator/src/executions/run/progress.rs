//! Shows a run's output in its status, while it runs and at its end.

use std::sync::atomic::Ordering;
use std::time::Duration;

use sandglass_crds::{ExecutionSpec, ExecutionStatus, MIB};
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
/// A background run's writes never stop. Its waits grow only to this, or to what keeps it within the rate below.
const BACKGROUND_INTERVAL: Duration = Duration::from_secs(5);
const BACKGROUND_BYTES_PER_SECOND: f64 = 4096.0;

pub struct Progress {
    /// When to write next, if at all.
    pub due: Option<Instant>,
    is_background: bool,
    /// There is output that no write has got through with.
    is_behind: bool,
    interval: Duration,
    writes: u32,
    bytes: u64,
}

impl Progress {
    pub fn new(spec: &ExecutionSpec) -> Self {
        Self {
            due: (spec.stream_output || spec.background).then(|| Instant::now() + FIRST_INTERVAL),
            is_background: spec.background,
            is_behind: false,
            interval: FIRST_INTERVAL,
            writes: 0,
            bytes: 0,
        }
    }

    /// Writes the output, if there is more of it.
    pub async fn write(&mut self, follower: &Follower, run: &mut Run) {
        let mut written = None;
        self.is_behind |= copy_output(follower, &mut run.status);
        if self.is_behind && !run.context.is_throttled.load(Ordering::Relaxed) {
            self.is_behind = !run.writer.write_once(&run.status).await;
            written = Some(stored_bytes(&(&run.execution, &run.status)));
        }
        self.due = self.next_wait(written).map(|wait| Instant::now() + wait);
    }

    /// `written` is the size of the write that was just made, if one was. Gives nothing if there is to be no more.
    fn next_wait(&mut self, written: Option<u64>) -> Option<Duration> {
        if let Some(bytes) = written {
            self.writes += 1;
            self.bytes += bytes;
            self.interval = self.interval.mul_f32(1.1);
        }
        if !self.is_background {
            return (self.writes < MAX_WRITES && self.bytes < MAX_BYTES).then_some(self.interval);
        }
        self.interval = self.interval.min(BACKGROUND_INTERVAL);
        let paid_off =
            Duration::from_secs_f64(written.unwrap_or(0) as f64 / BACKGROUND_BYTES_PER_SECOND);
        Some(self.interval.max(paid_off))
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

#[cfg(test)]
mod tests {
    use super::*;

    /// How many writes of `bytes` a run that never stops printing makes in an hour.
    fn writes_in_an_hour(background: bool, bytes: u64) -> u32 {
        let mut progress = Progress::new(&ExecutionSpec {
            background,
            ..ExecutionSpec::default()
        });
        let mut elapsed = Duration::ZERO;
        while elapsed < Duration::from_secs(3600)
            && let Some(wait) = progress.next_wait(Some(bytes))
        {
            elapsed += wait;
        }
        progress.writes
    }

    #[test]
    fn a_background_run_shows_output_to_its_end_at_a_bounded_rate() {
        assert_eq!(writes_in_an_hour(false, 2048), MAX_WRITES);
        assert!((720..740).contains(&writes_in_an_hour(true, 2048)));
        assert_eq!(writes_in_an_hour(true, 40_960), 360);
    }
}
