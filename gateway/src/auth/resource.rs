//! The gateway as an OAuth protected resource (RFC 9728): how a client that is refused learns to sign in.

use std::sync::Arc;

use axum::{Json, Router, extract::State, routing::get};
use http::{
    HeaderName, HeaderValue, StatusCode,
    header::{ACCESS_CONTROL_ALLOW_ORIGIN, WWW_AUTHENTICATE},
};
use serde_json::{Value, json};

use super::Denial;
use crate::{app::App, hosts::BaseUrl, mcp::Refusal, settings::OidcSettings};

const METADATA: &str = "/.well-known/oauth-protected-resource";

pub fn routes() -> Router<Arc<App>> {
    // Clients try the path-specific address first, and older ones only the root.
    Router::new().route(&format!("{METADATA}/mcp"), get(metadata)).route(METADATA, get(metadata))
}

async fn metadata(
    State(app): State<Arc<App>>,
    BaseUrl(base): BaseUrl,
) -> Result<([(HeaderName, &'static str); 1], Json<Value>), Refusal> {
    let oidc = &app.settings.gateway.auth.oidc;
    if oidc.issuer.is_empty() {
        let message = "This gateway has no OAuth sign-in. Send a token as `Authorization: Bearer TOKEN`.";
        return Err(Refusal::new(StatusCode::NOT_FOUND, message));
    }
    let mut metadata = json!({
        "resource": format!("{base}/mcp"),
        "resource_name": "Sandglass",
        "authorization_servers": [oidc.issuer],
        "bearer_methods_supported": ["header"],
    });
    if !oidc.scopes.is_empty() {
        metadata["scopes_supported"] = json!(oidc.scopes);
    }
    Ok(([(ACCESS_CONTROL_ALLOW_ORIGIN, "*")], Json(metadata)))
}

pub(super) fn refuse(denial: Denial, BaseUrl(base): &BaseUrl, oidc: &OidcSettings) -> Refusal {
    let mut challenge = String::from(r#"Bearer realm="sandglass""#);
    let message = match denial {
        Denial::Forbidden(message) => return Refusal::new(StatusCode::FORBIDDEN, message),
        Denial::CannotCheck(cause) => {
            let cause = format!("The token could not be checked: {cause}.");
            return Refusal::busy(StatusCode::SERVICE_UNAVAILABLE, &cause);
        }
        Denial::NoToken => "A token is required. Send it as `Authorization: Bearer TOKEN`.".to_owned(),
        Denial::Invalid(cause) => {
            challenge.push_str(r#", error="invalid_token""#);
            format!("The bearer token is not valid: {cause}.")
        }
    };
    if !oidc.issuer.is_empty() {
        challenge.push_str(&format!(r#", resource_metadata="{base}{METADATA}/mcp""#));
        if !oidc.scopes.is_empty() {
            challenge.push_str(&format!(r#", scope="{}""#, oidc.scopes.join(" ")));
        }
    }
    let challenge = HeaderValue::try_from(challenge).unwrap_or(HeaderValue::from_static("Bearer"));
    Refusal::new(StatusCode::UNAUTHORIZED, message).with_header(WWW_AUTHENTICATE, challenge)
}
