//! One output stream: all of it is counted, and a bounded part is kept.

use sandglass_protocol::{head_bytes, tail_bytes};

pub struct Capture {
    start: Vec<u8>,
    end: Vec<u8>,
    output_chars: usize,
    start_limit: usize,
    pub bytes: u64,
    /// Exact for valid UTF-8.
    pub chars: u64,
}

impl Capture {
    /// Keeps enough for a result of `output_chars` characters, and a copy of the first `saved_bytes`.
    pub fn new(output_chars: usize, saved_bytes: usize) -> Self {
        let start_limit = saved_bytes.max(head_bytes(output_chars));
        Self {
            start: Vec::new(),
            end: Vec::new(),
            output_chars,
            start_limit,
            bytes: 0,
            chars: 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.chars += bytes.iter().filter(|byte| **byte & 0xc0 != 0x80).count() as u64;
        let room = self.start_limit - self.start.len();
        self.start.extend(&bytes[..bytes.len().min(room)]);

        let limit = tail_bytes(self.output_chars);
        self.end.extend(last(bytes, limit));
        if self.end.len() > 2 * limit {
            self.end.drain(..self.end.len() - limit);
        }
    }

    pub fn head(&self) -> &[u8] {
        &self.start[..self.start.len().min(head_bytes(self.output_chars))]
    }

    /// The end of the stream, if the head is not all of it.
    pub fn tail(&self) -> Option<&[u8]> {
        (self.bytes > self.head().len() as u64)
            .then(|| last(&self.end, tail_bytes(self.output_chars)))
    }

    /// The copy to save, if the result will not show the whole stream.
    pub fn saved(&self) -> Option<&[u8]> {
        let is_cut = self.tail().is_some()
            || String::from_utf8_lossy(self.head()).chars().count() > self.output_chars;
        is_cut.then_some(&self.start)
    }
}

fn last(bytes: &[u8], count: usize) -> &[u8] {
    &bytes[bytes.len().saturating_sub(count)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn head_tail_and_counts_do_not_depend_on_how_writes_are_batched() {
        let text = "é".repeat(50) + "the end";
        for batch in [1, 3, 1000] {
            let mut capture = Capture::new(4, 20);
            text.as_bytes()
                .chunks(batch)
                .for_each(|chunk| capture.push(chunk));
            assert_eq!((capture.bytes, capture.chars), (107, 57));
            assert_eq!(capture.head(), &text.as_bytes()[..16]);
            assert_eq!(capture.tail(), Some(&text.as_bytes()[95..]));
            assert_eq!(capture.saved(), Some(&text.as_bytes()[..20]));
        }
    }

    #[test]
    fn only_a_stream_past_the_limit_is_saved() {
        let mut capture = Capture::new(4, 20);
        capture.push("🌧🌧ab".as_bytes());
        assert_eq!((capture.saved(), capture.tail()), (None, None));
        capture.push(b"c");
        assert_eq!(
            (capture.saved(), capture.tail()),
            (Some("🌧🌧abc".as_bytes()), None)
        );
    }
}
