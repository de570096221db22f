//! OIDC access tokens, checked against the keys that the issuer publishes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::{Mutex, watch};
use url::{Host, Url};

use super::{
    denial::{bad_token, cannot_check},
    jwt::{Claims, InvalidToken, Jwt, PublicKey},
};
use crate::{error::Error, settings::OidcSettings};

/// How long a key that the issuer has withdrawn may go on working.
const REFRESH: Duration = Duration::from_secs(300);
/// A token with an unknown key prompts a refresh. Anyone can send one, so those are spaced out.
const MIN_REFRESH_GAP: Duration = Duration::from_secs(5);
const FETCH_DEADLINE: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 512 * 1024;
const MAX_CLAIM_BYTES: usize = 255;

pub struct Oidc {
    settings: OidcSettings,
    http: reqwest::Client,
    keys: watch::Sender<Vec<PublicKey>>,
    /// When the keys were last asked for, and whether they came.
    last_fetch: Mutex<Option<(Instant, bool)>>,
}

impl Oidc {
    /// Does not wait for the issuer, whose outage should not keep other callers out.
    pub fn start(settings: &OidcSettings) -> anyhow::Result<Arc<Self>> {
        ensure!(
            !settings.audience.is_empty(),
            "gateway.auth.oidc.audience is required with an issuer"
        );
        secure_url(&settings.issuer).context("gateway.auth.oidc.issuer is not usable")?;
        let roots = reqwest::Certificate::from_pem_bundle(settings.ca_bundle.as_bytes())
            .context("gateway.auth.oidc.caBundle is not PEM")?;
        let http = reqwest::Client::builder()
            .tls_certs_merge(roots)
            .redirect(reqwest::redirect::Policy::none())
            .timeout(FETCH_DEADLINE)
            .build()?;
        let keys = watch::Sender::default();
        let oidc = Arc::new(Self {
            settings: settings.clone(),
            http,
            keys,
            last_fetch: Mutex::default(),
        });
        let refreshed = oidc.clone();
        tokio::spawn(async move {
            loop {
                refreshed.refresh().await;
                tokio::time::sleep(REFRESH).await;
            }
        });
        Ok(oidc)
    }

    pub fn issuer(&self) -> &str {
        &self.settings.issuer
    }

    pub(super) async fn caller_name(&self, token: &Jwt<'_>) -> Result<String, Error> {
        let OidcSettings {
            issuer,
            audience,
            caller_claim,
            ..
        } = &self.settings;
        let verify = || token.verify(&self.keys.borrow(), issuer, audience);
        let claims = match verify() {
            Err(InvalidToken::Signature) if self.refresh().await => verify(),
            Err(InvalidToken::Signature) => {
                return Err(cannot_check("the OIDC issuer's keys could not be fetched"));
            }
            other => other,
        };
        name(&claims.map_err(bad_token)?, caller_claim)
    }

    /// Says whether the keys are current. After a failure, the earlier ones stay in use.
    async fn refresh(&self) -> bool {
        let mut last_fetch = self.last_fetch.lock().await;
        if let Some((_, fetched)) = last_fetch.filter(|(at, _)| at.elapsed() < MIN_REFRESH_GAP) {
            return fetched;
        }
        let fetched = (self.fetch_keys().await)
            .map(|keys| self.keys.send_replace(keys))
            .inspect_err(|error| {
                tracing::warn!(error = format!("{error:#}"), "cannot fetch the OIDC keys")
            })
            .is_ok();
        *last_fetch = Some((Instant::now(), fetched));
        fetched
    }

    async fn fetch_keys(&self) -> anyhow::Result<Vec<PublicKey>> {
        #[derive(Deserialize)]
        struct Discovery {
            issuer: String,
            jwks_uri: String,
        }
        #[derive(Deserialize)]
        struct KeySet {
            keys: Vec<Value>,
        }
        let url = format!(
            "{}/.well-known/openid-configuration",
            self.issuer().trim_end_matches('/')
        );
        let Discovery { issuer, jwks_uri } = self.fetch(&url).await?;
        ensure!(
            issuer == self.issuer(),
            "the issuer calls itself {issuer:?}, and the setting must match"
        );
        let KeySet { keys } = self.fetch(&jwks_uri).await?;
        // One key of a shape that is not known here should not spoil the set.
        Ok(keys
            .into_iter()
            .filter_map(|key| PublicKey::from_jwk(serde_json::from_value(key).ok()?))
            .collect())
    }

    async fn fetch<T: DeserializeOwned>(&self, url: &str) -> anyhow::Result<T> {
        let mut response = self.http.get(secure_url(url)?).send().await?;
        ensure!(
            response.status().is_success(),
            "{url} answered {}",
            response.status()
        );
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            ensure!(
                body.len() <= MAX_DOCUMENT_BYTES,
                "{url} is larger than {MAX_DOCUMENT_BYTES} bytes"
            );
        }
        serde_json::from_slice(&body).with_context(|| format!("{url} is not the expected JSON"))
    }
}

/// Whoever can change the keys on their way here can sign in as anyone.
fn secure_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).with_context(|| format!("{text:?} is not a URL"))?;
    let loopback = matches!(url.host(), Some(Host::Ipv4(address)) if address.is_loopback());
    ensure!(url.scheme() == "https" || loopback, "{text} must use https");
    Ok(url)
}

fn name(claims: &Claims, claim: &str) -> Result<String, Error> {
    if claim == "email"
        && claims
            .get("email_verified")
            .is_some_and(|verified| verified != true)
    {
        return Err(bad_token("its email address is not verified"));
    }
    (claims.get(claim).and_then(Value::as_str))
        .filter(|value| {
            (1..=MAX_CLAIM_BYTES).contains(&value.len()) && !value.contains(char::is_control)
        })
        .map(|value| format!("oidc:{value}"))
        .ok_or_else(|| bad_token(format!("it has no `{claim}` claim that can name a caller")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_claim_names_the_caller_under_a_prefix() {
        for (claims, claim, expected) in [
            (json!({"sub": "default"}), "sub", Some("oidc:default")),
            (
                json!({"email": "a@example.com", "email_verified": true}),
                "email",
                Some("oidc:a@example.com"),
            ),
            (
                json!({"email": "a@example.com", "email_verified": false}),
                "email",
                None,
            ),
            (json!({"sub": ""}), "sub", None),
            (json!({"sub": "a\nb"}), "sub", None),
            (json!({"sub": 7}), "sub", None),
        ] {
            assert_eq!(
                name(claims.as_object().unwrap(), claim).ok().as_deref(),
                expected,
                "{claims}"
            );
        }
    }

    #[test]
    fn keys_come_only_over_tls_or_loopback() {
        assert!(secure_url("https://id.example.com").is_ok());
        assert!(secure_url("http://127.0.0.1:5556").is_ok());
        assert!(secure_url("http://id.example.com").is_err());
    }
}
