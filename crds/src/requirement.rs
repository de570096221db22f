//! A package that a caller or a Runner asks for.
//!
//! This checks that the text is a name with versions, and so cannot be taken for a flag, a path or a URL.
//! What the versions mean is left to uv and npm.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 256;
/// uv and npm take a name with one of these for a file.
const ARCHIVES: [&str; 7] = [".whl", ".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz"];

/// A kind of package index.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum PackageIndex {
    Pypi,
    Npm,
}

impl fmt::Display for PackageIndex {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Pypi => "pypi",
            Self::Npm => "npm",
        })
    }
}

/// A package's name, and the versions that will do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub index: PackageIndex,
    /// As that index's installer takes it.
    pub text: String,
}

/// Why a text is no [`Requirement`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequirementError {
    #[error("it is longer than {MAX_BYTES} bytes")]
    TooLong,
    #[error(
        "give one name with optional versions, such as polars>=1 or httpx[http2]==0.28.1, and no flag, path or URL. \
         For an npm package, write npm:NAME"
    )]
    NotPypi,
    #[error(
        "give one name with an optional version, such as lodash@4 or @scope/name, and no flag, path or URL. For a \
         Python package, write pypi:NAME"
    )]
    NotNpm,
}

impl Requirement {
    /// Reads `text`, which is from the `default` index unless it starts with `pypi:` or `npm:`.
    pub fn parse(text: &str, default: PackageIndex) -> Result<Self, RequirementError> {
        let (index, text) = match text.trim().split_once(':') {
            Some(("pypi", rest)) => (PackageIndex::Pypi, rest.trim()),
            Some(("npm", rest)) => (PackageIndex::Npm, rest.trim()),
            _ => (default, text.trim()),
        };
        match index {
            _ if text.len() > MAX_BYTES => Err(RequirementError::TooLong),
            PackageIndex::Pypi if !is_pypi(text) => Err(RequirementError::NotPypi),
            PackageIndex::Npm if !is_npm(text) => Err(RequirementError::NotNpm),
            _ => Ok(Self {
                index,
                text: text.into(),
            }),
        }
    }
}

/// `NAME[EXTRAS] VERSIONS; MARKER`, of which all but the name are optional.
fn is_pypi(text: &str) -> bool {
    let (package, marker) = match text.split_once(';') {
        Some((package, marker)) => (package, Some(marker)),
        None => (text, None),
    };
    let versions_start = package.find(['<', '>', '=', '!', '~', '(']);
    let (named, versions) = package.split_at(versions_start.unwrap_or(package.len()));
    let named = named.trim_end_matches(' ');
    let (name, extras) = named
        .strip_suffix(']')
        .and_then(|named| named.split_once('['))
        .unwrap_or((named, ""));
    // In a requirements file, an option may follow a requirement after a space.
    is_name(name.trim_end_matches(' '))
        && has_only(extras, "._-, ")
        && has_only(versions, "<>=!~(),.*+_- ")
        && marker.is_none_or(|it| it.contains(['"', '\'']) && has_only(it, "<>=!~(),.*_-'\" "))
        && !text.contains(" -")
}

/// `@SCOPE/NAME@RANGE`, of which all but the name are optional.
fn is_npm(text: &str) -> bool {
    let unscoped = match text.strip_prefix('@').and_then(|it| it.split_once('/')) {
        Some((scope, rest)) if is_name(scope) => rest,
        _ => text,
    };
    let (name, range) = unscoped.split_once('@').unwrap_or((unscoped, ""));
    is_name(name) && has_only(range, "<>=^~|.*+- ") && !range.starts_with('.')
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && has_only(text, "._-")
        && !ARCHIVES.iter().any(|ending| text.ends_with(ending))
}

/// Whether every character is an ASCII letter, a digit or one of `others`.
fn has_only(text: &str, others: &str) -> bool {
    text.chars()
        .all(|it| it.is_ascii_alphanumeric() || others.contains(it))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::PackageIndex::{Npm, Pypi};
    use super::*;

    #[test]
    fn takes_names_with_versions() {
        for (given, default, index, text) in [
            ("humanize", Pypi, Pypi, "humanize"),
            (" polars >= 1, <2\r\n", Pypi, Pypi, "polars >= 1, <2"),
            (
                "httpx[http2, cli]==0.28.*",
                Pypi,
                Pypi,
                "httpx[http2, cli]==0.28.*",
            ),
            (
                "tomli; python_version < '3.11'",
                Pypi,
                Pypi,
                "tomli; python_version < '3.11'",
            ),
            ("npm:lodash@^4.17", Pypi, Npm, "lodash@^4.17"),
            ("@types/node@>=20 <25", Npm, Npm, "@types/node@>=20 <25"),
            ("pypi:rich~=13.0", Npm, Pypi, "rich~=13.0"),
        ] {
            let expected = Requirement {
                index,
                text: text.into(),
            };
            assert_eq!(Requirement::parse(given, default), Ok(expected));
        }
    }

    #[test]
    fn refuses_flags_paths_urls_and_commands() {
        for given in [
            "",
            "--index-url=x",
            "-e .",
            ".",
            "../x",
            "/tmp/x.whl",
            "x.whl",
            "npm:a.tgz",
            "a; touch x",
            "a b",
            "a\nb",
            "$(id)",
            "a==1 --no-deps",
            "a @ https://example.com/a.whl",
            "git+https://example.com/a",
            "user/repo",
            "a@file:x",
            "a@npm:b",
            "a@.",
            "@/a",
            "npm:",
            "a\0",
            "é",
        ] {
            for index in [Pypi, Npm] {
                assert!(
                    Requirement::parse(given, index).is_err(),
                    "{given:?} for {index}"
                );
            }
        }
        assert_eq!(
            Requirement::parse(&"a".repeat(257), Npm),
            Err(RequirementError::TooLong)
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 4096, ..ProptestConfig::default() })]

        #[test]
        fn what_is_taken_is_one_line_that_starts_with_a_name(given in "(npm:)?[a1@/:;'=. \n\\[\\]-]{0,8}") {
            if let Ok(Requirement { text, .. }) = Requirement::parse(&given, Pypi) {
                prop_assert!(text.trim_start_matches('@').starts_with(['a', '1']));
                prop_assert!(!text.contains(['\n', ':']));
                prop_assert!(text.matches('/').count() <= usize::from(text.starts_with('@')));
            }
        }
    }
}
