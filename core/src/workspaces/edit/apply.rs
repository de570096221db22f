//! Applies an edit to a file's bytes, in the file's own encoding.

use super::{
    error::{EditError, MAX_EDIT_BYTES},
    replace::Edit,
    report,
};
use crate::workspaces::text::{Encoding, SNIFF_BYTES};

#[derive(Debug)]
pub struct Edited {
    pub content: Vec<u8>,
    pub replacements: usize,
    /// The changed lines and their neighbours, numbered.
    pub excerpt: String,
}

impl Edit {
    pub fn apply(&self, mut file: Vec<u8>) -> Result<Edited, EditError> {
        let encoding = Encoding::of(&file[..file.len().min(SNIFF_BYTES as usize)])
            .ok_or(EditError::NotText)?;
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
        Ok(Edited {
            content,
            replacements: replaced.count,
            excerpt,
        })
    }
}

/// Whether UTF-8 written into this text would make it a mixture. A few stray bytes in UTF-8 do not count.
fn is_in_another_encoding(text: &[u8]) -> bool {
    let invalid: usize = text.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    invalid
        > text
            .utf8_chunks()
            .flat_map(|chunk| chunk.valid().chars())
            .filter(|c| !c.is_ascii())
            .count()
}
