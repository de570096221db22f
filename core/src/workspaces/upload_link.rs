//! Links with which someone who has no token can add files to one conversation, for a while.

use std::time::Duration;

use jiff::Timestamp;
use sandglass_crds::FileName;
use sandglass_store::{LinkKey, StorageLimits, WorkspaceId};

use super::{
    link::escape,
    names::file_name,
    save::{Sender, Upload},
    service::Workspaces,
};
use crate::{
    caller::{BaseUrl, Requester},
    error::{Error, ErrorKind},
};

pub const UPLOAD_LINK_LIFE: Duration = Duration::from_secs(3600);

pub struct UploadLink {
    pub url: String,
    pub expires: Timestamp,
}

impl Workspaces {
    /// With a `filename`, the link writes only that file.
    pub async fn upload_link(
        &self,
        requester: &Requester,
        conversation: &str,
        filename: Option<&str>,
    ) -> Result<UploadLink, Error> {
        let name = filename.map(file_name).transpose()?;
        let snapshot = self.open(requester, conversation).await?;
        // So that erasing the user finds the conversation, and ends this link, even if it has no file yet.
        self.store
            .register(&requester.principal(), conversation)
            .await?;
        let grant = UploadGrant {
            id: snapshot.id(),
            epoch: snapshot.epoch(),
            storage: self.storage(requester),
            expires: Timestamp::now() + UPLOAD_LINK_LIFE,
            name,
        };
        Ok(UploadLink {
            url: grant.url(self.store.links(), &requester.base_url),
            expires: grant.expires,
        })
    }

    /// Checks an upload link. Gives the upload that it permits, if it ends in a file's name.
    pub async fn upload_by_link(
        &self,
        token: &str,
        filename: Option<&str>,
    ) -> Result<Option<Upload>, Error> {
        let name = filename.map(file_name).transpose()?;
        let UploadGrant {
            id, epoch, storage, ..
        } = UploadGrant::check(self.store.links(), token, name.as_ref(), Timestamp::now())?;
        self.visit_by_link(id, epoch)
            .await?
            .ok_or_else(invalid_link)?;
        let sender = Sender::Link { epoch };
        Ok(name.map(|name| Upload {
            id,
            storage,
            name,
            sender,
        }))
    }
}

pub(super) fn invalid_link() -> Error {
    Error::not_found("This upload link is not valid. Use it unchanged.")
}

/// What an upload link permits. It carries the owner's storage limit, since whoever uses it has no identity.
#[derive(Debug, PartialEq, Eq)]
struct UploadGrant {
    id: WorkspaceId,
    epoch: u64,
    storage: StorageLimits,
    expires: Timestamp,
    /// The one name that may be written, or `None` for any.
    name: Option<FileName>,
}

impl UploadGrant {
    /// Without a name the URL ends in a slash, to which `curl -T` adds the file's own.
    fn url(&self, key: &LinkKey, base: &BaseUrl) -> String {
        let name = self
            .name
            .as_ref()
            .map(|name| escape(name.as_str()))
            .unwrap_or_default();
        format!("{}/upload/{}/{name}", base.0, self.token(key))
    }

    /// Checks a request to write `name`.
    fn check(
        key: &LinkKey,
        token: &str,
        name: Option<&FileName>,
        now: Timestamp,
    ) -> Result<Self, Error> {
        let grant = Self::parse(key, token, name).or_else(|| Self::parse(key, token, None));
        let grant = grant.ok_or_else(invalid_link)?;
        if grant.expires <= now {
            return Err(Error::new(
                ErrorKind::Gone,
                "This upload link has expired. Ask for a new one.",
            ));
        }
        Ok(grant)
    }

    /// The epoch and the user's limit come last, and are left out when there are none.
    fn token(&self, key: &LinkKey) -> String {
        let mut extra = self.storage.caller_mb.to_be_bytes().to_vec();
        extra.extend(self.expires.as_second().to_be_bytes());
        if self.epoch > 0 || self.storage.user_mb.is_some() {
            extra.extend(self.epoch.to_be_bytes());
            extra.extend(self.storage.user_mb.into_iter().flat_map(u32::to_be_bytes));
        }
        key.seal(&purpose(self.name.as_ref()), self.id, &extra)
    }

    fn parse(key: &LinkKey, token: &str, name: Option<&FileName>) -> Option<Self> {
        let (id, extra) = key.unseal(&purpose(name), token)?;
        let (caller_mb, rest) = extra.split_first_chunk()?;
        let (expires, rest) = rest.split_first_chunk()?;
        let (epoch, rest) = rest.split_first_chunk().unwrap_or((&[0; 8], &[]));
        Some(Self {
            id,
            epoch: u64::from_be_bytes(*epoch),
            storage: StorageLimits {
                caller_mb: u32::from_be_bytes(*caller_mb),
                user_mb: rest.first_chunk().copied().map(u32::from_be_bytes),
            },
            expires: Timestamp::from_second(i64::from_be_bytes(*expires)).ok()?,
            name: name.cloned(),
        })
    }
}

fn purpose(name: Option<&FileName>) -> String {
    format!("upload/{}", name.map_or("", FileName::as_str))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upload_link_is_bound_to_its_name_and_time() {
        let key = LinkKey::new(b"sixteen or more bytes").unwrap();
        let at = |second| Timestamp::from_second(second).unwrap();
        let (a, b) = (FileName::new("a").ok(), FileName::new("b").ok());
        let grant = |name| UploadGrant {
            id: WorkspaceId::new("n", None, "c"),
            epoch: 3,
            storage: StorageLimits {
                caller_mb: 7,
                user_mb: Some(2),
            },
            expires: at(9),
            name,
        };
        let check = |token: &str, name: &Option<_>, now| {
            UploadGrant::check(&key, token, name.as_ref(), at(now))
        };

        let (bound, open) = (grant(a.clone()).token(&key), grant(None).token(&key));
        assert_eq!(check(&bound, &a, 8).unwrap(), grant(a.clone()));
        assert_eq!(check(&open, &b, 8).unwrap(), grant(None));
        assert!(
            check(&bound, &b, 8)
                .unwrap_err()
                .message
                .contains("not valid")
        );
        assert!(
            check(&bound, &None, 8)
                .unwrap_err()
                .message
                .contains("not valid")
        );
        assert!(
            check(&bound, &a, 9)
                .unwrap_err()
                .message
                .contains("expired")
        );
    }
}
