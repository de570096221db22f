//! Establishes who is calling, from a bearer token.
//!
//! Each kind of token names its callers differently, so that one kind can never pose as another: a Secret's
//! key cannot hold the colon that `system:serviceaccount:` and `oidc:` names have.

mod jwt;
mod oidc;
mod resource;
mod service_accounts;
pub mod tokens;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use axum::extract::FromRequestParts;
use http::{HeaderMap, header::AUTHORIZATION, request::Parts};
use jwt::Jwt;
use oidc::Oidc;
pub use resource::routes;
use sandglass_crds::Tenant;
use service_accounts::ServiceAccounts;
use tokens::Tokens;

use crate::{app::App, hosts::BaseUrl, mcp::Refusal, mounted::Mounted, settings::GatewaySettings};

const MAX_TOKEN_BYTES: usize = 16 * 1024;
const ANONYMOUS: &str = "system:anonymous";

/// An authenticated caller, and the namespace that its Executions go to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    pub name: String,
    pub namespace: String,
}

impl Caller {
    pub fn tenant(&self) -> Tenant {
        Tenant { namespace: self.namespace.clone(), caller: Some(self.name.clone()) }
    }
}

/// Why a request has no caller. The text is for whoever sent it, and never holds the token.
#[derive(Debug)]
enum Denial {
    NoToken,
    Invalid(String),
    Forbidden(String),
    /// The token could not be checked, which must not make a client throw it away.
    CannotCheck(String),
}

/// Where callers' Executions go.
#[derive(Clone)]
struct Namespaces {
    release: String,
    by_caller: BTreeMap<String, String>,
}

impl Namespaces {
    fn caller(&self, name: String, own: Option<&str>) -> Caller {
        let namespace = self.by_caller.get(&name).map(String::as_str).or(own).unwrap_or(&self.release);
        Caller { namespace: namespace.to_owned(), name }
    }
}

pub struct Auth {
    namespaces: Namespaces,
    allow_anonymous: bool,
    tokens: Mounted<Tokens>,
    service_accounts: Option<ServiceAccounts>,
    oidc: Option<Arc<Oidc>>,
}

impl Auth {
    pub fn start(
        settings: &GatewaySettings,
        release_namespace: &str,
        tokens_dir: Option<PathBuf>,
        client: &kube::Client,
    ) -> anyhow::Result<Self> {
        let auth = &settings.auth;
        if auth.unsafe_allow_anonymous {
            tracing::warn!("anyone who can reach the gateway can run code: unsafeAllowAnonymous is set");
        }
        let namespaces = Namespaces {
            release: release_namespace.to_owned(),
            by_caller: settings.caller_namespaces.clone(),
        };
        let service_accounts = (auth.service_accounts.enabled).then(|| {
            ServiceAccounts::new(client.clone(), &auth.service_accounts.audience, namespaces.clone())
        });
        Ok(Self {
            namespaces,
            allow_anonymous: auth.unsafe_allow_anonymous,
            tokens: Mounted::follow(tokens_dir, Tokens::new)?,
            service_accounts,
            oidc: (!auth.oidc.issuer.is_empty()).then(|| Oidc::start(&auth.oidc)).transpose()?,
        })
    }

    async fn authenticate(&self, headers: &HeaderMap) -> Result<Caller, Denial> {
        let token = match bearer(headers) {
            Err(Denial::NoToken) if self.allow_anonymous => {
                return Ok(self.namespaces.caller(ANONYMOUS.to_owned(), None));
            }
            other => other?,
        };
        if let Some(name) = self.tokens.get().caller(token) {
            return Ok(self.namespaces.caller(name.to_owned(), None));
        }
        match (Jwt::parse(token), &self.oidc, &self.service_accounts) {
            (Some(jwt), Some(oidc), _) if jwt.claimed_issuer() == Some(oidc.issuer()) => {
                Ok(self.namespaces.caller(oidc.caller_name(&jwt).await?, None))
            }
            (Some(_), _, Some(accounts)) => accounts.caller(token).await,
            (Some(_), _, None) => {
                Err(Denial::Invalid("its issuer is not one that this gateway trusts".into()))
            }
            (None, ..) => Err(Denial::Invalid("it is not one of the gateway's tokens".into())),
        }
    }
}

fn bearer(headers: &HeaderMap) -> Result<&str, Denial> {
    let value = headers.get(AUTHORIZATION).ok_or(Denial::NoToken)?;
    match value.to_str().ok().and_then(|value| value.split_once(' ')) {
        Some((_, token)) if token.len() > MAX_TOKEN_BYTES => {
            Err(Denial::Invalid(format!("it is longer than {MAX_TOKEN_BYTES} bytes")))
        }
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Ok(token.trim()),
        _ => Err(Denial::Invalid("the header must be `Authorization: Bearer TOKEN`".into())),
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let settings = &app.settings.gateway;
        match app.auth.authenticate(&parts.headers).await {
            Ok(caller) => Ok(caller),
            Err(denial) => Err(resource::refuse(denial, &BaseUrl::of(parts, settings)?, &settings.auth.oidc)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mapping_outranks_a_callers_own_namespace_which_outranks_the_releases() {
        let namespaces =
            Namespaces { release: "release".into(), by_caller: [("ci".into(), "mapped".into())].into() };
        assert_eq!(namespaces.caller("ci".into(), Some("own")).namespace, "mapped");
        assert_eq!(namespaces.caller("other".into(), Some("own")).namespace, "own");
        assert_eq!(namespaces.caller("other".into(), None).namespace, "release");
    }

    #[test]
    fn only_the_bearer_scheme_carries_a_token() {
        for (value, token) in
            [("Bearer a", Some("a")), ("bearer  a ", Some("a")), ("Basic a", None), ("a", None)]
        {
            let headers = HeaderMap::from_iter([(AUTHORIZATION, value.parse().unwrap())]);
            assert_eq!(bearer(&headers).ok(), token, "{value}");
        }
    }
}
