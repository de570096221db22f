//! Replacing text in a file while everything else, its encoding and line ends included, stays as it is.

mod replace;
mod report;
#[cfg(test)]
mod tests;

use sandglass_crds::MIB;

use super::text::{Encoding, SNIFF_BYTES};

/// The largest file that can be edited, before and after.
pub const MAX_EDIT_BYTES: u64 = 16 * MIB;

pub struct Edit {
    /// Both texts have LF line ends and no byte order mark.
    old: Vec<u8>,
    new: Vec<u8>,
    replace_all: bool,
}

#[derive(Debug)]
pub struct Edited {
    pub content: Vec<u8>,
    pub replacements: usize,
    /// The changed lines and their neighbours, numbered.
    pub excerpt: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("`old_text` is empty. To write a whole file, use upload_file.")]
    Empty,
    #[error(
        "`old_text` and `new_text` are the same, apart from any line ends, which edit_file does not change."
    )]
    NoChange,
    #[error("It is not a text file. Change it with execute_code.")]
    NotText,
    #[error("It starts as UTF-16 does, but is not valid UTF-16. Change it with execute_code.")]
    InvalidUtf16,
    #[error(
        "It is not in UTF-8, so only ASCII text in it can be matched and written. Use ASCII in `old_text` and \
         `new_text`, or change it with execute_code."
    )]
    UnknownEncoding,
    #[error("edit_file takes files of at most {} MiB, before and after. Use execute_code.", MAX_EDIT_BYTES / MIB)]
    TooLarge,
    /// Holds advice.
    #[error("`old_text` was not found: there is no match. {0}")]
    NoMatch(String),
    #[error(
        "`old_text` has several matches: it occurs {count} times, at lines {lines}. Add the text around the one \
         that you mean, or set `replace_all`."
    )]
    SeveralMatches { count: usize, lines: String },
}

impl Edit {
    pub fn new(old: &str, new: &str, replace_all: bool) -> Result<Self, EditError> {
        let [old, new] =
            [old, new].map(|text| replace::with_lf(text.trim_start_matches('\u{feff}').as_bytes()));
        if old.is_empty() {
            Err(EditError::Empty)
        } else if old == new {
            Err(EditError::NoChange)
        } else {
            Ok(Self { old, new, replace_all })
        }
    }

    /// Whether the result can be much larger than the file and the new text together.
    pub fn may_multiply(&self) -> bool {
        self.replace_all && self.new.len() > self.old.len()
    }

    pub fn apply(&self, mut file: Vec<u8>) -> Result<Edited, EditError> {
        let encoding =
            Encoding::of(&file[..file.len().min(SNIFF_BYTES as usize)]).ok_or(EditError::NotText)?;
        let mark: Vec<u8> = file.drain(..encoding.mark_bytes(&file)).collect();
        if encoding != Encoding::Utf8 {
            let page = encoding.page(&file, true);
            if page.lossy {
                return Err(EditError::InvalidUtf16);
            }
            file = page.text.into_bytes();
        }
        if !(self.old.is_ascii() && self.new.is_ascii()) && is_in_another_encoding(&file) {
            return Err(EditError::UnknownEncoding);
        }
        let replaced = self.replace(&file)?;
        drop(file);
        let excerpt = report::excerpt(&replaced.text, &replaced.places);
        let mut content = encoding.encode(replaced.text);
        content.splice(..0, mark);
        if content.len() as u64 > MAX_EDIT_BYTES {
            return Err(EditError::TooLarge);
        }
        Ok(Edited { content, replacements: replaced.count, excerpt })
    }
}

/// Whether UTF-8 written into this text would make it a mixture. A few stray bytes in UTF-8 do not count.
fn is_in_another_encoding(text: &[u8]) -> bool {
    let invalid: usize = text.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    invalid > text.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii()).count()
}
