//! The `pattern` of `list_files`.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use sandglass_crds::FileName;

use crate::error::Error;

const MAX_PATTERN_BYTES: usize = 256;

/// A glob, read as in a `.gitignore`: one without a slash matches a file's own name at any depth.
pub struct Pattern(GlobSet);

impl Pattern {
    pub fn new(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(Error::invalid(format!(
                "`pattern` may have at most {MAX_PATTERN_BYTES} bytes."
            )));
        }
        let anchored = FileName::ROOTS
            .iter()
            .chain(&["./"])
            .find_map(|root| text.strip_prefix(root));
        let mut glob = match anchored {
            Some(relative) => relative.to_owned(),
            None if text.contains('/') => text.to_owned(),
            None => format!("**/{text}"),
        };
        if glob.is_empty() || glob.ends_with('/') {
            glob.push_str("**");
        }
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        let set = glob.and_then(|glob| GlobSetBuilder::new().add(glob).build());
        set.map(Self).map_err(|error| {
            Error::invalid(format!("`pattern` is not a valid glob: {}.", error.kind()))
        })
    }

    /// A path may be given from `folder`, which holds the file, or from the top of the workspace.
    pub fn matches(&self, name: &FileName, folder: Option<&FileName>) -> bool {
        let name = name.as_str();
        self.0.is_match(name)
            || folder.is_some_and(|folder| self.0.is_match(&name[folder.as_str().len() + 1..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_without_a_slash_matches_at_any_depth() {
        let (file, folder) = (
            FileName::new("app/src/main.py").unwrap(),
            FileName::new("app").unwrap(),
        );
        for (pattern, expected) in [
            ("*.py", true),
            ("*.{js,py}", true),
            ("ma?n.[op]y", true),
            ("**/*.py", true),
            ("**", true),
            ("src/*.py", true),
            ("src/", true),
            ("/mnt/data/app/*/main.py", true),
            ("./*.py", false),
            ("app/*.py", false),
            ("main", false),
        ] {
            assert_eq!(
                Pattern::new(pattern).unwrap().matches(&file, Some(&folder)),
                expected,
                "{pattern}"
            );
        }
    }

    #[test]
    fn a_bad_pattern_says_why() {
        for (pattern, cause) in [("[a", "unclosed"), (&"*".repeat(257), "256 bytes")] {
            assert!(
                Pattern::new(pattern)
                    .err()
                    .unwrap()
                    .to_string()
                    .contains(cause),
                "{pattern}"
            );
        }
    }
}
