//! Where lines begin and end. As in an editor, LF, CRLF and a lone CR each end a line.

use std::ops::Range;

use super::text::{Encoding, Page};

const CR: u16 = 13;
const LF: u16 = 10;

/// The first line end in `bytes` at or after `from`.
pub fn next_line_end(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let start = from + memchr::memchr2(b'\r', b'\n', &bytes[from..])?;
    Some(
        start
            ..start
                + if bytes[start..].starts_with(b"\r\n") {
                    2
                } else {
                    1
                },
    )
}

/// Each line of `bytes`, with its line end.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let line = start..next_line_end(bytes, start).map_or(bytes.len(), |end| end.end);
        start = line.end;
        (!line.is_empty()).then_some(line)
    })
}

/// Looks for the start of one line in a file that arrives in chunks of any size.
pub struct LineSeeker {
    encoding: Encoding,
    wanted: u64,
    /// How many lines have begun.
    pub lines: u64,
    offset: u64,
    /// The first byte of a UTF-16 code unit whose second is still to come.
    half: Option<u8>,
    previous: u16,
}

impl LineSeeker {
    /// `wanted` is counted from 1. The first chunk starts at `offset`, which is the start of the first line.
    pub fn new(encoding: Encoding, wanted: u64, offset: u64) -> Self {
        Self {
            encoding,
            wanted,
            lines: 0,
            offset,
            half: None,
            previous: LF,
        }
    }

    /// The wanted line's offset in the file, if it begins in this chunk.
    pub fn feed(&mut self, chunk: &[u8]) -> Option<u64> {
        for &byte in chunk {
            let (unit, width) = match (self.encoding, self.half.take()) {
                (Encoding::Utf8, _) => (byte.into(), 1),
                (Encoding::Utf16 { big_endian: true }, Some(first)) => {
                    (u16::from_be_bytes([first, byte]), 2)
                }
                (Encoding::Utf16 { big_endian: false }, Some(first)) => {
                    (u16::from_le_bytes([first, byte]), 2)
                }
                (Encoding::Utf16 { .. }, None) => {
                    self.half = Some(byte);
                    continue;
                }
            };
            if self.previous == LF || (self.previous == CR && unit != LF) {
                self.lines += 1;
                if self.lines == self.wanted {
                    return Some(self.offset);
                }
            }
            self.previous = unit;
            self.offset += width;
        }
        None
    }
}

impl Encoding {
    /// The whole lines at the start of `bytes`, up to `count` of them. `None` if the first one is not whole.
    pub fn lines(self, bytes: &[u8], count: Option<u64>, is_last: bool) -> Option<Page> {
        let start_of = |line| {
            let mut seeker = LineSeeker::new(self, line, 0);
            seeker.feed(bytes).ok_or(seeker.lines)
        };
        // Only the start of the next line proves that a line is whole, since an LF may follow a CR.
        let end = match start_of(count.unwrap_or(u64::MAX).saturating_add(1)) {
            Ok(end) => end,
            Err(_) if is_last => bytes.len() as u64,
            Err(begun) => start_of(begun).ok().filter(|end| *end > 0)?,
        };
        Some(self.page(&bytes[..end as usize], true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "a\r\n\n\u{10a}\rlast";

    #[test]
    fn every_kind_of_line_end_ends_a_line() {
        let found: Vec<_> = lines(TEXT.as_bytes()).map(|line| &TEXT[line]).collect();
        assert_eq!(found, ["a\r\n", "\n", "\u{10a}\r", "last"]);
        assert_eq!((lines(b"").count(), lines(b"a\n").count()), (0, 1));
    }

    #[test]
    fn a_page_of_lines_never_ends_within_one() {
        let page = |bytes, count, is_last| {
            Encoding::Utf8
                .lines(bytes, count, is_last)
                .map(|page| page.text)
        };
        assert_eq!(page(b"a\r\nb\r\nc", Some(1), true).unwrap(), "a\r\n");
        assert_eq!(page(b"a\r\nb\r\nc", Some(9), true).unwrap(), "a\r\nb\r\nc");
        assert_eq!(page(b"a\r\nb\r", None, false).unwrap(), "a\r\n");
        assert_eq!(page(b"long", None, false), None);
    }

    #[test]
    fn a_line_is_found_whatever_the_chunks_and_the_encoding() {
        for (encoding, starts) in [
            (Encoding::Utf8, [0, 3, 4, 7]),
            (Encoding::Utf16 { big_endian: false }, [0, 6, 8, 12]),
            (Encoding::Utf16 { big_endian: true }, [0, 6, 8, 12]),
        ] {
            let file = encoding.encode(TEXT.into());
            for size in 1..5 {
                let seek = |line| {
                    let mut seeker = LineSeeker::new(encoding, line, 0);
                    file.chunks(size)
                        .find_map(|chunk| seeker.feed(chunk))
                        .ok_or(seeker.lines)
                };
                assert_eq!([1, 2, 3, 4].map(seek), starts.map(Ok));
                assert_eq!(seek(5), Err(4));
            }
        }
    }
}
