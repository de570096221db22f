//! The one rule for names of files, whether a caller or a program chose them.

use std::{borrow::Borrow, fmt};

use serde::{Deserialize, Serialize};

/// A path that stays inside the folder it is relative to: parts joined by single slashes, none of
/// them `.` or `..`, with no control character.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(try_from = "String", into = "String")]
pub struct FileName(String);

/// Why a name cannot be used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum FileNameError {
    #[error("it is empty or ends in a slash")]
    Empty,
    #[error("it is an absolute path; give one relative to /data")]
    Absolute,
    #[error("it contains `..`")]
    Parent,
    #[error("it contains a control character")]
    Control,
    #[error(
        "it is longer than {} bytes, or has a part longer than {}",
        FileName::MAX_BYTES,
        FileName::MAX_PART_BYTES
    )]
    TooLong,
    #[error("it is more than {} folders deep", FileName::MAX_DEPTH)]
    TooDeep,
}

impl FileName {
    pub const MAX_BYTES: usize = 1024;
    pub const MAX_PART_BYTES: usize = 255;
    pub const MAX_DEPTH: usize = 32;
    /// The paths at which a program finds the workspace.
    pub const ROOTS: [&str; 2] = ["/data/", "/mnt/data/"];

    /// Checks `name`. `./a`, `/data/a` and `/mnt/data/a` are other ways to write `a`, and `a//b` of `a/b`.
    pub fn new(name: &str) -> Result<Self, FileNameError> {
        let name = Self::ROOTS
            .iter()
            .find_map(|root| name.strip_prefix(root))
            .unwrap_or(name);
        let parts: Vec<_> = name
            .split('/')
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        if name.starts_with('/') {
            Err(FileNameError::Absolute)
        } else if parts.is_empty() || name.ends_with('/') {
            Err(FileNameError::Empty)
        } else if parts.contains(&"..") {
            Err(FileNameError::Parent)
        } else if name.chars().any(char::is_control) {
            Err(FileNameError::Control)
        } else if name.len() > Self::MAX_BYTES
            || parts.iter().any(|part| part.len() > Self::MAX_PART_BYTES)
        {
            Err(FileNameError::TooLong)
        } else if parts.len() > Self::MAX_DEPTH + 1 {
            Err(FileNameError::TooDeep)
        } else {
            Ok(Self(parts.join("/")))
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `other` is somewhere inside a folder of this name.
    pub fn contains(&self, other: &Self) -> bool {
        other
            .0
            .strip_prefix(&self.0)
            .is_some_and(|rest| rest.starts_with('/'))
    }

    /// Whether the two cannot both be files: they are the same, or one is inside the other.
    pub fn clashes_with(&self, other: &Self) -> bool {
        self == other || self.contains(other) || other.contains(self)
    }
}

impl TryFrom<String> for FileName {
    type Error = FileNameError;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        Self::new(&name)
    }
}

impl From<FileName> for String {
    fn from(name: FileName) -> Self {
        name.0
    }
}

impl Borrow<str> for FileName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for FileName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::FileNameError::*;
    use super::*;

    #[test]
    fn names_are_normalised_or_refused() {
        let (long, deep) = ("x".repeat(256), "d/".repeat(33) + "f");
        for (given, expected) in [
            ("Año 2 – #1 50%.csv", Ok("Año 2 – #1 50%.csv")),
            ("./a//b/./c", Ok("a/b/c")),
            ("/data/a", Ok("a")),
            ("/mnt/data/a", Ok("a")),
            ("/data/mnt/data/a", Ok("mnt/data/a")),
            ("/mnt/database/a", Err(Absolute)),
            ("..a", Ok("..a")),
            ("", Err(Empty)),
            (".", Err(Empty)),
            ("a/", Err(Empty)),
            ("/etc/passwd", Err(Absolute)),
            ("/data//etc", Err(Absolute)),
            ("/data/../etc", Err(Parent)),
            ("a/../b", Err(Parent)),
            ("a\nb", Err(Control)),
            (&long, Err(TooLong)),
            (&deep, Err(TooDeep)),
        ] {
            assert_eq!(
                FileName::new(given).map(String::from),
                expected.map(String::from),
                "{given:?}"
            );
        }
    }

    #[test]
    fn a_file_clashes_with_itself_and_its_folders() {
        let clash = |a, b| {
            FileName::new(a)
                .unwrap()
                .clashes_with(&FileName::new(b).unwrap())
        };
        assert!(clash("a", "a") && clash("a", "a/b") && clash("a/b/c", "a"));
        assert!(!clash("a", "ab") && !clash("a/b", "a/c"));
    }
}
