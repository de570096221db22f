//! Tokens for links. They are checked with the key alone, so any gateway replica can serve any link.

mod download;
mod legacy;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use aes_kw::{IV_LEN, KeyInit, KwpAes256};
use ring::hmac;

pub use self::download::DownloadGrant;
use crate::{Error, Owner, Result, WorkspaceId};

const MIN_KEY_BYTES: usize = 16;

/// The two sets of names in a workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// What a program sees in `/data`.
    Files,
    /// Whole copies of output that was truncated.
    Outputs,
}

/// Seals a workspace's id into a token with AES Key Wrap (RFC 5649), which is deterministic authenticated
/// encryption. So a workspace always gets the same link, a link cannot be made or altered without the key, and it
/// tells nothing about where the files are stored.
#[derive(Clone)]
pub struct LinkKey {
    key: hmac::Key,
    generations: Arc<HashMap<Owner, u32>>,
}

impl LinkKey {
    pub fn new(secret: &[u8]) -> Result<Self> {
        if secret.len() < MIN_KEY_BYTES {
            return Err(Error::Configuration(format!(
                "the link key must have at least {MIN_KEY_BYTES} bytes"
            )));
        }
        Ok(Self {
            key: hmac::Key::new(hmac::HMAC_SHA256, secret),
            generations: Arc::default(),
        })
    }

    /// Ties the tokens of each `NAMESPACE/CALLER`, and of its users, to its number, so that changing the number voids them.
    /// Other owners have generation 0.
    pub fn with_generations(self, generations: &BTreeMap<String, u32>) -> Self {
        let by_owner = generations.iter().filter_map(|(name, generation)| {
            let (namespace, caller) = name.split_once('/')?;
            Some((
                WorkspaceId::new(namespace, Some(caller), "").owner(),
                *generation,
            ))
        });
        Self {
            generations: Arc::new(by_owner.collect()),
            ..self
        }
    }

    /// A token that carries `extra` too, and is good for one purpose only.
    pub fn seal(&self, purpose: &str, id: WorkspaceId, extra: &[u8]) -> String {
        let payload = [
            &id.to_bytes()[..],
            &self.generation(id).to_be_bytes(),
            extra,
        ]
        .concat();
        let mut buffer = vec![0; payload.len().next_multiple_of(IV_LEN) + IV_LEN];
        let sealed = self
            .cipher(purpose, id.owner().is_user())
            .wrap_key(&payload, &mut buffer);
        hex::encode(sealed.expect("the buffer has the size that key wrap asks for"))
    }

    /// The reverse of [`Self::seal`].
    pub fn unseal(&self, purpose: &str, token: &str) -> Option<(WorkspaceId, Vec<u8>)> {
        let sealed = hex::decode(token).ok()?;
        let current = [false, true]
            .into_iter()
            .find_map(|is_users| self.decrypt(purpose, is_users, &sealed));
        let (id, generation, extra) = current.or_else(|| {
            let (id, extra) = legacy::unseal(&self.key, purpose, &sealed)?;
            Some((id, 0, extra))
        })?;
        (generation == self.generation(id)).then_some((id, extra))
    }

    fn decrypt(
        &self,
        purpose: &str,
        is_users: bool,
        sealed: &[u8],
    ) -> Option<(WorkspaceId, u32, Vec<u8>)> {
        let mut buffer = vec![0; sealed.len()];
        let payload = self
            .cipher(purpose, is_users)
            .unwrap_key(sealed, &mut buffer)
            .ok()?;
        let (id, rest) = WorkspaceId::from_bytes(payload, is_users)?;
        let (generation, extra) = rest.split_first_chunk()?;
        Some((id, u32::from_be_bytes(*generation), extra.to_vec()))
    }

    /// Key wrap takes no associated data, so each purpose has a key of its own. So has each length of id.
    fn cipher(&self, purpose: &str, is_users: bool) -> KwpAes256 {
        let kind = if is_users { "wrap-user" } else { "wrap" };
        let derived = hmac::sign(&self.key, format!("{kind}\0{purpose}").as_bytes());
        KwpAes256::new_from_slice(derived.as_ref()).expect("SHA-256 gives 256 bits")
    }

    fn generation(&self, id: WorkspaceId) -> u32 {
        self.generations
            .get(&id.owner().tenant())
            .copied()
            .unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use sandglass_crds::{Principal, Tenant};

    use super::*;

    fn fixture() -> (LinkKey, WorkspaceId) {
        (
            LinkKey::new(b"sixteen or more bytes").unwrap(),
            WorkspaceId::new("team", Some("ana"), "c1"),
        )
    }

    fn whole(id: WorkspaceId, area: Area) -> DownloadGrant {
        DownloadGrant {
            id,
            area,
            epoch: 0,
            expires: None,
        }
    }

    #[test]
    fn a_users_token_opens_one_name_and_carries_its_epoch_and_end() {
        let (key, _) = fixture();
        let user = Principal {
            tenant: Tenant {
                namespace: "team".into(),
                caller: Some("ana".into()),
            },
            user: Some("u1".into()),
        };
        let grant = DownloadGrant {
            epoch: 300,
            expires: "2027-01-01T00:00:00Z".parse().ok(),
            ..whole(WorkspaceId::of(&user, "c1"), Area::Files)
        };
        let token = key.token(grant, "a.csv");
        assert_eq!(key.resolve(&token, "a.csv"), Some(grant));
        assert_eq!(key.resolve(&token, "b.csv"), None);
        let next = key.with_generations(&[("team/ana".into(), 1)].into());
        assert_eq!(next.resolve(&token, "a.csv"), None);
    }

    #[test]
    fn a_token_leads_back_to_its_workspace_without_showing_it() {
        let (key, id) = fixture();
        for area in [Area::Files, Area::Outputs] {
            let token = key.token(whole(id, area), "");
            assert_eq!(token.len(), 64);
            assert_eq!(key.resolve(&token, "a"), Some(whole(id, area)));
            assert!(!token.contains(&id.to_string()[..8]));
        }
    }

    #[test]
    fn any_change_to_a_token_voids_it() {
        let (key, id) = fixture();
        let token = key.token(whole(id, Area::Files), "");
        for index in 0..token.len() {
            let mut altered = token.clone();
            altered.replace_range(
                index..=index,
                if &token[index..=index] == "0" {
                    "1"
                } else {
                    "0"
                },
            );
            assert_eq!(key.resolve(&altered, "a"), None);
            assert_eq!(key.resolve(&token[..index], "a"), None);
        }
    }

    #[test]
    fn a_token_is_tied_to_its_key_and_purpose() {
        let (key, id) = fixture();
        let rotated = LinkKey::new(b"another key altogether").unwrap();
        assert_eq!(
            rotated.resolve(&key.token(whole(id, Area::Files), ""), "a"),
            None
        );
        let upload = key.seal("upload", id, &[7; 40]);
        assert_eq!(key.unseal("upload", &upload), Some((id, vec![7; 40])));
        assert_eq!(key.resolve(&upload, "a"), None);
        assert_eq!(
            key.unseal("upload", &key.token(whole(id, Area::Files), "")),
            None
        );
    }

    #[test]
    fn a_new_generation_voids_one_owners_tokens_and_no_others() {
        let (old, id) = fixture();
        let neighbour = WorkspaceId::new("team", Some("ben"), "c1");
        let new = old
            .clone()
            .with_generations(&[("team/ana".into(), 1), ("team/ben".into(), 0)].into());
        assert_eq!(
            new.resolve(&old.token(whole(id, Area::Files), ""), "a"),
            None
        );
        assert_eq!(new.unseal("upload", &old.seal("upload", id, &[])), None);
        assert_eq!(
            new.resolve(&new.token(whole(id, Area::Files), ""), "a"),
            Some(whole(id, Area::Files))
        );
        assert_eq!(
            new.resolve(&old.token(whole(neighbour, Area::Files), ""), "a"),
            Some(whole(neighbour, Area::Files))
        );
    }

    #[test]
    fn a_short_key_is_refused() {
        assert!(LinkKey::new(b"short").is_err());
    }
}
