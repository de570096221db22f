//! Splits a stream into lines of bounded length.
//!
//! tokio-util's own codec reports a long line as an error, which ends the stream. Here it is one bad message.

use std::io;

use tokio_util::{bytes::BytesMut, codec::Decoder};

/// More than the gateway takes by default, so that its error, which knows the real limit, is the usual one.
pub const MAX_LINE_BYTES: usize = 64 << 20;

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    Whole(Vec<u8>),
    TooLong,
}

pub struct Lines {
    max_bytes: usize,
    line: Line,
}

impl Lines {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            max_bytes,
            line: Line::Whole(Vec::new()),
        }
    }

    /// The line so far, unless it is blank.
    fn finish(&mut self) -> Option<Line> {
        let line = std::mem::replace(&mut self.line, Line::Whole(Vec::new()));
        (!matches!(&line, Line::Whole(bytes) if bytes.trim_ascii().is_empty())).then_some(line)
    }
}

impl Decoder for Lines {
    type Item = Line;
    type Error = io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> io::Result<Option<Line>> {
        while !input.is_empty() {
            let newline = input.iter().position(|byte| *byte == b'\n');
            let part = input.split_to(newline.map_or(input.len(), |at| at + 1));
            match &mut self.line {
                Line::Whole(line) if line.len() + part.len() <= self.max_bytes => {
                    line.extend_from_slice(&part)
                }
                line => *line = Line::TooLong,
            }
            if let Some(line) = newline.and_then(|_| self.finish()) {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    fn decode_eof(&mut self, input: &mut BytesMut) -> io::Result<Option<Line>> {
        Ok(self.decode(input)?.or_else(|| self.finish()))
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use tokio_util::codec::FramedRead;

    use super::*;

    #[tokio::test]
    async fn a_long_line_costs_only_itself() {
        let input = format!("a\n\r\n{}\nb", "x".repeat(100_000));
        let lines: Vec<_> = FramedRead::new(input.as_bytes(), Lines::new(10))
            .try_collect()
            .await
            .unwrap();
        assert_eq!(
            lines,
            [
                Line::Whole(b"a\n".into()),
                Line::TooLong,
                Line::Whole(b"b".into())
            ]
        );
    }
}
