//! Reads the program's output, from its pipes and its rings.

use std::time::{Duration, Instant};

use sandglass_protocol::Stream;

use super::Server;
use crate::events::Event;
use crate::ring::Ring;

/// After a small read, output gathers in the pipes for this long. Waking for every line would cost several
/// times what printing it does.
const GATHER_TIME: Duration = Duration::from_millis(10);
const SMALL_READ_BYTES: usize = 16 * 1024;
/// How often the folders' watches are emptied.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

impl Server<'_> {
    /// A launcher leaves its ring only once that is empty. So what is in the pipe is older than what is in the ring,
    /// as long as the ring is measured first.
    pub(super) fn read_output(&mut self, stream: Stream, buffer: &mut [u8]) {
        let ring = self.rings[stream as usize]
            .as_mut()
            .map(|ring| (ring.written(), ring));
        let piped = self.program.read_output(stream, buffer);
        if (1..SMALL_READ_BYTES).contains(&piped.len()) {
            self.gathering = Some(Instant::now() + GATHER_TIME);
        }
        let shared = ring
            .and_then(|(written, ring)| ring.take(written).ok())
            .unwrap_or_default();
        for bytes in [piped, &shared] {
            match &mut self.run {
                Some(run) if self.conclusion.is_none() => run.output[stream as usize].push(bytes),
                Some(_) => {}
                None => self.warm_up.push(bytes),
            }
        }
    }

    /// All that was written before an event or an exit is in the pipes by then, and one read empties a pipe.
    pub(super) fn drain_output(&mut self, buffer: &mut [u8]) {
        Stream::BOTH
            .into_iter()
            .for_each(|stream| self.read_output(stream, buffer));
    }

    pub(super) fn open_rings(&mut self, events: &[Event]) {
        for event in events {
            if let (&Event::Ring(stream), Some(_), None) = (event, &self.run, &self.conclusion) {
                self.rings[stream as usize] = Ring::open(stream).ok();
                self.next_look = Some(Instant::now());
            }
        }
    }

    pub(super) fn look_if_due(&mut self, buffer: &mut [u8]) {
        let now = Instant::now();
        if self.next_look.take_if(|due| *due <= now).is_some() {
            self.drain_output(buffer);
            self.folders.drain_watches();
        }
        // A session's processes go on between its jobs.
        if (self.run.as_ref()).is_some_and(|run| self.conclusion.is_none() || run.job.session) {
            let has_ring = self.rings.iter().any(Option::is_some);
            self.next_look.get_or_insert(
                now + if has_ring {
                    GATHER_TIME
                } else {
                    WATCH_INTERVAL
                },
            );
        }
    }
}
