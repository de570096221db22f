//! Turns successive statuses, which each hold the output so far, back into two streams.

use std::io::{self, Write};

use sandglass_crds::ExecutionStatus;

const CUT_START: &str = "\n[truncated — ";
const CUT_END: &str = " chars total]\n";

#[derive(Default)]
pub struct Printer {
    stdout: Position,
    stderr: Position,
}

impl Printer {
    pub fn show(&mut self, status: &ExecutionStatus) -> io::Result<()> {
        let is_final = status.outcome.is_some();
        let out = self
            .stdout
            .advance(status.stdout.as_deref(), status.stdout_bytes, is_final);
        let err = self
            .stderr
            .advance(status.stderr.as_deref(), status.stderr_bytes, is_final);
        io::stdout().write_all(out.as_bytes())?;
        io::stdout().flush()?;
        io::stderr().write_all(err.as_bytes())
    }
}

/// How many of a stream's bytes have been printed or passed over.
#[derive(Default)]
struct Position(usize);

impl Position {
    fn advance(&mut self, text: Option<&str>, total: Option<u64>, is_final: bool) -> String {
        let text = text.unwrap_or_default();
        let total = total
            .and_then(|total| usize::try_from(total).ok())
            .unwrap_or_default();
        let windows = match halves(text).filter(|_| total != text.len()) {
            Some((head, tail)) => vec![(0, head), (total.saturating_sub(tail.len()), tail)],
            None => vec![(0, text)],
        };
        let mut new = String::new();
        for (start, window) in windows {
            // Half a character reads as U+FFFD until the rest of it comes.
            let whole = window.strip_suffix('\u{fffd}').filter(|_| !is_final);
            if start > self.0 {
                new += &format!("\n[{} bytes left out]\n", start - self.0);
                self.0 = start;
            }
            let window = whole.unwrap_or(window);
            new += &window[window.ceil_char_boundary(self.0 - start)..];
            self.0 = self.0.max(start + window.len());
        }
        new
    }
}

/// The head and the tail of a stream that was cut. They are equally long, which tells the real marker
/// from one that the program printed.
fn halves(text: &str) -> Option<(&str, &str)> {
    text.match_indices(CUT_START).find_map(|(start, _)| {
        let (head, (_, tail)) = (&text[..start], text[start..].split_once(CUT_END)?);
        (head.chars().count() == tail.chars().count()).then_some((head, tail))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_printed_twice_and_a_gap_is_named() {
        let cut = |head, tail| format!("{head}{CUT_START}99{CUT_END}{tail}");
        let own_marker = cut("ab", "cd");
        for (statuses, expected) in [
            (
                vec![("a".into(), 1), ("a".into(), 1), ("abc".into(), 3)],
                "abc",
            ),
            (vec![("a\u{fffd}".into(), 2), ("aé".into(), 3)], "aé"),
            (vec![("a\u{fffd}".into(), 2)], "a\u{fffd}"),
            (
                vec![
                    ("abcd".into(), 4),
                    (cut("ab", "de"), 5),
                    (cut("ab", "fg"), 7),
                ],
                "abcdefg",
            ),
            (
                vec![("a".into(), 1), (cut("ab", "yz"), 26)],
                "ab\n[22 bytes left out]\nyz",
            ),
            (
                vec![(own_marker.clone(), own_marker.len() as u64)],
                own_marker.as_str(),
            ),
        ] {
            let (mut position, last) = (Position::default(), statuses.len() - 1);
            let shown = statuses.iter().enumerate();
            let printed: String = shown
                .map(|(index, (text, total))| {
                    position.advance(Some(text), Some(*total), index == last)
                })
                .collect();
            assert_eq!(printed, expected);
        }
    }
}
