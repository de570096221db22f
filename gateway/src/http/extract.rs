//! Gives a handler the caller of its request, or refuses the request.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::{HeaderValue, header::AUTHORIZATION, request::Parts};
use sandglass_core::Requester;

use super::{hosts::base_url, oauth, refusal::Refusal};
use crate::app::App;

pub struct Authenticated(pub Requester);

impl FromRequestParts<Arc<App>> for Authenticated {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let settings = &app.settings().gateway;
        let base_url = base_url(parts, settings)?;
        match app
            .authenticator
            .authenticate(parts.headers.get(AUTHORIZATION).map(HeaderValue::as_bytes))
            .await
        {
            Ok(caller) => Ok(Self(Requester { caller, base_url })),
            Err(error) => Err(oauth::refuse(error, &base_url, &settings.auth.oidc)),
        }
    }
}
