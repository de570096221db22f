//! Checks the names that a caller gives: of conversations, files and folders.

use sandglass_crds::FileName;

use crate::{error::Error, text::excerpt};

/// As long as an Execution allows.
pub const MAX_CONVERSATION_CHARS: usize = 256;

/// Short enough for a model to copy. It needs only be unique among one caller's conversations.
pub fn new_conversation_id() -> String {
    hex::encode(rand::random::<[u8; 10]>())
}

/// Refuses an id that no run could name, before files are stored under it.
pub fn check_conversation(id: &str) -> Result<(), Error> {
    if id.chars().count() > MAX_CONVERSATION_CHARS {
        return Err(Error::invalid(format!(
            "`conversation_id` may have at most {MAX_CONVERSATION_CHARS} characters."
        )));
    }
    Ok(())
}

pub fn file_name(text: &str) -> Result<FileName, Error> {
    FileName::new(text).map_err(|cause| {
        Error::invalid(format!(
            "{:?} cannot be a file's name: {cause}.",
            excerpt(text, 80)
        ))
    })
}

/// A folder's name, with or without a final slash. `None` is the workspace itself.
pub fn folder_name(path: &str) -> Result<Option<FileName>, Error> {
    let path = path.trim_end_matches("/.").trim_end_matches('/');
    if matches!(path, "" | ".")
        || FileName::ROOTS
            .iter()
            .any(|root| root.trim_end_matches('/') == path)
    {
        return Ok(None);
    }
    Ok(Some(file_name(path)?))
}
