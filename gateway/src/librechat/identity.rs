//! Which of LibreChat's users a request is for.
//!
//! A signed token says so itself. An API key does not, and LibreChat then names the user in a different place on each
//! route: in `User-Id` on an upload, in the body of a run, and nowhere on the others.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::{HeaderValue, header::AUTHORIZATION, request::Parts};
use sandglass_core::{Error, Requester, workspaces::unknown_id};

use super::session;
use crate::{
    app::App,
    http::{Admitted, Refusal, RequestPermit, hosts::base_url},
};

/// An admitted request of LibreChat's. The only way to its [`Requester`] is with a user.
pub struct FromLibreChat {
    requester: Requester,
    pub permit: RequestPermit,
}

impl FromRequestParts<Arc<App>> for FromLibreChat {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let base_url = base_url(parts, &app.settings().gateway)?;
        let header = |name| parts.headers.get(name).map(HeaderValue::as_bytes);
        let (caller, signed_user) = app
            .authenticator
            .authenticate_librechat(header(AUTHORIZATION.as_str()), header("x-api-key"))?;
        let requester = Requester::new(caller, base_url);
        let requester = match (signed_user, header("user-id")) {
            (Some(user), _) => requester.for_user(&user, "The token's user")?,
            (None, Some(user)) => {
                let user = str::from_utf8(user)
                    .map_err(|_| Error::invalid("The header `User-Id` must be in UTF-8."))?;
                requester.for_user(user, "The header `User-Id`")?
            }
            (None, None) => requester,
        };
        let Admitted { requester, permit } = Admitted::enter(app, requester)?;
        Ok(Self { requester, permit })
    }
}

impl FromLibreChat {
    pub fn names_user(&self) -> bool {
        self.requester.user().is_some()
    }

    /// For a request that makes a storage session. `in_body` counts only if neither token nor header names a user.
    pub fn user(&self, in_body: Option<&str>) -> Result<Requester, Error> {
        match in_body {
            _ if self.names_user() => Ok(self.requester.clone()),
            Some(user) => self.requester.clone().for_user(user, "`user_id`"),
            None => Err(Error::invalid(
                "The request names no user. With an API key, send the header `User-Id`.",
            )),
        }
    }

    /// For a request about a storage session. If it names no user, it is for the one that the session's id names.
    pub fn user_for(&self, session: &str) -> Result<Requester, Error> {
        match session::user_of(session) {
            None if !self.names_user() => Err(unknown_id()),
            in_id => self.user(in_id.as_deref()),
        }
    }
}
