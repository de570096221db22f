//! Turns a running Execution's status into progress notifications that carry its new output.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use rmcp::{
    Peer, RoleServer,
    model::{ProgressNotificationParam, ProgressToken},
};
use sandglass_core::runs::Progress;
use sandglass_crds::ExecutionStatus;

/// A silent run still reports, since clients and proxies give up on a silent call.
const HEARTBEAT: Duration = Duration::from_secs(9);
/// A client that has stopped reading must not hold up the run's deadline.
const SEND_DEADLINE: Duration = Duration::from_secs(1);
/// How much of a cut stream's end is passed on at one time.
const MAX_TAIL_BYTES: usize = 2048;

pub struct Notifier {
    peer: Peer<RoleServer>,
    token: ProgressToken,
    sent: u32,
    last_sent: Instant,
    stdout: Cursor,
    stderr: Cursor,
}

impl Notifier {
    pub fn new(peer: Peer<RoleServer>, token: ProgressToken) -> Self {
        Self {
            peer,
            token,
            sent: 0,
            last_sent: Instant::now(),
            stdout: Cursor::default(),
            stderr: Cursor::default(),
        }
    }
}

#[async_trait]
impl Progress for Notifier {
    async fn report(&mut self, status: &ExecutionStatus) {
        let output = self
            .stdout
            .advance(status.stdout.as_deref(), status.stdout_bytes)
            + &self
                .stderr
                .advance(status.stderr.as_deref(), status.stderr_bytes);
        if output.is_empty() && self.last_sent.elapsed() < HEARTBEAT {
            return;
        }
        self.sent += 1;
        self.last_sent = Instant::now();
        let mut notification = ProgressNotificationParam::new(self.token.clone(), self.sent.into());
        notification.message = Some(output).filter(|output| !output.is_empty());
        // The result holds all the output, so a lost notification loses nothing.
        let _ = tokio::time::timeout(SEND_DEADLINE, self.peer.notify_progress(notification)).await;
    }
}

/// How much of one stream has been passed on.
#[derive(Default)]
struct Cursor {
    text: String,
    bytes: u64,
}

impl Cursor {
    /// What is new. A status can be older than the last one seen, and past the limit it is a head and a tail.
    fn advance(&mut self, text: Option<&str>, bytes: Option<u64>) -> String {
        let text = text.unwrap_or_default();
        let bytes = bytes.unwrap_or(text.len() as u64);
        if bytes <= self.bytes {
            return String::new();
        }
        let added = usize::try_from(bytes - self.bytes).unwrap_or(usize::MAX);
        let new = text.strip_prefix(&self.text).map_or_else(
            || {
                let tail = &text[text
                    .ceil_char_boundary(text.len().saturating_sub(added.min(MAX_TAIL_BYTES)))..];
                if added > MAX_TAIL_BYTES {
                    format!("…{tail}")
                } else {
                    tail.to_owned()
                }
            },
            str::to_owned,
        );
        *self = Self {
            text: text.to_owned(),
            bytes,
        };
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_a_stream_is_passed_on_once() {
        let mut cursor = Cursor::default();
        for (text, bytes, new) in [
            ("a\n", 2, "a\n"),
            ("a\nb\n", 4, "b\n"),
            ("a\n", 2, ""),
            ("a\nb\n", 4, ""),
            ("a[cut]b\nc\n", 6, "c\n"),
        ] {
            assert_eq!(cursor.advance(Some(text), Some(bytes)), new, "{text:?}");
        }
    }

    #[test]
    fn a_flood_is_passed_on_as_its_end() {
        let mut cursor = Cursor {
            text: "earlier".into(),
            bytes: 7,
        };
        let new = cursor.advance(Some(&format!("{}x", "🌧".repeat(5000))), Some(1_000_000));
        assert!(new.starts_with("…🌧") && new.ends_with("🌧x") && new.len() <= MAX_TAIL_BYTES + 3);
    }
}
