//! The chart's values, and the Secrets, that point the proxy at the servers.

use serde_json::{Value, json};

use super::{FRONT_PORT, NPM_HOST, PYPI_HOST, Upstreams, indexes};
use crate::kubectl;

/// The rule set that has every rule.
pub const RULE_SET: &str = "apis";
/// What the proxy sends `api.public.test` as a bearer token. The tests know every secret by this shape.
pub const API_CREDENTIAL: &str = "credential-5eed1e55";
/// The Secret whose `key` the proxy sends `plain.public.test` as `X-Api-Key`.
pub const PLAIN_SECRET: &str = "test-plain";
/// The port that the rule for `*.db.private.test` opens. A test starts its own server there.
pub const DATABASE_PORT: u16 = 18432;

const API_SECRET: &str = "test-api";
const MIRROR_SECRET: &str = "test-mirror";

impl Upstreams {
    /// Both mirrors, and [`RULE_SET`], which no allowance has yet. They are the same in every test run.
    pub fn values(&self) -> Value {
        let mirror = |host: &str, path: &str| {
            json!({
                "url": format!("https://{host}:{FRONT_PORT}{path}"),
                "existingSecret": MIRROR_SECRET,
                "caBundle": self.authority,
                "deny": ["tiny-denied"],
            })
        };
        let bearer = json!({"secret": API_SECRET, "key": "key", "prefix": "Bearer "});
        let api_key = json!({"secret": PLAIN_SECRET, "key": "key", "header": "X-Api-Key"});
        let rules = json!([
            {
                "hosts": ["api.public.test"], "ports": [443], "methods": ["GET", "POST"], "paths": ["/v1/*"],
                "credential": bearer, "caBundle": self.authority,
            },
            {"hosts": ["plain.public.test"], "ports": [80], "credential": api_key, "allowPlainHttp": true},
            {"hosts": ["files.public.test", "*.files.public.test"], "ports": [80, 443]},
            // The doctor would rightly fail these three, but it tries no host of a wildcard.
            {"hosts": ["*.untrusted.public.test"], "ports": [443], "credential": bearer},
            {"hosts": ["*.closed.private.test"], "ports": [FRONT_PORT]},
            {"hosts": ["*.db.private.test"], "ports": [DATABASE_PORT], "allowPrivate": true},
        ]);
        json!({
            "packages": {"pypi": mirror(PYPI_HOST, "/simple"), "npm": mirror(NPM_HOST, "")},
            "egress": {"ruleSets": {RULE_SET: rules}},
        })
    }
}

/// Makes the Secrets that the values name.
pub(super) async fn create_secrets() {
    let login = json!({"username": indexes::USER, "password": indexes::PASSWORD});
    tokio::join!(
        apply_secret(MIRROR_SECRET, login),
        apply_secret(API_SECRET, json!({"key": API_CREDENTIAL})),
        apply_secret(PLAIN_SECRET, json!({"key": "credential-0000f1a7"})),
    );
}

/// Creates or changes a Secret of the release's namespace.
pub async fn apply_secret(name: &str, data: Value) {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
    kubectl(&["apply", "--filename=-"])
        .stdin(secret.to_string())
        .ok()
        .await;
}
