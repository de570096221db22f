//! Matching text whatever its line ends, and writing the replacement with the file's own.

use std::ops::Range;

use memchr::memmem;

use super::{
    error::{EditError, MAX_EDIT_BYTES},
    report,
};
use crate::workspaces::lines::next_line_end;

pub struct Edit {
    /// Both texts have LF line ends and no byte order mark.
    pub(super) old: Vec<u8>,
    pub(super) new: Vec<u8>,
    replace_all: bool,
}

pub struct Replaced {
    pub text: Vec<u8>,
    pub count: usize,
    /// Where in `text` the first few changes are.
    pub places: Vec<Range<usize>>,
}

/// `text` with every line end as LF.
pub fn with_lf(text: &[u8]) -> Vec<u8> {
    let (mut plain, mut start) = (Vec::with_capacity(text.len()), 0);
    while let Some(end) = next_line_end(text, start) {
        plain.extend_from_slice(&text[start..end.start]);
        plain.push(b'\n');
        start = end.end;
    }
    plain.extend_from_slice(&text[start..]);
    plain
}

impl Edit {
    pub fn new(old: &str, new: &str, replace_all: bool) -> Result<Self, EditError> {
        let [old, new] =
            [old, new].map(|text| with_lf(text.trim_start_matches('\u{feff}').as_bytes()));
        if old.is_empty() {
            Err(EditError::Empty)
        } else if old == new {
            Err(EditError::NoChange)
        } else {
            Ok(Self {
                old,
                new,
                replace_all,
            })
        }
    }

    /// Whether the result can be much larger than the file and the new text together.
    pub fn may_multiply(&self) -> bool {
        self.replace_all && self.new.len() > self.old.len()
    }

    pub(super) fn replace(&self, text: &[u8]) -> Result<Replaced, EditError> {
        let plain = with_lf(text);
        let first =
            memmem::find(&plain, &self.old).ok_or_else(|| report::no_match(&plain, &self.old))?;
        // A second match may overlap the first.
        if !self.replace_all && memmem::find(&plain[first + 1..], &self.old).is_some() {
            return Err(report::several_matches(&plain, &self.old));
        }

        // What both texts start and end with is only context, and is not rewritten.
        let head = common_length(self.old.iter(), self.new.iter());
        let tail = common_length(self.old[head..].iter().rev(), self.new[head..].iter().rev());
        let inserted = &self.new[head..self.new.len() - tail];

        let mut source = Source::new(text);
        let mut replaced = Replaced {
            text: Vec::with_capacity(text.len()),
            count: 0,
            places: Vec::new(),
        };
        for start in memmem::find_iter(&plain, &self.old) {
            replaced
                .text
                .extend_from_slice(source.take_until(start + head));
            let place = replaced.text.len();
            let mut line_ends = Source::new(source.take_until(start + self.old.len() - tail));
            for (index, line) in inserted.split(|byte| *byte == b'\n').enumerate() {
                if index > 0 {
                    let line_end = line_ends
                        .take_line_end()
                        .unwrap_or_else(|| source.local_line_end());
                    replaced.text.extend_from_slice(line_end);
                }
                replaced.text.extend_from_slice(line);
            }
            replaced.count += 1;
            if replaced.places.len() < report::MAX_LINES {
                replaced.places.push(place..replaced.text.len());
            }
            // As UTF-8, text from a UTF-16 file can be half as long again. The exact check follows encoding.
            if replaced.text.len() as u64 > 2 * MAX_EDIT_BYTES {
                return Err(EditError::TooLarge);
            }
        }
        replaced
            .text
            .extend_from_slice(source.take_until(plain.len()));
        Ok(replaced)
    }
}

fn common_length<'a>(a: impl Iterator<Item = &'a u8>, b: impl Iterator<Item = &'a u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}

/// Reads through a text by the positions of its [`with_lf`] form.
struct Source<'a> {
    text: &'a [u8],
    position: usize,
    /// How many bytes before `position` that form lacks.
    dropped: usize,
    next_end: Option<Range<usize>>,
    previous_end: &'a [u8],
}

impl<'a> Source<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self {
            text,
            position: 0,
            dropped: 0,
            next_end: next_line_end(text, 0),
            previous_end: b"\n",
        }
    }

    fn take_until(&mut self, plain_position: usize) -> &'a [u8] {
        while self
            .next_end
            .as_ref()
            .is_some_and(|end| end.start < plain_position + self.dropped)
        {
            self.take_line_end();
        }
        let start = std::mem::replace(&mut self.position, plain_position + self.dropped);
        &self.text[start..self.position]
    }

    fn take_line_end(&mut self) -> Option<&'a [u8]> {
        let end = self.next_end.take()?;
        self.next_end = next_line_end(self.text, end.end);
        self.dropped += end.len() - 1;
        self.previous_end = &self.text[end];
        Some(self.previous_end)
    }

    /// The end of the current line, or of the one before if it has none.
    fn local_line_end(&self) -> &'a [u8] {
        self.next_end
            .clone()
            .map_or(self.previous_end, |end| &self.text[end])
    }
}
