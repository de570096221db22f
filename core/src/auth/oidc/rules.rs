//! Decides whether the claims of a verified token make a caller, and names it.

use anyhow::ensure;
use serde_json::Value;
use url::Url;

use crate::{
    auth::{
        denial::{bad_token, not_entitled},
        jwt::Claims,
    },
    error::Error,
    settings::OidcSettings,
};

const MAX_CLAIM_BYTES: usize = 255;
const UNVERIFIED_EMAIL: &str = "its email address is not verified";

pub struct Rules {
    settings: OidcSettings,
    /// The gateway's own URL, and those in the settings.
    audiences: Vec<String>,
}

impl Rules {
    /// MCP clients ask for a token for the URL that they call (RFC 8707). Only `public_url` can say what that is:
    /// going by the `Host` header would admit a token that was made for any other server.
    pub fn new(settings: &OidcSettings, public_url: &str) -> anyhow::Result<Self> {
        let mut audiences = Vec::new();
        if !public_url.is_empty() {
            let resource = format!("{}/mcp", public_url.trim_end_matches('/'));
            // Some clients send it as a URL parser writes it: with the host in lower case, and no default port.
            audiences.extend(Url::parse(&resource).map(String::from));
            audiences.push(resource);
        }
        audiences.extend_from_slice(&settings.audience.0);
        audiences.dedup();
        ensure!(
            !audiences.is_empty(),
            "gateway.auth.oidc.issuer needs gateway.publicUrl or gateway.auth.oidc.audience"
        );
        for (claim, accepted) in &settings.required_claims {
            ensure!(
                !accepted.0.is_empty(),
                "gateway.auth.oidc.requiredClaims accepts no value for {claim:?}"
            );
        }
        let is_one_word = |scope: &String| !scope.is_empty() && !scope.contains(' ');
        ensure!(
            settings.required_scopes.iter().all(is_one_word),
            "gateway.auth.oidc.requiredScopes must have one scope in each item"
        );
        Ok(Self {
            settings: settings.clone(),
            audiences,
        })
    }

    pub fn audiences(&self) -> &[String] {
        &self.audiences
    }

    pub fn caller_name(&self, claims: &Claims) -> Result<String, Error> {
        let settings = &self.settings;
        // Dex and Google sign nothing but ID tokens. An administrator admits those by naming a client as the audience.
        if is_id_token(claims) && !has_any(claims.get("aud"), &settings.audience.0) {
            return Err(bad_token("it is an ID token, and not an access token"));
        }
        let name = name(claims, &settings.caller_claim)?;
        let is_granted = |scope: &str| scopes(claims).any(|granted| granted == scope);
        if let Some(scope) = settings.required_scopes.iter().find(|it| !is_granted(it)) {
            return Err(not_entitled(format!("it lacks the scope `{scope}`")));
        }
        for (claim, accepted) in &settings.required_claims {
            let cause = match find(claims, claim) {
                None => format!("it has no `{claim}` claim"),
                _ if is_unverified_email(claims, claim) => UNVERIFIED_EMAIL.into(),
                value if has_any(value, &accepted.0) => continue,
                Some(_) => format!("its `{claim}` claim has none of the accepted values"),
            };
            return Err(not_entitled(cause));
        }
        Ok(name)
    }
}

/// Cognito and Keycloak say so. With other issuers, an ID token has claims that tie it to a sign-in, and no scope.
fn is_id_token(claims: &Claims) -> bool {
    let says = |claim, value| claims.get(claim).and_then(Value::as_str) == Some(value);
    let has_one_of = |names: &[&str]| names.iter().any(|name| claims.contains_key(*name));
    says("token_use", "id")
        || says("typ", "ID")
        || (has_one_of(&["nonce", "at_hash", "c_hash"]) && !has_one_of(&["scope", "scp"]))
}

/// RFC 9068 has them in `scope`, with spaces between. Entra ID uses `scp`, and Okta a list in `scp`.
fn scopes(claims: &Claims) -> impl Iterator<Item = &str> {
    ["scope", "scp"]
        .into_iter()
        .flat_map(|claim| items(claims.get(claim)))
        .filter_map(Value::as_str)
        .flat_map(|text| text.split(' '))
}

/// The claim with exactly this name, as Auth0's are URLs. Failing that, dots lead into objects.
fn find<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    claims.get(name).or_else(|| {
        let mut path = name.split('.');
        let outermost = claims.get(path.next()?)?;
        path.try_fold(outermost, |value, field| value.get(field))
    })
}

fn has_any(claim: Option<&Value>, accepted: &[String]) -> bool {
    items(claim).iter().any(|item| match item {
        Value::String(text) => accepted.contains(text),
        Value::Bool(_) | Value::Number(_) => accepted.contains(&item.to_string()),
        _ => false,
    })
}

/// The items of a claim that is a list, and otherwise the claim alone.
fn items(claim: Option<&Value>) -> &[Value] {
    match claim {
        Some(Value::Array(items)) => items,
        Some(one) => std::slice::from_ref(one),
        None => &[],
    }
}

/// With some issuers, people can give themselves any address.
fn is_unverified_email(claims: &Claims, claim: &str) -> bool {
    claim == "email" && claims.get("email_verified").is_some_and(|it| it != true)
}

fn name(claims: &Claims, claim: &str) -> Result<String, Error> {
    if is_unverified_email(claims, claim) {
        return Err(bad_token(UNVERIFIED_EMAIL));
    }
    (claims.get(claim).and_then(Value::as_str))
        .filter(|value| {
            (1..=MAX_CLAIM_BYTES).contains(&value.len()) && !value.contains(char::is_control)
        })
        .map(|value| format!("oidc:{value}"))
        .ok_or_else(|| bad_token(format!("it has no `{claim}` claim that can name a caller")))
}

#[cfg(test)]
mod tests;
