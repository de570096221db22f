//! Tokens for links. They are checked with the key alone, so any gateway replica can serve any link.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use ring::hmac;

use crate::{Error, Owner, Result, WorkspaceId};

const TAG_BYTES: usize = 12;
const MIN_KEY_BYTES: usize = 16;

/// The two sets of names in a workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// What a program sees in `/data`.
    Files,
    /// Whole copies of output that was truncated.
    Outputs,
}

impl Area {
    fn purpose(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Outputs => "outputs",
        }
    }
}

/// Deterministic authenticated encryption in the SIV pattern: a MAC of the payload, then the payload masked
/// by a keyed hash of that MAC. The same workspace always gets the same link, a link cannot be made or altered
/// without the key, and it tells nothing about where the files are stored.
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

    /// Ties the tokens of each `NAMESPACE/CALLER` to its number, so that changing the number voids them.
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

    /// The 64 hex digits in `/files/{token}/{name}`.
    pub fn token(&self, id: WorkspaceId, area: Area) -> String {
        self.seal(area.purpose(), id, &[])
    }

    /// What a download token stands for, if this key made it.
    pub fn resolve(&self, token: &str) -> Option<(WorkspaceId, Area)> {
        [Area::Files, Area::Outputs]
            .into_iter()
            .find_map(|area| Some((self.unseal(area.purpose(), token)?.0, area)))
    }

    /// A token that carries `extra` too, and is good for one purpose only.
    pub fn seal(&self, purpose: &str, id: WorkspaceId, extra: &[u8]) -> String {
        let mut payload = [&id.0, extra].concat();
        let tag = self.tag(purpose, id, &payload);
        self.mask(&tag, &mut payload);
        hex::encode([tag, payload].concat())
    }

    /// The reverse of [`Self::seal`].
    pub fn unseal(&self, purpose: &str, token: &str) -> Option<(WorkspaceId, Vec<u8>)> {
        let mut bytes = hex::decode(token).ok()?;
        let (tag, payload) = bytes.split_at_mut_checked(TAG_BYTES)?;
        self.mask(tag, payload);
        let (id, extra) = payload.split_first_chunk()?;
        let id = WorkspaceId(*id);
        // Comparing MACs of the tags, which ring does in constant time, leaks nothing about the right tag.
        let expected = hmac::sign(&self.key, &self.tag(purpose, id, payload));
        hmac::verify(&self.key, tag, expected.as_ref()).ok()?;
        Some((id, extra.to_vec()))
    }

    fn tag(&self, purpose: &str, id: WorkspaceId, payload: &[u8]) -> Vec<u8> {
        let domain = match self.generations.get(&id.owner()) {
            None | Some(0) => "tag\0".to_owned(),
            Some(generation) => format!("tag{generation}\0"),
        };
        let message = [domain.as_bytes(), purpose.as_bytes(), b"\0", payload].concat();
        hmac::sign(&self.key, &message).as_ref()[..TAG_BYTES].to_vec()
    }

    fn mask(&self, tag: &[u8], payload: &mut [u8]) {
        for (index, block) in (0_u64..).zip(payload.chunks_mut(ring::digest::SHA256_OUTPUT_LEN)) {
            let pad = hmac::sign(&self.key, &[b"mask\0", tag, &index.to_be_bytes()].concat());
            block
                .iter_mut()
                .zip(pad.as_ref())
                .for_each(|(byte, pad)| *byte ^= pad);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixture() -> (LinkKey, WorkspaceId) {
        (
            LinkKey::new(b"sixteen or more bytes").unwrap(),
            WorkspaceId::new("team", Some("ana"), "c1"),
        )
    }

    #[test]
    fn a_token_leads_back_to_its_workspace_without_showing_it() {
        let (key, id) = fixture();
        for area in [Area::Files, Area::Outputs] {
            let token = key.token(id, area);
            assert_eq!(token.len(), 64);
            assert_eq!(key.resolve(&token), Some((id, area)));
            assert!(!token.contains(&id.to_string()[..8]));
        }
    }

    #[test]
    fn any_change_to_a_token_voids_it() {
        let (key, id) = fixture();
        let token = key.token(id, Area::Files);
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
            assert_eq!(key.resolve(&altered), None);
            assert_eq!(key.resolve(&token[..index]), None);
        }
    }

    #[test]
    fn a_token_is_tied_to_its_key_and_purpose() {
        let (key, id) = fixture();
        let rotated = LinkKey::new(b"another key altogether").unwrap();
        assert_eq!(rotated.resolve(&key.token(id, Area::Files)), None);
        let upload = key.seal("upload", id, &[7; 40]);
        assert_eq!(key.unseal("upload", &upload), Some((id, vec![7; 40])));
        assert_eq!(key.resolve(&upload), None);
        assert_eq!(key.unseal("upload", &key.token(id, Area::Files)), None);
    }

    #[test]
    fn a_new_generation_voids_one_owners_tokens_and_no_others() {
        let (old, id) = fixture();
        let neighbour = WorkspaceId::new("team", Some("ben"), "c1");
        let new = old
            .clone()
            .with_generations(&[("team/ana".into(), 1), ("team/ben".into(), 0)].into());
        assert_eq!(new.resolve(&old.token(id, Area::Files)), None);
        assert_eq!(new.unseal("upload", &old.seal("upload", id, &[])), None);
        assert_eq!(
            new.resolve(&new.token(id, Area::Files)),
            Some((id, Area::Files))
        );
        assert_eq!(
            new.resolve(&old.token(neighbour, Area::Files)),
            Some((neighbour, Area::Files))
        );
    }

    #[test]
    fn a_short_key_is_refused() {
        assert!(LinkKey::new(b"short").is_err());
    }
}
