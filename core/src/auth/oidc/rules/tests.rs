use serde_json::json;

use super::*;
use crate::error::ErrorKind;

const PUBLIC_URL: &str = "https://run.test";

fn rules(settings: &Value, public_url: &str) -> anyhow::Result<Rules> {
    Rules::new(&serde_json::from_value(settings.clone())?, public_url)
}

/// The verdict on a token of `ada` for the gateway's URL, apart from `changes`.
fn judge(settings: &Value, changes: &Value) -> Result<String, ErrorKind> {
    let mut claims = Claims::from_iter([
        ("sub".into(), "ada".into()),
        ("aud".into(), format!("{PUBLIC_URL}/mcp").into()),
    ]);
    claims.extend(changes.as_object().expect("claims").clone());
    let rules = rules(settings, PUBLIC_URL).expect("valid settings");
    rules.caller_name(&claims).map_err(|error| error.kind)
}

#[test]
fn the_public_url_is_an_audience_beside_those_that_are_named() {
    for (settings, public_url, expected) in [
        (json!({"audience": "a"}), "", &["a"][..]),
        (json!({}), "https://run.test/", &["https://run.test/mcp"]),
        (
            json!({"audience": ["a", "b"]}),
            "https://Run.test:443/x",
            &[
                "https://run.test/x/mcp",
                "https://Run.test:443/x/mcp",
                "a",
                "b",
            ],
        ),
    ] {
        assert_eq!(rules(&settings, public_url).unwrap().audiences(), expected);
    }
}

#[test]
fn settings_that_admit_nobody_are_refused_by_name() {
    for (settings, public_url, cause) in [
        (json!({}), "", "publicUrl"),
        (json!({"audience": ""}), "", "publicUrl"),
        (
            json!({"requiredClaims": {"groups": []}}),
            PUBLIC_URL,
            "groups",
        ),
        (json!({"requiredScopes": ["a b"]}), PUBLIC_URL, "one scope"),
        (json!({"audience": 7}), PUBLIC_URL, "a string or a list"),
    ] {
        let error = rules(&settings, public_url).err().unwrap().to_string();
        assert!(error.contains(cause), "{settings}: {error}");
    }
}

#[test]
fn every_required_scope_must_be_granted_in_one_of_the_issuers_forms() {
    let settings = json!({"requiredScopes": ["run", "files"]});
    for (claims, is_admitted) in [
        (json!({"scope": "openid files run"}), true),
        (json!({"scp": "run files"}), true),
        (json!({"scp": ["run", "files"]}), true),
        (json!({"scope": "run"}), false),
        (json!({"scope": "running files"}), false),
        (json!({}), false),
    ] {
        let refusal = (!is_admitted).then_some(ErrorKind::NotEntitled);
        assert_eq!(judge(&settings, &claims).err(), refusal, "{claims}");
    }
}

#[test]
fn every_required_claim_must_have_an_accepted_value() {
    for (required, claims, is_admitted) in [
        (json!({"groups": "a"}), json!({"groups": ["b", "a"]}), true),
        (json!({"hd": ["a", "b"]}), json!({"hd": "b"}), true),
        (json!({"staff": "true"}), json!({"staff": true}), true),
        (
            json!({"realm.roles": "a"}),
            json!({"realm": {"roles": ["a"]}}),
            true,
        ),
        (
            json!({"https://x.test/r": "a"}),
            json!({"https://x.test/r": "a"}),
            true,
        ),
        (
            json!({"email": "a"}),
            json!({"email": "a", "email_verified": true}),
            true,
        ),
        (
            json!({"email": "a"}),
            json!({"email": "a", "email_verified": false}),
            false,
        ),
        (json!({"groups": "a"}), json!({"groups": "a b"}), false),
        (json!({"groups": "a"}), json!({"groups": []}), false),
        (json!({"groups": "null"}), json!({"groups": null}), false),
        (
            json!({"groups": "a", "hd": "b"}),
            json!({"groups": "a"}),
            false,
        ),
    ] {
        let verdict = judge(&json!({"requiredClaims": required}), &claims);
        let refusal = (!is_admitted).then_some(ErrorKind::NotEntitled);
        assert_eq!(verdict.err(), refusal, "{required} of {claims}");
    }
}

#[test]
fn an_id_token_passes_only_for_an_audience_that_is_named() {
    let settings = json!({"audience": "client"});
    for (claims, is_admitted) in [
        (json!({"nonce": "n"}), false),
        (json!({"at_hash": "h"}), false),
        (json!({"typ": "ID"}), false),
        (json!({"token_use": "id"}), false),
        (json!({"nonce": "n", "scope": "run"}), true),
        (json!({"at_hash": "h", "aud": ["other", "client"]}), true),
    ] {
        let refusal = (!is_admitted).then_some(ErrorKind::BadToken);
        assert_eq!(judge(&settings, &claims).err(), refusal, "{claims}");
    }
}

#[test]
fn a_claim_names_the_caller_under_a_prefix() {
    let email = |verified| json!({"email": "a@example.com", "email_verified": verified});
    for (claims, claim, expected) in [
        (json!({"sub": "default"}), "sub", Some("oidc:default")),
        (email(true), "email", Some("oidc:a@example.com")),
        (email(false), "email", None),
        (json!({"sub": ""}), "sub", None),
        (json!({"sub": "a\nb"}), "sub", None),
        (json!({"sub": 7}), "sub", None),
    ] {
        let name = judge(&json!({"callerClaim": claim}), &claims).ok();
        assert_eq!(name.as_deref(), expected, "{claims}");
    }
}
