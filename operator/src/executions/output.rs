//! One output stream as the operator holds it: a bounded head and tail, decoded once, at the end.

use sandglass_protocol::{head_bytes, tail_bytes};

#[derive(Clone, Debug)]
pub struct Output {
    limit_chars: usize,
    head: Vec<u8>,
    tail: Option<Tail>,
}

#[derive(Clone, Debug)]
struct Tail {
    end: Vec<u8>,
    bytes: u64,
    chars: u64,
}

impl Output {
    pub fn new(limit_chars: usize) -> Self {
        Self {
            limit_chars,
            head: Vec::new(),
            tail: None,
        }
    }

    /// Gives false, and keeps nothing, if that is more than a head holds.
    pub fn extend_head(&mut self, bytes: &[u8]) -> bool {
        let fits = self.head.len() + bytes.len() <= head_bytes(self.limit_chars);
        self.head.extend(if fits { bytes } else { &[] });
        fits
    }

    /// Gives false, and keeps nothing, if that cannot be a tail.
    pub fn set_tail(&mut self, end: Vec<u8>, bytes: u64, chars: u64) -> bool {
        // The API server takes no integer past 2^53 exactly.
        let fits = end.len() <= tail_bytes(self.limit_chars) && bytes < 1 << 53;
        if fits {
            self.tail = Some(Tail { end, bytes, chars });
        }
        fits
    }

    pub fn bytes(&self) -> u64 {
        self.tail
            .as_ref()
            .map_or(self.head.len() as u64, |tail| tail.bytes)
    }

    /// The text for a result, and whether it was cut.
    pub fn text(&self) -> (String, bool) {
        let head = String::from_utf8_lossy(&self.head);
        let head_chars = head.chars().count();
        let (end, total) = match &self.tail {
            None if head_chars <= self.limit_chars => return (head.into_owned(), false),
            None => (head.clone(), head_chars as u64),
            Some(tail) => (
                String::from_utf8_lossy(&tail.end),
                tail.chars.max(head_chars as u64),
            ),
        };
        let half = self.limit_chars / 2;
        let start: String = head.chars().take(half).collect();
        let end: String = end
            .chars()
            .skip(end.chars().count().saturating_sub(half))
            .collect();
        (
            format!("{start}\n[truncated — {total} chars total]\n{end}"),
            true,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the supervisor would send it.
    fn text(all: &[u8]) -> (String, bool) {
        let mut output = Output::new(4);
        assert!(output.extend_head(&all[..all.len().min(head_bytes(4))]));
        if all.len() > head_bytes(4) {
            let chars = String::from_utf8_lossy(all).chars().count() as u64;
            assert!(output.set_tail(
                all[all.len() - tail_bytes(4)..].into(),
                all.len() as u64,
                chars
            ));
        }
        assert_eq!(output.bytes(), all.len() as u64);
        output.text()
    }

    #[test]
    fn the_limit_is_exact_and_counts_characters() {
        assert_eq!(text("🌧🌧🌧🌧".as_bytes()), ("🌧🌧🌧🌧".into(), false));
        assert_eq!(
            text(b"abcde"),
            ("ab\n[truncated — 5 chars total]\nde".into(), true)
        );
        assert_eq!(text(b"a\xffb"), ("a\u{fffd}b".into(), false));
    }

    #[test]
    fn no_character_is_split() {
        for shift in 0..4 {
            let (cut, _) = text(format!("{0}{1}{0}", "x".repeat(shift), "🌧".repeat(20)).as_bytes());
            assert!(!cut.contains('\u{fffd}'), "{cut}");
        }
    }

    #[test]
    fn a_sandbox_cannot_make_it_grow() {
        let mut output = Output::new(4);
        assert!(
            !output.extend_head(&[0; 17])
                && !output.set_tail(vec![0; 13], 99, 99)
                && !output.set_tail(vec![], u64::MAX, 0)
        );
        assert_eq!(output.bytes(), 0);
    }
}
