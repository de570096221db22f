//! What launchers and compilers say, parsed. See `docs/launchers.md`.

use sandglass_protocol::{Diagnostic, Stream, Usage, is_module_name};

/// The events that a launcher may send during a job. The job lists them.
pub const JOB_EVENTS: &str = "diagnostic,rejected,note,exit,modules,ring";
pub const MAX_DIAGNOSTICS: usize = 20;
const MAX_LINE_BYTES: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub enum Event {
    Ready {
        cpu_ms: u64,
        /// Absent if the launcher does not say, and then it is given any job.
        features: Option<Vec<String>>,
    },
    Diagnostic(Diagnostic),
    Rejected(String),
    Note(String),
    Modules(Vec<String>),
    /// The stream goes on in a [`crate::ring::Ring`].
    Ring(Stream),
    Exit {
        code: i32,
        usage: Option<Usage>,
    },
}

/// Splits a launcher's pipe into events. Unknown lines are ignored, and long ones are cut.
#[derive(Default)]
pub struct Events {
    line: Vec<u8>,
}

impl Events {
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for &byte in bytes {
            if byte == b'\n' {
                events.extend(parse(&String::from_utf8_lossy(&self.line)));
                self.line.clear();
            } else if self.line.len() < MAX_LINE_BYTES {
                self.line.push(byte);
            }
        }
        events
    }
}

fn parse(line: &str) -> Option<Event> {
    let (kind, rest) = line.split_once(' ').unwrap_or((line, ""));
    let mut fields = rest.splitn(3, ' ');
    match kind {
        "ready" => Some(Event::Ready {
            cpu_ms: fields.next()?.parse().unwrap_or(0),
            features: rest
                .split(' ')
                .find_map(|word| word.strip_prefix("features="))
                .map(|list| list.split(',').map(String::from).collect()),
        }),
        "rejected" => Some(Event::Rejected(rest.into())),
        "modules" => Some(Event::Modules(
            rest.split(',')
                .filter(|name| is_module_name(name))
                .map(String::from)
                .collect(),
        )),
        "ring" if rest == "1" => Some(Event::Ring(Stream::Stdout)),
        "ring" if rest == "2" => Some(Event::Ring(Stream::Stderr)),
        "note" => Some(Event::Note(rest.into())),
        "diagnostic" => Some(Event::Diagnostic(Diagnostic {
            line: fields.next()?.parse().ok()?,
            column: fields.next()?.parse().ok()?,
            message: fields.next().unwrap_or_default().into(),
        })),
        "exit" => {
            let code = fields.next()?.parse().ok()?;
            let mut number = || fields.next()?.parse().ok();
            let usage = number()
                .zip(number())
                .map(|(cpu_ms, peak_bytes)| Usage { cpu_ms, peak_bytes });
            Some(Event::Exit { code, usage })
        }
        _ => None,
    }
}

/// Finds positions in a compiler's output, written `FILE:LINE[:COLUMN]` or `FILE line LINE`.
/// With none, the first line is the one diagnostic.
pub fn diagnostics_in(output: &str, entrypoint: &str) -> Vec<Diagnostic> {
    let located = |text: &str| {
        let (_, rest) = text.split_once(entrypoint)?;
        let rest = rest
            .trim_start_matches([':', ',', '"', ' '])
            .trim_start_matches("line ");
        let (line, rest) = leading_number(rest)?;
        let column = rest
            .strip_prefix(':')
            .and_then(leading_number)
            .map_or(0, |(column, _)| column);
        Some((line, column))
    };
    let diagnostic = |(line, column), text: &str| Diagnostic {
        line,
        column,
        message: text.chars().take(1000).collect(),
    };
    let found: Vec<_> = output
        .lines()
        .filter_map(|text| Some(diagnostic(located(text)?, text)))
        .take(MAX_DIAGNOSTICS)
        .collect();
    if found.is_empty() {
        vec![diagnostic(
            (0, 0),
            output.trim().lines().next().unwrap_or("the check failed"),
        )]
    } else {
        found
    }
}

fn leading_number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(
        text.find(|it: char| !it.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    Some((digits.parse().ok()?, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_survive_being_split_and_mixed_with_noise() {
        let mut events = Events::default();
        assert_eq!(events.push(b"rea"), []);
        assert_eq!(
            events.push(b"dy 7\nnoise\nnote print it\nexit x\ndiagnostic 2 5 bad token here\nexit 3 10 2048\nexit 0\n"),
            [
                Event::Ready { cpu_ms: 7, features: None },
                Event::Note("print it".into()),
                Event::Diagnostic(Diagnostic { line: 2, column: 5, message: "bad token here".into() }),
                Event::Exit { code: 3, usage: Some(Usage { cpu_ms: 10, peak_bytes: 2048 }) },
                Event::Exit { code: 0, usage: None },
            ]
        );
    }

    #[test]
    fn ready_may_list_features_among_words_that_are_not_known() {
        let ready = |cpu_ms, features: Option<&[&str]>| Event::Ready {
            cpu_ms,
            features: features.map(|all| all.iter().map(ToString::to_string).collect()),
        };
        for (line, expected) in [
            ("ready", ready(0, None)),
            ("ready features=check", ready(0, Some(&["check"]))),
            (
                "ready 7 new=1 features=check,session",
                ready(7, Some(&["check", "session"])),
            ),
        ] {
            assert_eq!(parse(line), Some(expected));
        }
    }

    #[test]
    fn positions_are_found_in_the_usual_notations() {
        for (output, expected) in [
            ("/sandglass/code/main.x:3:14: error: no", (3, 14)),
            ("ruby: main.x:7: syntax error", (7, 0)),
            (
                "syntax error at /sandglass/code/main.x line 2, near \"}\"",
                (2, 0),
            ),
            ("File \"main.x\", line 9", (9, 0)),
            ("it broke", (0, 0)),
        ] {
            let found = &diagnostics_in(output, "main.x")[0];
            assert_eq!(
                ((found.line, found.column), found.message.as_str()),
                (expected, output)
            );
        }
    }
}
