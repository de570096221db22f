//! Bounds on text that comes from a sandbox or the cluster and goes into a status.

/// At most `chars` characters of `text`, with a mark where it was cut.
pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
