//! Request paths and the patterns that match them.
//!
//! Servers differ in how they normalise a path, so `/public/..;/admin` may mean `/admin`. The proxy does not guess:
//! a path that has more than one reading matches no pattern.

use std::str::FromStr;

use percent_encoding::percent_decode_str;

/// Characters that some server takes for the end of a segment or of the path, or decodes a second time.
const AMBIGUOUS: [char; 5] = ['\\', ';', '?', '#', '%'];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("the path does not start with a slash")]
    Relative,
    #[error("the path has an empty segment or a dot segment")]
    Segment,
    #[error("the path has an encoded dot or slash, or is not UTF-8")]
    Encoding,
    #[error("the path has a control character or one of \\ ; ? # %")]
    Character,
    #[error("** is allowed only at the end")]
    DoubleStar,
}

/// A request's path without its query, decoded. It has only one reading.
#[derive(Debug, PartialEq, Eq)]
pub struct RequestPath(String);

impl RequestPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RequestPath {
    type Err = PathError;

    fn from_str(encoded: &str) -> Result<Self, PathError> {
        let decoded = percent_decode_str(encoded)
            .decode_utf8()
            .map_err(|_| PathError::Encoding)?;
        if decoded.matches(['.', '/']).count() != encoded.matches(['.', '/']).count() {
            return Err(PathError::Encoding);
        }
        validate(&decoded)?;
        Ok(Self(decoded.into_owned()))
    }
}

fn validate(path: &str) -> Result<(), PathError> {
    let segments = path.strip_prefix('/').ok_or(PathError::Relative)?;
    // Some servers trim spaces from a segment, so `.. ` counts as a dot segment.
    let is_empty_or_dots = |segment: &str| segment.trim_matches(['.', ' ']).is_empty();
    if path.contains(AMBIGUOUS) || path.contains(char::is_control) {
        Err(PathError::Character)
    } else if segments.split_terminator('/').any(is_empty_or_dots) {
        Err(PathError::Segment)
    } else {
        Ok(())
    }
}

/// An entry of a rule's `paths`, written without percent-encoding.
///
/// `*` stands for any text within one segment. At the end of the pattern it stands for all the rest of the path.
#[derive(Debug)]
pub struct PathPattern(String);

impl PathPattern {
    pub fn matches(&self, path: &RequestPath) -> bool {
        let mut segments = path.0.split('/');
        let mut patterns = self.0.split('/');
        patterns.all(|pattern| {
            segments
                .next()
                .is_some_and(|it| matches_segment(pattern, it))
        }) && (self.0.ends_with('*') || segments.next().is_none())
    }
}

impl FromStr for PathPattern {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        validate(text)?;
        if text.trim_end_matches('*').contains("**") {
            return Err(PathError::DoubleStar);
        }
        Ok(Self(text.into()))
    }
}

fn matches_segment(pattern: &str, segment: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == segment;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let find_middle = |text| {
        middle.split('*').try_fold(text, |text: &str, literal| {
            text.split_once(literal).map(|(_, after)| after)
        })
    };
    segment
        .strip_prefix(first)
        .and_then(|text| text.strip_suffix(last))
        .and_then(find_middle)
        .is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_path_with_two_readings_is_refused() {
        for (text, expected) in [
            ("*", PathError::Relative),
            ("/v1/../admin", PathError::Segment),
            ("/v1/.", PathError::Segment),
            ("/v1/..%20/admin", PathError::Segment),
            ("/v1//admin", PathError::Segment),
            ("//", PathError::Segment),
            ("/v1/%2e%2E/admin", PathError::Encoding),
            ("/v1/a%2Fb", PathError::Encoding),
            ("/v1/%c0%ae%c0%ae/admin", PathError::Encoding),
            ("/v1/%252e%252e/admin", PathError::Character),
            ("/v1/%u002e", PathError::Character),
            ("/v1/..;/admin", PathError::Character),
            ("/v1/..\\admin", PathError::Character),
            ("/v1/..%5cadmin", PathError::Character),
            ("/v1/a%00.json", PathError::Character),
            ("/v1/a%3F.json", PathError::Character),
        ] {
            assert_eq!(text.parse::<RequestPath>(), Err(expected), "{text}");
        }
    }

    #[test]
    fn a_star_stays_in_its_segment_except_at_the_end() {
        for (pattern, path, expected) in [
            ("/", "/", true),
            ("/", "/a", false),
            ("/v1", "/v1/", false),
            ("/v1/*", "/v1/", true),
            ("/v1/*", "/v1/a/b", true),
            ("/v1/**", "/v1/a/b", true),
            ("/v1/*", "/v1", false),
            ("/v1/*", "/v10/a", false),
            ("/v1/*", "/V1/a", false),
            ("/repos/*/issues", "/repos/a/issues", true),
            ("/repos/*/issues", "/repos/a/b/issues", false),
            ("/*.json", "/.a.json", true),
            ("/*.json", "/a.json/b", false),
            ("/a b/@c", "/a%20b/%40c", true),
        ] {
            let is_match =
                (pattern.parse::<PathPattern>().unwrap()).matches(&path.parse().unwrap());
            assert_eq!(is_match, expected, "{pattern} {path}");
        }
    }

    #[test]
    fn a_pattern_that_would_not_match_as_it_reads_is_refused() {
        for text in ["v1/*", "/v1/../*", "/search?q=*", "/a%20b", "/a/**/b"] {
            assert!(text.parse::<PathPattern>().is_err(), "{text}");
        }
    }

    /// The definition of a pattern, followed by trying every possibility.
    fn matches_slowly(pattern: &[u8], path: &[u8]) -> bool {
        match (pattern, path) {
            ([], []) | ([b'*'], _) => true,
            ([b'*', rest @ ..], _) if matches_slowly(rest, path) => true,
            ([b'*', ..], [next, tail @ ..]) => *next != b'/' && matches_slowly(pattern, tail),
            ([wanted, rest @ ..], [next, tail @ ..]) => {
                wanted == next && matches_slowly(rest, tail)
            }
            _ => false,
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_pattern_matches_as_defined(pattern in "(/(\\*?[ab]){0,2}[*a]){1,2}", path in "(/[ab]{1,4}){1,3}/?") {
            let is_match = pattern.parse::<PathPattern>().unwrap().matches(&path.parse().unwrap());
            prop_assert_eq!(is_match, matches_slowly(pattern.as_bytes(), path.as_bytes()));
        }

        #[test]
        fn no_accepted_path_leaves_its_prefix(rest in "(a|/|\\.\\.|%2e|%2F|%25|2e|%5c|;|%20){0,5}") {
            let text = format!("/v1/{rest}");
            if text.parse::<RequestPath>().is_ok() {
                // The most lenient server decodes twice, and takes several characters for separators.
                let once = percent_decode_str(&text).decode_utf8_lossy();
                let twice = percent_decode_str(&once).decode_utf8_lossy();
                prop_assert!(twice.split(['/', '\\', ';']).all(|segment| segment.trim() != ".."));
            }
        }
    }
}
