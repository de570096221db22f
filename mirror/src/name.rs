//! Names of packages and files. One that parses is safe in a URL's path, a header and a log as it stands.

use std::fmt;

use sandglass_protocol::tunnel::Index;

/// npm's own limit. PyPI has none, and no real name comes near it.
const MAX_PACKAGE_BYTES: usize = 214;
const MAX_FILE_BYTES: usize = 255;

/// A valid package name, in the form that its index knows it by.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Package {
    index: Index,
    name: String,
}

impl Package {
    pub fn parse(index: Index, text: &str) -> Option<Self> {
        let valid = match index {
            Index::Pypi => is_pypi_name(text),
            Index::Npm => is_npm_name(text),
        };
        (valid && text.len() <= MAX_PACKAGE_BYTES).then(|| Self {
            index,
            name: normalize(index, text),
        })
    }

    pub fn index(&self) -> Index {
        self.index
    }

    pub fn as_str(&self) -> &str {
        &self.name
    }

    /// The name without npm's `@scope/`.
    pub fn unscoped(&self) -> &str {
        self.name
            .split_once('/')
            .map_or(&self.name, |(_, name)| name)
    }
}

impl fmt::Display for Package {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

/// Applies PEP 503 to a PyPI name. npm has no such rule: `JSONStream` and `jsonstream` are two packages.
pub fn normalize(index: Index, text: &str) -> String {
    if index == Index::Npm {
        return text.to_owned();
    }
    let mut name = String::with_capacity(text.len());
    for character in text.chars() {
        if !matches!(character, '-' | '_' | '.') {
            name.push(character.to_ascii_lowercase());
        } else if !name.ends_with('-') {
            name.push('-');
        }
    }
    name
}

/// Whether this could name a wheel, a source archive or a tarball.
pub fn is_file_name(text: &str) -> bool {
    text.len() <= MAX_FILE_BYTES && !text.starts_with('.') && consists_of(text, "._-+!~")
}

/// Whether the text is not empty, and has only ASCII letters, digits and the given punctuation.
pub fn consists_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_pypi_name(text: &str) -> bool {
    let separators = ['.', '_', '-'];
    consists_of(text, "._-") && !text.starts_with(separators) && !text.ends_with(separators)
}

fn is_npm_name(text: &str) -> bool {
    let is_part = |part: &str| consists_of(part, "._-~") && !part.starts_with('.');
    match text.strip_prefix('@').and_then(|rest| rest.split_once('/')) {
        Some((scope, name)) => is_part(scope) && is_part(name),
        // Registries keep paths that start with `-` or `_` for their own APIs.
        None => is_part(text) && !text.starts_with(['-', '_']),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_validated_and_normalized() {
        let long = "a".repeat(MAX_PACKAGE_BYTES + 1);
        for (index, text, expected) in [
            (Index::Pypi, "Zope.._Interface", Some("zope-interface")),
            (Index::Pypi, "a", Some("a")),
            (Index::Pypi, "", None),
            (Index::Pypi, "..", None),
            (Index::Pypi, "-r", None),
            (Index::Pypi, "a-", None),
            (Index::Pypi, "a/b", None),
            (Index::Pypi, "a\0", None),
            (Index::Pypi, "\u{212a}eras", None),
            (Index::Pypi, &long, None),
            (Index::Npm, "JSONStream", Some("JSONStream")),
            (Index::Npm, "@types/node", Some("@types/node")),
            (Index::Npm, "lodash.merge", Some("lodash.merge")),
            (Index::Npm, "@types", None),
            (Index::Npm, "@types/..", None),
            (Index::Npm, "@a/b/c", None),
            (Index::Npm, "a/b", None),
            (Index::Npm, "_session", None),
            (Index::Npm, "-", None),
            (Index::Npm, "a?b", None),
            (Index::Npm, "http:a", None),
        ] {
            let package = Package::parse(index, text);
            assert_eq!(package.as_ref().map(Package::as_str), expected, "{text}");
        }
    }
}
