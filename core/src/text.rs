//! Quoting callers' text.

/// The start of a caller's text, short enough to quote in an error.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_ends_on_a_character() {
        assert_eq!(excerpt("🌧🌧🌧", 2), "🌧🌧…");
        assert_eq!(excerpt("ab", 2), "ab");
    }
}
