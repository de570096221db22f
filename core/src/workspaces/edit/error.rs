//! Why an edit cannot be made.

use sandglass_crds::MIB;

/// The largest file that can be edited, before and after.
pub const MAX_EDIT_BYTES: u64 = 16 * MIB;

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
