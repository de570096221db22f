//! Gives a handler the caller of its request, or refuses the request.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::{HeaderValue, StatusCode, header::AUTHORIZATION, request::Parts};
use sandglass_core::Requester;

use super::{
    hosts::base_url, identity::with_ids, oauth, refusal::Refusal, request_limits::RequestPermit,
};
use crate::app::App;

pub struct Authenticated(pub Requester);

/// Authenticated, and given a place among the requests in flight by a gateway that is ready.
pub struct Admitted {
    pub requester: Requester,
    pub permit: RequestPermit,
}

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
            Ok(caller) => with_ids(Requester::new(caller, base_url), &parts.headers, settings)
                .map(Self)
                .map_err(Refusal::from),
            Err(error) => Err(oauth::refuse(error, &base_url, &settings.auth.oidc)),
        }
    }
}

impl FromRequestParts<Arc<App>> for Admitted {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let Authenticated(requester) = Authenticated::from_request_parts(parts, app).await?;
        Self::enter(app, requester)
    }
}

impl Admitted {
    pub fn enter(app: &App, requester: Requester) -> Result<Self, Refusal> {
        if !app.is_ready() {
            return Err(Refusal::busy(
                StatusCode::SERVICE_UNAVAILABLE,
                "The gateway is still starting.",
            ));
        }
        let permit = app.requests.enter(&requester.caller)?;
        Ok(Self { requester, permit })
    }
}
