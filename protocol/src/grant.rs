//! The operator's word to the proxy on what one Pod may reach, and until when.
//!
//! A signed grant is its JSON and an HMAC-SHA256 of that, each in URL-safe Base64, with a dot between them.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use ring::hmac;
use serde::{Deserialize, Serialize};

/// The least length of the secret that the operator and the proxy share.
pub const MIN_SECRET_BYTES: usize = 32;

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    /// The name of the Pod that it is for.
    pub pod: String,
    /// That Pod's addresses. The proxy takes the grant from no other.
    pub addresses: Vec<IpAddr>,
    /// Absent for a Pod that installs its Runner's packages before it has a run.
    pub run: Option<GrantedRun>,
    /// Whether it opens the package mirrors.
    pub packages: bool,
    /// The names of the egress rule sets that it opens.
    pub rule_sets: Vec<String>,
    /// When it lapses, in milliseconds since 1970. Of two grants for one Pod, the later one counts.
    pub expires_ms: u64,
}

/// The Execution that a grant is for.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct GrantedRun {
    pub namespace: String,
    pub execution: String,
    /// Absent for an Execution that was made with kubectl.
    pub caller: Option<String>,
}

/// Why a grant is not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GrantError {
    #[error("the connection has no grant that the operator signed")]
    NotSigned,
    #[error("the run's grant has expired")]
    Expired,
    #[error("the grant is for another Pod")]
    OtherPod,
}

#[derive(Debug, thiserror::Error)]
#[error("the key for grants has {0} bytes, and needs at least {MIN_SECRET_BYTES}")]
pub struct ShortSecret(usize);

/// Signs grants and checks them.
#[derive(Clone)]
pub struct GrantKey(hmac::Key);

impl GrantKey {
    /// White space around the secret does not count, since a file often ends in a line feed.
    pub fn new(secret: &[u8]) -> Result<Self, ShortSecret> {
        match secret.trim_ascii() {
            short if short.len() < MIN_SECRET_BYTES => Err(ShortSecret(short.len())),
            secret => Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, secret))),
        }
    }

    pub fn sign(&self, grant: &Grant) -> String {
        let body = BASE64.encode(serde_json::to_vec(grant).expect("a grant is plain data"));
        let tag = BASE64.encode(hmac::sign(&self.0, body.as_bytes()));
        format!("{body}.{tag}")
    }

    /// The grant, if this key signed it. [`Grant::check`] says whether it holds for a connection.
    pub fn open(&self, signed: &str) -> Result<Grant, GrantError> {
        let read = || {
            let (body, tag) = signed.split_once('.')?;
            hmac::verify(&self.0, body.as_bytes(), &BASE64.decode(tag).ok()?).ok()?;
            serde_json::from_slice(&BASE64.decode(body).ok()?).ok()
        };
        read().ok_or(GrantError::NotSigned)
    }
}

impl Grant {
    /// Whether it holds now, for a connection that comes from `peer`.
    pub fn check(&self, peer: IpAddr, now_ms: u64) -> Result<(), GrantError> {
        if !self.addresses.contains(&peer.to_canonical()) {
            Err(GrantError::OtherPod)
        } else if now_ms >= self.expires_ms {
            Err(GrantError::Expired)
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(letter: u8) -> GrantKey {
        GrantKey::new(&[letter; MIN_SECRET_BYTES]).unwrap()
    }

    fn grant() -> Grant {
        Grant {
            pod: "python-1".into(),
            addresses: vec!["10.0.0.7".parse().unwrap()],
            run: None,
            packages: true,
            rule_sets: Vec::new(),
            expires_ms: 1000,
        }
    }

    #[test]
    fn only_the_signing_key_opens_a_grant() {
        let signed = key(b'a').sign(&grant());
        assert_eq!(key(b'a').open(&signed), Ok(grant()));
        assert_eq!(key(b'b').open(&signed), Err(GrantError::NotSigned));
    }

    #[test]
    fn a_changed_grant_is_not_signed() {
        let wider = Grant {
            rule_sets: vec!["all".into()],
            ..grant()
        };
        let (ours, theirs) = (key(b'a').sign(&grant()), key(b'b').sign(&wider));
        let (body, tag) = (
            theirs.split_once('.').unwrap().0,
            ours.split_once('.').unwrap().1,
        );
        for forged in [format!("{body}.{tag}"), format!("{body}."), String::new()] {
            assert_eq!(key(b'a').open(&forged), Err(GrantError::NotSigned));
        }
    }

    #[test]
    fn a_grant_holds_for_its_pod_until_it_expires() {
        for (peer, now_ms, expected) in [
            ("10.0.0.7", 999, Ok(())),
            ("::ffff:10.0.0.7", 999, Ok(())),
            ("10.0.0.7", 1000, Err(GrantError::Expired)),
            ("10.0.0.8", 999, Err(GrantError::OtherPod)),
        ] {
            assert_eq!(grant().check(peer.parse().unwrap(), now_ms), expected);
        }
    }

    #[test]
    fn a_final_line_feed_is_not_part_of_the_secret() {
        let saved = GrantKey::new(&[&[b'a'; MIN_SECRET_BYTES][..], b"\r\n"].concat()).unwrap();
        assert!(saved.open(&key(b'a').sign(&grant())).is_ok());
        assert!(GrantKey::new(b"short").is_err());
    }
}
