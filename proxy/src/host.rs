//! Host names and the patterns that match them.
//!
//! A name is validated once, into a [`Host`]. The rules, the resolver, TLS and the log all get that one spelling,
//! so no two of them can read a name differently.

use std::fmt;
use std::str::FromStr;

const MAX_NAME_BYTES: usize = 253;
const MAX_LABEL_BYTES: usize = 63;

/// Labels under which many countries register names, as in `co.uk`. This catches a slip, and is not the whole
/// Public Suffix List.
const REGISTRY_LABELS: [&str; 12] = [
    "ac", "co", "com", "edu", "go", "gob", "gov", "mil", "ne", "net", "or", "org",
];

/// A DNS name in lower case, with no final dot. It is never an IP address in any notation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Host(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HostError {
    #[error("a host name has at most {MAX_NAME_BYTES} characters")]
    TooLong,
    #[error(
        "each part of a host name has 1 to {MAX_LABEL_BYTES} letters, digits, underscores or inner hyphens"
    )]
    Label,
    #[error("rules allow hosts by name, and not by IP address")]
    Address,
    #[error("the wildcard covers a whole public suffix, where anyone can register a name")]
    PublicSuffix,
}

impl Host {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Host {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        let name = text.strip_suffix('.').unwrap_or(text);
        if name.len() > MAX_NAME_BYTES {
            return Err(HostError::TooLong);
        }
        let name = name.to_ascii_lowercase();
        if !name.split('.').all(is_label) {
            Err(HostError::Label)
        } else if name.rsplit('.').next().is_some_and(is_number) {
            Err(HostError::Address)
        } else {
            Ok(Self(name))
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

fn is_label(label: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=MAX_LABEL_BYTES).contains(&label.len())
        && label.bytes().all(is_allowed)
        && !label.starts_with('-')
        && !label.ends_with('-')
}

/// Resolvers take a name that ends in a number, such as `127.1` or `0x7f000001`, for an IPv4 address.
fn is_number(label: &str) -> bool {
    match label.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => label.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

/// An entry of a rule's `hosts`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HostPattern {
    Exact(Host),
    /// `*.name`: every name below this one at any depth, but not the name itself.
    Below(Host),
}

impl HostPattern {
    pub fn matches(&self, host: &Host) -> bool {
        match self {
            Self::Exact(name) => name == host,
            Self::Below(parent) => host
                .as_str()
                .strip_suffix(parent.as_str())
                .is_some_and(|rest| rest.ends_with('.')),
        }
    }
}

impl FromStr for HostPattern {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        let Some(parent) = text.strip_prefix("*.") else {
            return text.parse().map(Self::Exact);
        };
        let parent: Host = parent.parse()?;
        let is_public_suffix = match parent.as_str().split_once('.') {
            None => true,
            Some((label, country)) => country.len() == 2 && REGISTRY_LABELS.contains(&label),
        };
        if is_public_suffix {
            return Err(HostError::PublicSuffix);
        }
        Ok(Self::Below(parent))
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(name) => write!(formatter, "{name}"),
            Self::Below(parent) => write!(formatter, "*.{parent}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_name_has_one_spelling_or_is_refused() {
        for (text, expected) in [
            ("API.Example.com.", Ok("api.example.com")),
            ("_a.1-2.example", Ok("_a.1-2.example")),
            ("db", Ok("db")),
            ("", Err(HostError::Label)),
            ("example.com..", Err(HostError::Label)),
            ("a..example.com", Err(HostError::Label)),
            ("-a.example.com", Err(HostError::Label)),
            ("other.test\0.example.com", Err(HostError::Label)),
            ("other.test#.example.com", Err(HostError::Label)),
            ("example.com:443", Err(HostError::Label)),
            ("\u{212a}.example.com", Err(HostError::Label)),
            ("[::1]", Err(HostError::Label)),
            (&"a".repeat(64), Err(HostError::Label)),
            (&"a.".repeat(128), Err(HostError::TooLong)),
            ("192.0.2.1", Err(HostError::Address)),
            ("127.1.", Err(HostError::Address)),
            ("2130706433", Err(HostError::Address)),
            ("0X7F000001", Err(HostError::Address)),
        ] {
            let parsed = text.parse::<Host>().map(|host| host.0);
            assert_eq!(parsed, expected.map(String::from), "{text:?}");
        }
    }

    #[test]
    fn patterns_match_on_label_boundaries() {
        for (pattern, host, expected) in [
            ("example.com", "EXAMPLE.com.", true),
            ("example.com", "a.example.com", false),
            ("*.example.com", "a.example.com", true),
            ("*.example.com", "a.b.example.com", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", "badexample.com", false),
            ("*.example.com", "a.example.com.other.test", false),
            ("*.example.co.uk", "a.example.co.uk", true),
        ] {
            let pattern: HostPattern = pattern.parse().unwrap();
            let is_match = pattern.matches(&host.parse().unwrap());
            assert_eq!(is_match, expected, "{pattern} {host}");
        }
    }

    #[test]
    fn a_wildcard_over_a_public_suffix_is_refused() {
        for (text, expected) in [
            ("*.com", HostError::PublicSuffix),
            ("*.COM.", HostError::PublicSuffix),
            ("*.co.uk", HostError::PublicSuffix),
            ("*", HostError::Label),
            ("*example.com", HostError::Label),
            ("a.*.example.com", HostError::Label),
        ] {
            assert_eq!(text.parse::<HostPattern>(), Err(expected), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_accepted_name_is_canonical(text in "([aB1]{1,3}[._\\x00é:-]?){1,4}|[0-9.]{1,9}|\\PC*") {
            if let Ok(host) = text.parse::<Host>() {
                prop_assert!(host.0.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'_')));
                prop_assert!(host.0.bytes().any(|byte| !byte.is_ascii_digit() && byte != b'.'));
                prop_assert_eq!(host.0.parse(), Ok(host));
            }
        }

        #[test]
        fn a_wildcard_matches_exactly_the_longer_lists_of_labels(
            parent in prop::collection::vec("a|aa", 2..4),
            labels in prop::collection::vec("a|aa", 1..6),
        ) {
            let pattern: HostPattern = format!("*.{}", parent.join(".")).parse().unwrap();
            let expected = labels.len() > parent.len() && labels.ends_with(&parent);
            prop_assert_eq!(pattern.matches(&labels.join(".").parse().unwrap()), expected);
        }
    }
}
