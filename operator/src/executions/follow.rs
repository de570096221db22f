//! Reads a run's reports from one stream. The sandbox has had the code, so nothing it says is trusted.

use std::time::Duration;

use sandglass_crds::deadlines::{STOP_TIME, TRANSFER_TIME};
use sandglass_protocol::frame::Frame;
use sandglass_protocol::{Exit, Report, Request, Stream, tail_bytes};
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use super::files_out::{Destination, FileReceiver};
use super::output::Output;
use crate::sandbox::{Connection, ConnectionError};

/// What a frame counts as at the least, so that the budget also bounds their number.
const FRAME_COST: u64 = 512;
/// Room for the heads, one byte to a frame, and for the names of files.
const BASE_BUDGET: u64 = 256 << 20;
/// Twice what a supervisor sends in a second, for both streams.
const TAILS_PER_SECOND: u64 = 20;

/// What the reader has to act on.
#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    /// The supervisor has the job.
    Accepted,
    /// The result is in. The files are still to come.
    Exited,
    Complete,
    /// The time that the reader named has come.
    Due,
    Disconnected,
    Overdue,
    Violation(String),
}

/// All that has been heard of one run.
pub struct Follower {
    pub output: [Output; 2],
    pub exit: Option<Exit>,
    pub receiver: Option<FileReceiver>,
    /// Present once the sandbox has gone on from the workspace to the packages.
    pub package_receiver: Option<FileReceiver>,
    pub deadline: Instant,
    /// The sandbox's last word on its memory.
    pub is_near_memory_limit: bool,
    has_sent_cancel: bool,
    /// Output from an earlier stream, which stands until the replay on this one has overtaken it.
    earlier: [Output; 2],
    output_chars: usize,
    destination: Option<Destination>,
    package_destination: Option<Destination>,
    budget: u64,
    spent: u64,
}

impl Follower {
    /// For a run that has `time_left`.
    pub fn new(
        output_chars: usize,
        time_left: Duration,
        destination: Option<Destination>,
        package_destination: Option<Destination>,
    ) -> Self {
        let files: u64 = (destination.iter().chain(&package_destination))
            .map(|to| to.quota.workspace_bytes + 2 * to.quota.output_bytes)
            .sum();
        let tails =
            (time_left + STOP_TIME).as_secs() * TAILS_PER_SECOND * tail_bytes(output_chars) as u64;
        Self {
            output: Stream::BOTH.map(|_| Output::new(output_chars)),
            earlier: Stream::BOTH.map(|_| Output::new(output_chars)),
            exit: None,
            receiver: destination.as_ref().map(FileReceiver::new),
            package_receiver: None,
            deadline: Instant::now() + time_left + STOP_TIME,
            is_near_memory_limit: false,
            has_sent_cancel: false,
            output_chars,
            destination,
            package_destination,
            budget: BASE_BUDGET + files + tails,
            spent: 0,
        }
    }

    /// Gets ready for a new stream, on which everything comes again.
    pub fn restart(&mut self) {
        self.earlier = Stream::BOTH.map(|stream| self.output_of(stream).clone());
        self.output = Stream::BOTH.map(|_| Output::new(self.output_chars));
        self.exit = None;
        self.is_near_memory_limit = false;
        self.has_sent_cancel = false;
        self.spent = 0;
        self.receiver = self.destination.as_ref().map(FileReceiver::new);
        self.package_receiver = None;
        self.deadline = self.deadline.max(Instant::now() + STOP_TIME);
    }

    /// The most that has been seen of a stream.
    pub fn output_of(&self, stream: Stream) -> &Output {
        let (now, earlier) = (
            &self.output[stream as usize],
            &self.earlier[stream as usize],
        );
        if now.bytes() >= earlier.bytes() {
            now
        } else {
            earlier
        }
    }

    /// Reads until there is something for the caller to do, or until `due` while the program runs.
    pub async fn read(
        &mut self,
        connection: &mut Connection,
        cancel: &CancellationToken,
        due: Option<Instant>,
    ) -> Event {
        loop {
            let is_running = self.exit.is_none();
            // The deadline comes first, or a sandbox that never stops talking would never meet it.
            let frame = tokio::select! {
                biased;
                () = sleep_until(self.deadline) => return Event::Overdue,
                () = cancel.cancelled(), if is_running && !self.has_sent_cancel => {
                    self.has_sent_cancel = true;
                    self.deadline = self.deadline.min(Instant::now() + STOP_TIME);
                    let _ = timeout_at(self.deadline, connection.send(&Request::Cancel, &[])).await;
                    continue;
                }
                () = sleep_until(due.unwrap_or(self.deadline)), if is_running => return Event::Due,
                frame = connection.next() => frame,
            };
            match frame {
                Ok(frame) => {
                    if let Some(event) = self.take(frame).await {
                        return event;
                    }
                }
                Err(ConnectionError::Frame(error)) => return Event::Violation(error.to_string()),
                Err(_) => return Event::Disconnected,
            }
        }
    }

    async fn take(&mut self, Frame { message, payload }: Frame<Report>) -> Option<Event> {
        self.spent += FRAME_COST + payload.len() as u64;
        if self.spent > self.budget {
            return Some(Event::Violation("it sent more than any run can".into()));
        }
        if message == Report::Packages
            && let (Some(_), Some(to), None) = (
                &self.exit,
                &self.package_destination,
                &self.package_receiver,
            )
        {
            self.package_receiver = Some(FileReceiver::new(to).after(self.receiver.as_mut()));
            return None;
        }
        let receiver = self.package_receiver.as_mut().or(self.receiver.as_mut());
        let is_in_place = match (message, &self.exit, receiver) {
            (Report::Head(stream), None, _) => self.output[stream as usize].extend_head(&payload),
            (
                Report::Tail {
                    stream,
                    bytes,
                    chars,
                },
                None,
                _,
            ) => self.output[stream as usize].set_tail(payload, bytes, chars),
            (Report::Accepted, None, _) => return Some(Event::Accepted),
            (Report::Memory { is_near_limit }, None, _) => {
                self.is_near_memory_limit = is_near_limit;
                true
            }
            // The launcher ended just as the job was sent. The exit that follows says so.
            (Report::Failed(_), None, _) => true,
            (Report::Exited(exit), None, _) => {
                if exit.too_much_to_keep {
                    self.receiver = None;
                }
                (self.exit, self.deadline) = (Some(exit), Instant::now() + TRANSFER_TIME);
                return Some(Event::Exited);
            }
            (Report::End, Some(_), _) => return Some(Event::Complete),
            (report, Some(_), Some(receiver)) => {
                match timeout_at(self.deadline, receiver.take(report, &payload)).await {
                    Ok(is_in_place) => is_in_place,
                    Err(_) => return Some(Event::Overdue),
                }
            }
            (Report::Saved { .. } | Report::Data, Some(exit), None) => exit.too_much_to_keep,
            _ => false,
        };
        (!is_in_place).then(|| Event::Violation("a report was out of place or too large".into()))
    }
}

#[cfg(test)]
mod tests {
    use sandglass_protocol::frame::encode;
    use tokio::io::AsyncWriteExt;

    use super::*;

    fn frame(report: &Report, payload: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::new();
        encode(report, payload, &mut bytes);
        bytes
    }

    /// Follows a sandbox that prints "ok" and then sends `bytes`: once and hangs up, or over and over.
    async fn follow(bytes: Vec<u8>, repeats: bool, deadline: Duration) -> Event {
        let (mut sandbox, operator) = tokio::io::duplex(1 << 16);
        tokio::spawn(async move {
            sandbox
                .write_all(&frame(&Report::Head(Stream::Stdout), b"ok"))
                .await
                .unwrap();
            while sandbox.write_all(&bytes).await.is_ok() && repeats {}
        });
        let mut follower = Follower::new(10, Duration::ZERO, None, None);
        follower.budget = 1 << 20;
        let mut connection = Connection::over(tokio::io::sink(), operator);
        let first = connection.next().await.unwrap();
        assert_eq!(follower.take(first).await, None);
        follower.deadline = Instant::now() + deadline;
        let event = follower
            .read(&mut connection, &CancellationToken::new(), None)
            .await;
        assert!(
            follower
                .output_of(Stream::Stdout)
                .text()
                .0
                .starts_with("ok")
        );
        event
    }

    #[tokio::test]
    async fn malformed_huge_misplaced_or_endless_frames_end_the_run() {
        for (bytes, repeats) in [
            (b"Segmentation fault".to_vec(), false),
            ([[1].as_slice(), &[0x7f; 8]].concat(), false),
            (frame(&Report::End, &[]), false),
            (frame(&Report::Removed("a".into()), &[]), false),
            (frame(&Report::Head(Stream::Stdout), b"more"), true),
            (
                frame(
                    &Report::Tail {
                        stream: Stream::Stderr,
                        bytes: 99,
                        chars: 99,
                    },
                    b"x",
                ),
                true,
            ),
        ] {
            let event = follow(bytes, repeats, Duration::from_secs(60)).await;
            assert!(matches!(event, Event::Violation(_)), "{event:?}");
        }
    }

    #[tokio::test]
    async fn a_cut_stream_is_never_a_result() {
        let cut = frame(&Report::Head(Stream::Stdout), b"more")[..12].to_vec();
        assert_eq!(
            follow(cut, false, Duration::from_secs(60)).await,
            Event::Disconnected
        );
    }

    #[tokio::test]
    async fn heartbeats_do_not_put_the_deadline_off() {
        assert_eq!(
            follow(
                frame(&Report::Heartbeat, &[]),
                true,
                Duration::from_millis(50)
            )
            .await,
            Event::Overdue
        );
    }
}
