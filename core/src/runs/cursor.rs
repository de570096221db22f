//! How much of a run's output a caller has seen. The caller keeps it, so any replica can go on from there.

use std::{fmt, str::FromStr};

use sandglass_crds::ExecutionStatus;

use crate::error::Error;

/// Counts bytes of standard output and of standard error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    stdout: u64,
    stderr: u64,
}

impl Cursor {
    /// The cursor of a caller that has seen `status` too. A status can be older than the last one seen.
    pub fn after(self, status: &ExecutionStatus) -> Self {
        Self {
            stdout: self.stdout.max(status.stdout_bytes.unwrap_or(0)),
            stderr: self.stderr.max(status.stderr_bytes.unwrap_or(0)),
        }
    }

    /// Standard output and standard error from here on, as far as `status` still has them.
    pub fn unseen(self, status: &ExecutionStatus) -> [String; 2] {
        let limit = status.plan.map_or(usize::MAX, |plan| plan.output_chars);
        [
            (&status.stdout, status.stdout_bytes, self.stdout),
            (&status.stderr, status.stderr_bytes, self.stderr),
        ]
        .map(|(text, bytes, seen)| {
            unseen(
                text.as_deref().unwrap_or_default(),
                bytes.unwrap_or(0),
                seen,
                limit,
            )
        })
    }
}

/// `text` shows a stream of so many `bytes`. Past `limit` characters, it is a head, a marker and a tail.
fn unseen(text: &str, bytes: u64, seen: u64, limit: usize) -> String {
    let [new, seen] = [bytes.saturating_sub(seen), seen]
        .map(|count| usize::try_from(count).unwrap_or(usize::MAX));
    if new == 0 {
        return String::new();
    }
    // A byte that is not UTF-8 takes three in the text, so counting from the start may repeat some and loses none.
    let from = |start: usize| text[text.floor_char_boundary(start)..].to_owned();
    let chars = text.chars().count();
    if chars <= limit {
        return from(seen);
    }
    let offset_of = |index| {
        text.char_indices()
            .nth(index)
            .map_or(text.len(), |(at, _)| at)
    };
    let (head_end, tail) = (offset_of(limit / 2), &text[offset_of(chars - limit / 2)..]);
    if new <= tail.len() {
        from(text.len() - new)
    } else if seen < head_end {
        from(seen)
    } else {
        format!("[{} bytes left out]\n{tail}", new - tail.len())
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.stdout, self.stderr)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let counts = text
            .split_once('-')
            .and_then(|(stdout, stderr)| stdout.parse().ok().zip(stderr.parse().ok()));
        let (stdout, stderr) = counts.ok_or_else(|| {
            Error::invalid("`cursor` must be one that an earlier result gave. Leave it out to get all the output.")
        })?;
        Ok(Self { stdout, stderr })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_output_is_found_before_and_after_a_stream_is_cut() {
        let cut = "ab\n[truncated]\nyz";
        for (text, bytes, seen, expected) in [
            ("añb", 4, 3, "b"),
            ("añb", 4, 2, "ñb"),
            ("abc", 3, 3, ""),
            ("abc", 3, 9, ""),
            (cut, 26, 0, cut),
            (cut, 26, 1, "b\n[truncated]\nyz"),
            (cut, 26, 20, "[4 bytes left out]\nyz"),
            (cut, 26, 25, "z"),
        ] {
            assert_eq!(
                unseen(text, bytes, seen, 4),
                expected,
                "{text:?} from {seen}"
            );
        }
    }
}
