//! The keys that the tests sign with, and tokens like LibreChat's.

use std::time::UNIX_EPOCH;

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use rcgen::{KeyPair, PKCS_ED25519, SigningKey};
use sandglass_e2e::{Program, Value, json};
use tokio::sync::OnceCell;

/// rcgen can sign with an RSA key, but cannot make one.
const NEW_RSA_KEY: &str =
    "const { privateKey } = crypto.generateKeyPairSync('rsa', { modulusLength: 2048 });
    privateKey.export({ type: 'pkcs8', format: 'der' }).toString('base64')";

pub struct Keys {
    pub ed25519: KeyPair,
    pub rsa: KeyPair,
}

/// The same for all tests, so that they share one rollout.
pub async fn keys() -> &'static Keys {
    static KEYS: OnceCell<Keys> = OnceCell::const_new();
    let new = async || {
        let rsa = Program::new("node").args(["--print", NEW_RSA_KEY]);
        let rsa = STANDARD.decode(rsa.ok().await.trim()).expect("base64");
        Keys {
            ed25519: new_ed25519(),
            rsa: KeyPair::try_from(rsa).expect("an RSA key"),
        }
    };
    KEYS.get_or_init(new).await
}

pub fn new_ed25519() -> KeyPair {
    KeyPair::generate_for(&PKCS_ED25519).expect("a key")
}

/// A token for `user`, with `changes` over its claims.
pub fn token(key: &KeyPair, user: &str, changes: &Value) -> String {
    let now = UNIX_EPOCH.elapsed().expect("a sane clock").as_secs();
    let mut claims = json!({
        "iss": "librechat", "aud": "codeapi", "sub": user, "tenant_id": "legacy", "role": "USER",
        "iat": now, "nbf": now, "exp": now + 300, "principal_source": "librechat_jwt",
    });
    for (name, value) in changes.as_object().expect("claims") {
        claims[name] = value.clone();
    }
    let is_ed25519 = key.algorithm() == &PKCS_ED25519;
    let algorithm = if is_ed25519 { "EdDSA" } else { "RS256" };
    let header = json!({"alg": algorithm, "typ": "JWT", "kid": "lc-codeapi-2026-05"});
    let signed = [header, claims]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let signature = key.sign(signed.as_bytes()).expect("a signature");
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
}
