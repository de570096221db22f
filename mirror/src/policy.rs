//! What the administrator lets sandboxes install: `allow`, `deny` and `minimumAgeDays`.

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use sandglass_protocol::tunnel::Index;

use crate::name::{self, Package};
use crate::refusal::{Kind, Refusal};
use crate::settings::IndexSettings;

pub struct Policy {
    allow: Vec<String>,
    deny: Vec<String>,
    minimum_age_days: u16,
}

/// `minimumAgeDays` at one moment.
#[derive(Clone, Copy, Debug)]
pub struct AgeLimit {
    pub days: u16,
    pub now: Timestamp,
}

/// Why `minimumAgeDays` hides a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hidden {
    TooNew,
    AgeUnknown,
}

impl Policy {
    pub fn new(index: Index, settings: &IndexSettings) -> anyhow::Result<Self> {
        Ok(Self {
            allow: patterns(index, "allow", &settings.allow)?,
            deny: patterns(index, "deny", &settings.deny)?,
            minimum_age_days: settings.minimum_age_days,
        })
    }

    /// Applies `deny`, then `allow`.
    ///
    /// npm names that differ in case are different packages, so `allow` minds case. `deny` does not,
    /// because some registries answer to any spelling.
    pub fn admit(&self, package: &Package) -> Result<(), Refusal> {
        let name = package.as_str();
        let lowercase = name.to_ascii_lowercase();
        let cause = if self
            .deny
            .iter()
            .any(|pattern| matches(&pattern.to_ascii_lowercase(), &lowercase))
        {
            "is on the administrator's deny list"
        } else if !self.allow.is_empty() && !self.allow.iter().any(|pattern| matches(pattern, name))
        {
            "is not on the administrator's allow list"
        } else {
            return Ok(());
        };
        Err(Refusal::new(
            package,
            Kind::Denied,
            format!("The package {package} {cause}."),
        ))
    }

    pub fn age_limit(&self) -> AgeLimit {
        AgeLimit {
            days: self.minimum_age_days,
            now: Timestamp::now(),
        }
    }

    /// The first package that `allow` names in full.
    pub fn first_allowed(&self, index: Index) -> Option<Package> {
        self.allow
            .iter()
            .find_map(|pattern| Package::parse(index, pattern))
    }
}

impl AgeLimit {
    pub fn hides(self, published: Option<Timestamp>) -> Option<Hidden> {
        if self.days == 0 {
            return None;
        }
        let Some(published) = published else {
            return Some(Hidden::AgeUnknown);
        };
        let minimum = SignedDuration::from_hours(24 * i64::from(self.days));
        (self.now.duration_since(published) < minimum).then_some(Hidden::TooNew)
    }
}

/// Refuses a pattern such as `requests<2`, which would match nothing and so deny nothing.
fn patterns(index: Index, list: &str, texts: &[String]) -> anyhow::Result<Vec<String>> {
    let punctuation = match index {
        Index::Pypi => "*._-",
        Index::Npm => "*._-~@/",
    };
    let parse = |text: &String| {
        let is_glob = text.contains('*') && name::consists_of(text, punctuation);
        ensure!(
            is_glob || Package::parse(index, text).is_some(),
            "{list} has {text:?}, which is neither a package's name nor a pattern with `*`"
        );
        Ok(name::normalize(index, text))
    };
    texts.iter().map(parse).collect()
}

/// Matches a whole name against a pattern in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(between) = name
        .strip_prefix(prefix)
        .and_then(|name| name.strip_suffix(suffix))
    else {
        return false;
    };
    middle
        .split('*')
        .try_fold(between, |text, piece| Some(text.split_once(piece)?.1))
        .is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn policy(index: Index, allow: &str, deny: &str) -> anyhow::Result<Policy> {
        let list = |text: &str| text.split_whitespace().map(str::to_owned).collect();
        let settings = IndexSettings {
            allow: list(allow),
            deny: list(deny),
            ..IndexSettings::default()
        };
        Policy::new(index, &settings)
    }

    #[test]
    fn allow_and_deny_match_normalized_names() {
        for (index, allow, deny, name, admitted) in [
            (Index::Pypi, "", "", "anything", true),
            (Index::Pypi, "Zope.Interface", "", "zope_interface", true),
            (Index::Pypi, "requests", "", "requests2", false),
            (Index::Pypi, "acme_*", "", "ACME.tools", true),
            (Index::Pypi, "acme-*", "", "acmetools", false),
            (Index::Pypi, "acme-*", "*-old", "acme-old", false),
            (Index::Pypi, "", "bad-name", "Bad__Name", false),
            (Index::Npm, "@acme/*", "", "@acme/ui", true),
            (Index::Npm, "@acme/*", "", "@acme2/ui", false),
            (Index::Npm, "ui", "", "@acme/ui", false),
            (Index::Npm, "a.b", "", "a-b", false),
            (Index::Npm, "JSONStream", "", "jsonstream", false),
            (Index::Npm, "", "left-pad", "Left-Pad", false),
            (Index::Npm, "", "*", "@acme/ui", false),
        ] {
            let package = Package::parse(index, name).unwrap();
            let verdict = policy(index, allow, deny).unwrap().admit(&package);
            assert_eq!(
                verdict.is_ok(),
                admitted,
                "{name}, allow {allow:?}, deny {deny:?}"
            );
        }
    }

    #[test]
    fn a_pattern_that_could_match_nothing_is_refused() {
        for (index, pattern) in [
            (Index::Pypi, "requests<2"),
            (Index::Pypi, "a?*"),
            (Index::Npm, "left-pad@1"),
            (Index::Npm, "@acme"),
        ] {
            let error = policy(index, "", pattern).err().unwrap();
            assert!(error.to_string().contains(pattern), "{error}");
        }
    }

    #[test]
    fn the_minimum_age_hides_young_and_undated_files() {
        let now = "2026-01-08T00:00:00Z".parse().unwrap();
        for (days, published, expected) in [
            (0, None, None),
            (0, Some("2027-01-01T00:00:00Z"), None),
            (7, Some("2026-01-01T00:00:00Z"), None),
            (7, Some("2026-01-01T00:00:01Z"), Some(Hidden::TooNew)),
            (7, Some("2027-01-01T00:00:00Z"), Some(Hidden::TooNew)),
            (7, None, Some(Hidden::AgeUnknown)),
        ] {
            let published = published.map(|text| text.parse().unwrap());
            assert_eq!(
                AgeLimit { days, now }.hides(published),
                expected,
                "{published:?}"
            );
        }
    }

    fn matches_by_definition(pattern: &[u8], name: &[u8]) -> bool {
        match pattern {
            [] => name.is_empty(),
            [b'*', rest @ ..] => {
                (0..=name.len()).any(|skip| matches_by_definition(rest, &name[skip..]))
            }
            [first, rest @ ..] => {
                name.first() == Some(first) && matches_by_definition(rest, &name[1..])
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn a_glob_matches_what_its_definition_says(pattern in "[ab*]{0,6}", name in "[ab]{0,6}") {
            prop_assert_eq!(matches(&pattern, &name), matches_by_definition(pattern.as_bytes(), name.as_bytes()));
        }
    }
}
