//! The hashes that listings give for files.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::digest::{self, Context};

/// What a file's content must hash to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest {
    algorithm: Algorithm,
    value: Vec<u8>,
}

/// In order of strength.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Algorithm {
    Sha1,
    Sha256,
    Sha384,
    Sha512,
}

impl Digest {
    /// The strongest of PyPI's hashes, which map an algorithm to hexadecimal digits.
    pub fn from_hashes(hashes: &BTreeMap<String, String>) -> Option<Self> {
        let digests = hashes
            .iter()
            .filter_map(|(name, value)| Self::new(name, hex::decode(value).ok()?));
        digests.max_by_key(|digest| digest.algorithm)
    }

    /// The strongest of npm's hashes: a Subresource Integrity string, and the SHA-1 that old packages have.
    pub fn from_integrity(integrity: Option<&str>, shasum: Option<&str>) -> Option<Self> {
        let entries = integrity
            .unwrap_or_default()
            .split_ascii_whitespace()
            .filter_map(|entry| {
                let (name, value) = entry.split('?').next()?.split_once('-')?;
                Self::new(name, BASE64_STANDARD.decode(value).ok()?)
            });
        let legacy = shasum.and_then(|value| Self::new("sha1", hex::decode(value).ok()?));
        entries.chain(legacy).max_by_key(|digest| digest.algorithm)
    }

    /// A value of the wrong length is kept. No file matches it, which is safer than not checking.
    fn new(name: &str, value: Vec<u8>) -> Option<Self> {
        let algorithm = match name {
            "sha1" => Algorithm::Sha1,
            "sha256" => Algorithm::Sha256,
            "sha384" => Algorithm::Sha384,
            "sha512" => Algorithm::Sha512,
            _ => return None,
        };
        (1..=digest::MAX_OUTPUT_LEN)
            .contains(&value.len())
            .then_some(Self { algorithm, value })
    }

    pub fn verifier(&self) -> Verifier {
        let context = Context::new(match self.algorithm {
            Algorithm::Sha1 => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            Algorithm::Sha256 => &digest::SHA256,
            Algorithm::Sha384 => &digest::SHA384,
            Algorithm::Sha512 => &digest::SHA512,
        });
        Verifier {
            context,
            expected: self.value.clone(),
        }
    }
}

/// Hashes a file piece by piece.
pub struct Verifier {
    context: Context,
    expected: Vec<u8>,
}

impl Verifier {
    pub fn update(&mut self, bytes: &[u8]) {
        self.context.update(bytes);
    }

    pub fn matches(self) -> bool {
        self.context.finish().as_ref() == self.expected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_strongest_hash_is_chosen() {
        for (integrity, shasum, expected) in [
            (
                Some("sha1-AAAA sha512-AAAA?note sha256-AAAA"),
                Some("00"),
                Some(Algorithm::Sha512),
            ),
            (Some("md5-AAAA sha512-!"), Some("00"), Some(Algorithm::Sha1)),
            (None, Some(""), None),
            (None, None, None),
        ] {
            let digest = Digest::from_integrity(integrity, shasum);
            assert_eq!(
                digest.map(|digest| digest.algorithm),
                expected,
                "{integrity:?}"
            );
        }
        for (names, expected) in [
            (["md5", "sha256"], Some(Algorithm::Sha256)),
            (["md5", "blake2b"], None),
        ] {
            let hashes = names.map(|name| (name.to_owned(), "00".to_owned())).into();
            assert_eq!(
                Digest::from_hashes(&hashes).map(|digest| digest.algorithm),
                expected
            );
        }
    }
}
