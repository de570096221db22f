//! Stays with a run that has its code, over as many streams as that takes.

use std::time::Duration;

use kube::ResourceExt;
use sandglass_crds::{MIB, Outcome};
use sandglass_store::Quota;
use sandglass_supervisor::protocol::Stream;
use tokio::time::{Instant, sleep};

use super::{Run, millis};
use crate::client::timed;
use crate::executions::follow::{Follower, Pause};
use crate::executions::keep::Destination;
use crate::executions::retention::stored_bytes;
use crate::executions::verdict::{Bounds, Verdict};
use crate::sandbox::{Link, diagnose};

/// A short run gets no progress write. After this, each wait is a tenth longer than the last.
const FIRST_PROGRESS: Duration = Duration::from_millis(600);
/// Every write stores the whole object again.
const MAX_PROGRESS_WRITES: u32 = 40;
const MAX_PROGRESS_BYTES: u64 = 2 * MIB;
const MAX_STREAMS: u32 = 10;
/// The supervisor keeps the result, so this much is worth waiting for the way back to it, even past the run's deadline.
const RECONNECT_TIME: Duration = Duration::from_secs(30);

impl Run {
    /// Follows a run that started `elapsed` ago to its verdict.
    pub(super) async fn watch(&mut self, timeout_seconds: u32, elapsed: Duration) -> Verdict {
        let (limits, started) = (&self.context.settings.limits, Instant::now());
        let memory_mb = self.lease.as_ref().map_or(0, |lease| lease.kind.memory_mb);
        let bounds = Bounds { timeout_seconds, memory_mb, tmp_mb: limits.scratch_mb(memory_mb) };
        let destination =
            self.context.store.clone().zip(self.workspace.clone()).map(|(store, base)| Destination {
                store,
                base,
                quota: Quota::new(limits, self.allowance.storage_mb),
                execution: self.execution.name_any(),
            });
        // A resumed run gets all of its time again here, since `elapsed` includes copying its files in.
        // The supervisor knows when the program really started.
        let time_left = Duration::from_secs(timeout_seconds.into());
        let mut follower = Follower::new(limits.output_chars, time_left, destination);

        let followed = self.follow(&mut follower, bounds).await;
        self.observe("run", started.elapsed());
        self.copy_output(&follower);
        match followed {
            Ok(()) => self.result(follower, bounds, !elapsed.is_zero()).await,
            Err(verdict) => {
                self.link = None;
                self.status.duration_ms = Some(millis(elapsed + started.elapsed()));
                if self.workspace.is_some() {
                    self.notes.push("No changes to files were kept".into());
                }
                verdict
            }
        }
    }

    async fn follow(&mut self, follower: &mut Follower, bounds: Bounds) -> Result<(), Verdict> {
        let (mut streams, mut was_overdue) = (0, false);
        let (mut writes, mut written, mut interval) = (0, 0, FIRST_PROGRESS);
        let mut wake = self.execution.spec.stream_output.then(|| Instant::now() + interval);
        loop {
            let Some(link) = &mut self.link else {
                streams += 1;
                if streams > MAX_STREAMS {
                    return Err(Verdict::lost("its stream kept breaking"));
                }
                self.link = Some(
                    self.reconnect(follower.deadline.max(Instant::now() + RECONNECT_TIME), bounds).await?,
                );
                self.hold = None;
                follower.restart();
                continue;
            };
            match follower.read(link, &self.cancel, wake).await {
                Pause::Complete => return Ok(()),
                Pause::Accepted => self.hold = None,
                Pause::Exited => self.hold_shutdown().await,
                Pause::Disconnected => self.link = None,
                Pause::Woken => {
                    if !self.context.admission.is_paused() && self.copy_output(follower) {
                        written += stored_bytes(&(&self.execution, &self.status));
                        self.record.show(&self.status).await;
                        (writes, interval) = (writes + 1, interval.mul_f32(1.1));
                    }
                    wake = (writes < MAX_PROGRESS_WRITES && written < MAX_PROGRESS_BYTES)
                        .then(|| Instant::now() + interval);
                }
                Pause::Violation(cause) => {
                    return Err(Verdict::lost(format!("it broke the protocol: {cause}")));
                }
                Pause::Overdue if follower.exit.is_some() => {
                    return Err(Verdict::lost("its files took too long to come"));
                }
                // The silence may be the stream's, or a dead node's, and not the program's.
                Pause::Overdue if !std::mem::replace(&mut was_overdue, true) => self.link = None,
                Pause::Overdue if self.cancel.is_cancelled() => {
                    return Err(Verdict::new(Outcome::Cancelled, "Cancelled while it ran"));
                }
                Pause::Overdue => return Err(Verdict::timed_out(bounds)),
            }
        }
    }

    /// Opens another stream, or finds out what became of the Pod. It never sends the code.
    async fn reconnect(&self, deadline: Instant, bounds: Bounds) -> Result<Link, Verdict> {
        let (pods, name) = (&self.context.sandboxes.pods, self.status.pod.as_deref().unwrap_or_default());
        while Instant::now() < deadline {
            match timed(pods.get_opt(name)).await {
                Ok(Some(pod)) if pod.metadata.deletion_timestamp.is_none() => {
                    if let Some(death) = diagnose::death(&pod) {
                        return Err(Verdict::of_death(death, bounds));
                    }
                    match Link::open(pods, &pod).await {
                        Ok((link, job)) if job == self.execution.uid() => return Ok(link),
                        // It may be telling the truth, but a sandbox that has had code would say the same.
                        Ok(_) => {
                            return Err(Verdict::lost(
                                "the operator was interrupted as it delivered the code",
                            ));
                        }
                        Err(_) => {}
                    }
                }
                Ok(_) => return Err(Verdict::lost("its Pod was deleted")),
                Err(_) => {}
            }
            sleep(Duration::from_millis(250)).await;
        }
        Err(Verdict::lost("its Pod could not be reached"))
    }

    /// Puts the output so far in the status. Gives whether there is more than before.
    fn copy_output(&mut self, follower: &Follower) -> bool {
        let [stdout, stderr] = Stream::BOTH.map(|stream| follower.output_of(stream));
        let before = self.status.stdout_bytes.unwrap_or(0) + self.status.stderr_bytes.unwrap_or(0);
        let now = stdout.bytes() + stderr.bytes();
        // What an earlier leader wrote stands, if this one has heard less.
        if now >= before {
            let ((out, is_out_cut), (err, is_err_cut)) = (stdout.text(), stderr.text());
            (self.status.stdout, self.status.stdout_bytes) = (Some(out), Some(stdout.bytes()));
            (self.status.stderr, self.status.stderr_bytes) = (Some(err), Some(stderr.bytes()));
            self.status.truncated = Some(is_out_cut || is_err_cut);
        }
        now > before
    }
}
