//! Showing a model where an edit landed, or why it could not.

use std::ops::Range;

use memchr::memmem;

use super::error::EditError;
use crate::{text, workspaces::lines::lines};

/// The size of an excerpt.
pub const MAX_LINES: usize = 40;
const MAX_LINE_CHARS: usize = 200;
const CONTEXT_LINES: usize = 2;
/// How much of a long line is shown before the place.
const CONTEXT_BYTES: usize = 60;
const MAX_MATCHES_NAMED: usize = 10;

/// The numbered lines at and around `places`, which are in order.
pub fn excerpt(text: &[u8], places: &[Range<usize>]) -> String {
    let bounds = places
        .iter()
        .flat_map(|place| [place.start, place.end.saturating_sub(1).max(place.start)]);
    let numbers = line_numbers(text, bounds);
    let spans: Vec<_> = (numbers.as_chunks().0.iter())
        .map(|[first, last]| first.saturating_sub(CONTEXT_LINES)..=last + CONTEXT_LINES)
        .collect();
    let last = spans.last().map_or(0, |span| *span.end());
    let wanted = (1..=last)
        .zip(lines(text))
        .filter(|(number, _)| spans.iter().any(|span| span.contains(number)));

    let (mut shown, mut previous) = (Vec::new(), None);
    for (index, (number, line)) in wanted.enumerate() {
        if index == MAX_LINES {
            shown.push(format!("[More from line {number} on: read_file shows it]"));
            break;
        }
        if previous
            .replace(number)
            .is_some_and(|previous| previous + 1 < number)
        {
            shown.push("...".to_owned());
        }
        let place = places
            .iter()
            .map(|place| place.start)
            .find(|start| line.contains(start));
        shown.push(format!(
            "{number}\t{}",
            shorten(&text[line.clone()], place.map_or(0, |at| at - line.start))
        ));
    }
    shown.join("\n")
}

/// A line without its end. Of a long one, the part around the byte `focus`.
fn shorten(line: &[u8], focus: usize) -> String {
    let is_continuation = |index: &usize| line[*index] & 0xc0 == 0x80;
    let skipped = if line.len() > MAX_LINE_CHARS {
        focus.saturating_sub(CONTEXT_BYTES)
    } else {
        0
    };
    let start = (skipped..focus)
        .find(|index| !is_continuation(index))
        .unwrap_or(skipped);
    let part =
        String::from_utf8_lossy(&line[start..line.len().min(start + 4 * (MAX_LINE_CHARS + 1))]);
    let part = text::excerpt(part.trim_end_matches(['\r', '\n']), MAX_LINE_CHARS);
    if start > 0 {
        format!("…{part}")
    } else {
        part
    }
}

/// The line, counted from 1, of each of these ascending positions.
fn line_numbers(text: &[u8], positions: impl Iterator<Item = usize>) -> Vec<usize> {
    let (mut lines, mut number) = (lines(text).peekable(), 1);
    let number_of = |position| {
        while lines.next_if(|line| line.end <= position).is_some() {
            number += 1;
        }
        number
    };
    positions.map(number_of).collect()
}

pub fn several_matches(text: &[u8], old: &[u8]) -> EditError {
    let after = |start: &usize| memmem::find(&text[start + 1..], old).map(|next| start + 1 + next);
    let first: Vec<_> = std::iter::successors(memmem::find(text, old), after)
        .take(MAX_MATCHES_NAMED)
        .collect();
    let count = memmem::find_iter(text, old).count().max(first.len());
    let mut numbers: Vec<_> = line_numbers(text, first.into_iter())
        .iter()
        .map(usize::to_string)
        .collect();
    numbers.extend((count > MAX_MATCHES_NAMED).then(|| "and more".to_owned()));
    EditError::SeveralMatches {
        count,
        lines: numbers.join(", "),
    }
}

/// Says what comes closest, since a model's text is usually wrong in its indentation or in one line.
pub fn no_match(text: &[u8], old: &[u8]) -> EditError {
    let is_visible = |byte: &u8| !byte.is_ascii_whitespace();
    let [dense_text, dense_old] =
        [text, old].map(|it| it.iter().copied().filter(is_visible).collect::<Vec<_>>());
    let respaced = memmem::find(&dense_text, &dense_old)
        .filter(|_| !dense_old.is_empty())
        .and_then(|start| {
            let mut visible = (0..text.len())
                .filter(|index| is_visible(&text[*index]))
                .skip(start);
            let first = visible.next()?;
            Some(first..visible.take(dense_old.len() - 1).last().unwrap_or(first) + 1)
        });
    let first_line = old
        .split(|byte| *byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .find(|line| !line.is_empty());
    let begun = first_line.and_then(|line| memmem::find(text, line));
    let begun = begun.map(|start| start..text.len().min(start + old.len()));
    EditError::NoMatch(match (respaced, begun) {
        (Some(place), _) => {
            format!(
                "These lines differ from it only in white space:\n{}",
                excerpt(text, &[place])
            )
        }
        (_, Some(place)) => {
            format!(
                "Its first line is here, but the rest differs:\n{}",
                excerpt(text, &[place])
            )
        }
        _ => "Copy it exactly from what read_file shows.".to_owned(),
    })
}
