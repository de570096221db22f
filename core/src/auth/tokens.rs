//! Named tokens from a Secret: each key is a caller, and each line of its value a token.
//!
//! Two lines let a token be rotated without a moment in which neither works.

use std::collections::HashMap;

use sandglass_crds::names::sha256_hex;

use crate::mounted::Entries;

/// Callers by the hash of their token, so that the time a lookup takes says nothing about any token.
pub struct Tokens(HashMap<String, Option<String>>);

impl Tokens {
    pub fn new(entries: &Entries) -> Self {
        let mut callers = HashMap::new();
        for (name, text) in entries {
            for token in lines(text) {
                let owner = callers
                    .entry(sha256_hex(token.as_bytes()))
                    .or_insert_with(|| Some(name.clone()));
                if owner.as_ref() != Some(name) {
                    tracing::warn!(
                        caller = name,
                        "a token that two callers share works for neither"
                    );
                    *owner = None;
                }
            }
        }
        Self(callers)
    }

    pub fn caller(&self, token: &str) -> Option<&str> {
        self.0.get(&sha256_hex(token.as_bytes()))?.as_deref()
    }
}

/// The tokens in one value of the Secret.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_names_exactly_one_caller() {
        let entries = [
            ("a", "old\r\nnew\nnew\n"),
            ("b", "shared"),
            ("c", "shared\nown"),
            ("d", "\n"),
        ];
        let tokens = Tokens::new(
            &entries
                .map(|(name, text)| (name.to_owned(), text.to_owned()))
                .into(),
        );
        for (token, caller) in [
            ("old", Some("a")),
            ("new", Some("a")),
            ("own", Some("c")),
            ("shared", None),
            ("", None),
            ("ne", None),
        ] {
            assert_eq!(tokens.caller(token), caller, "{token:?}");
        }
    }
}
