//! Links with which someone who has no token can add files to one conversation, for a while.

use std::time::Duration;

use jiff::Timestamp;
use sandglass_crds::FileName;
use sandglass_store::{LinkKey, WorkspaceId};

use super::{
    link::escape,
    names::{check_conversation, file_name, workspace},
    save::Upload,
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
    pub fn upload_link(
        &self,
        requester: &Requester,
        conversation: &str,
        filename: Option<&str>,
    ) -> Result<UploadLink, Error> {
        check_conversation(conversation)?;
        let grant = UploadGrant {
            id: workspace(&requester.caller, conversation),
            storage_mb: self.storage_mb(&requester.caller),
            expires: Timestamp::now() + UPLOAD_LINK_LIFE,
            name: filename.map(file_name).transpose()?,
        };
        Ok(UploadLink {
            url: grant.url(self.store.links(), &requester.base_url),
            expires: grant.expires,
        })
    }

    /// Checks an upload link. Gives the upload that it permits, if it ends in a file's name.
    pub fn upload_by_link(
        &self,
        token: &str,
        filename: Option<&str>,
    ) -> Result<Option<Upload>, Error> {
        let name = filename.map(file_name).transpose()?;
        let UploadGrant { id, storage_mb, .. } =
            UploadGrant::check(self.store.links(), token, name.as_ref(), Timestamp::now())?;
        Ok(name.map(|name| Upload {
            id,
            storage_mb,
            name,
        }))
    }
}

/// What an upload link permits. It carries the owner's storage limit, since whoever uses it has no identity.
#[derive(Debug, PartialEq, Eq)]
struct UploadGrant {
    id: WorkspaceId,
    storage_mb: u32,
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
        let grant = grant
            .ok_or_else(|| Error::not_found("This upload link is not valid. Use it unchanged."))?;
        if grant.expires <= now {
            return Err(Error::new(
                ErrorKind::Gone,
                "This upload link has expired. Ask for a new one.",
            ));
        }
        Ok(grant)
    }

    fn token(&self, key: &LinkKey) -> String {
        let extra = [
            &self.storage_mb.to_be_bytes()[..],
            &self.expires.as_second().to_be_bytes(),
        ]
        .concat();
        key.seal(&purpose(self.name.as_ref()), self.id, &extra)
    }

    fn parse(key: &LinkKey, token: &str, name: Option<&FileName>) -> Option<Self> {
        let (id, extra) = key.unseal(&purpose(name), token)?;
        let (storage_mb, expires) = extra.split_first_chunk()?;
        let expires = Timestamp::from_second(i64::from_be_bytes(expires.try_into().ok()?)).ok()?;
        Some(Self {
            id,
            storage_mb: u32::from_be_bytes(*storage_mb),
            expires,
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
            storage_mb: 7,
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
