//! Verifies a signed JWT (RFC 7519) against a published key (RFC 7517), on the ring that TLS already uses.
//!
//! Only public-key algorithms exist here, and the key's type decides which apply, so a token cannot talk its
//! way into `none` or a shared secret.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use ring::signature::{
    self as algorithms, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

/// Allows for clocks that differ between the issuer and the cluster.
const LEEWAY_SECONDS: f64 = 30.0;

pub type Claims = Map<String, Value>;

/// A token that is well formed, and so far unverified.
pub struct Jwt<'a> {
    header: Header,
    claims: Claims,
    signed: &'a str,
    signature: Vec<u8>,
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    /// Extensions that a verifier must understand. None is understood here.
    crit: Option<Value>,
}

/// A public key as an issuer publishes it. Members that its type does not use are empty.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Jwk {
    kid: Option<String>,
    r#use: Option<String>,
    alg: Option<String>,
    kty: String,
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("none of the issuer's keys signed it")]
    Signature,
    #[error("its issuer is not {0:?}")]
    Issuer(String),
    #[error("its audience is not {0:?}")]
    Audience(String),
    #[error("it has no expiry")]
    NoExpiry,
    #[error("it has expired")]
    Expired,
    #[error("it is not valid yet")]
    Early,
}

impl<'a> Jwt<'a> {
    pub fn parse(token: &'a str) -> Option<Self> {
        let (signed, signature) = token.rsplit_once('.')?;
        let (header, claims) = signed.split_once('.')?;
        let header = json::<Header>(header).filter(|header| header.crit.is_none())?;
        Some(Self {
            header,
            claims: json(claims)?,
            signed,
            signature: decode(signature)?,
        })
    }

    /// Unverified, so it only decides who is asked to check the token.
    pub fn claimed_issuer(&self) -> Option<&str> {
        self.claims.get("iss")?.as_str()
    }

    /// The claims, if one of `keys` signed them for `audience` and they hold at `now`, in Unix seconds.
    pub fn verify(
        &self,
        keys: &[Jwk],
        issuer: &str,
        audience: &str,
        now: f64,
    ) -> Result<&Claims, Fault> {
        if !keys.iter().any(|key| self.is_signed_by(key).is_some()) {
            return Err(Fault::Signature);
        }
        if self.claimed_issuer() != Some(issuer) {
            return Err(Fault::Issuer(issuer.to_owned()));
        }
        match self.claims.get("aud") {
            Some(Value::String(only)) if only == audience => {}
            Some(Value::Array(all)) if all.iter().any(|one| one == audience) => {}
            _ => return Err(Fault::Audience(audience.to_owned())),
        }
        if self
            .claims
            .get("exp")
            .and_then(Value::as_f64)
            .ok_or(Fault::NoExpiry)?
            + LEEWAY_SECONDS
            <= now
        {
            return Err(Fault::Expired);
        }
        if self
            .claims
            .get("nbf")
            .is_some_and(|nbf| nbf.as_f64().is_none_or(|nbf| nbf - LEEWAY_SECONDS > now))
        {
            return Err(Fault::Early);
        }
        Ok(&self.claims)
    }

    fn is_signed_by(&self, key: &Jwk) -> Option<()> {
        let Header { alg, kid, .. } = &self.header;
        let meant_for_it = (kid.is_none() || *kid == key.kid)
            && key.alg.as_ref().is_none_or(|only| only == alg)
            && key.r#use.as_ref().is_none_or(|purpose| purpose == "sig");
        if !meant_for_it {
            return None;
        }
        let (message, signature) = (self.signed.as_bytes(), self.signature.as_slice());
        let rsa = |parameters| {
            let (n, e) = (decode(&key.n)?, decode(&key.e)?);
            // Some issuers publish the modulus with a sign byte, which ring refuses.
            let n = n.strip_prefix(&[0]).unwrap_or(&n);
            RsaPublicKeyComponents { n, e: &e }
                .verify(parameters, message, signature)
                .ok()
        };
        let curve = |algorithm: &'static dyn VerificationAlgorithm, point: Vec<u8>| {
            UnparsedPublicKey::new(algorithm, point)
                .verify(message, signature)
                .ok()
        };
        let uncompressed = || Some([vec![4], decode(&key.x)?, decode(&key.y)?].concat());
        match (key.kty.as_str(), key.crv.as_str(), alg.as_str()) {
            ("RSA", _, "RS256") => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA256),
            ("RSA", _, "RS384") => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA384),
            ("RSA", _, "RS512") => rsa(&algorithms::RSA_PKCS1_2048_8192_SHA512),
            ("RSA", _, "PS256") => rsa(&algorithms::RSA_PSS_2048_8192_SHA256),
            ("RSA", _, "PS384") => rsa(&algorithms::RSA_PSS_2048_8192_SHA384),
            ("RSA", _, "PS512") => rsa(&algorithms::RSA_PSS_2048_8192_SHA512),
            ("EC", "P-256", "ES256") => {
                curve(&algorithms::ECDSA_P256_SHA256_FIXED, uncompressed()?)
            }
            ("EC", "P-384", "ES384") => {
                curve(&algorithms::ECDSA_P384_SHA384_FIXED, uncompressed()?)
            }
            ("OKP", "Ed25519", "EdDSA") => curve(&algorithms::ED25519, decode(&key.x)?),
            _ => None,
        }
    }
}

fn decode(part: &str) -> Option<Vec<u8>> {
    URL_SAFE_NO_PAD.decode(part).ok()
}

fn json<T: DeserializeOwned>(part: &str) -> Option<T> {
    serde_json::from_slice(&decode(part)?).ok()
}

#[cfg(test)]
mod tests {
    use ring::{
        hmac,
        signature::{Ed25519KeyPair, KeyPair},
    };
    use serde_json::json;

    use super::*;

    fn pair(seed: u8) -> Ed25519KeyPair {
        Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap()
    }

    fn signer(seed: u8) -> impl Fn(&[u8]) -> Vec<u8> {
        move |message| pair(seed).sign(message).as_ref().to_vec()
    }

    /// Verifies at time 1000, against the key of seed 1.
    fn check(
        header: &Value,
        claims: &Value,
        sign: impl Fn(&[u8]) -> Vec<u8>,
    ) -> Option<Result<(), Fault>> {
        let signed = [header, claims]
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let token = format!(
            "{signed}.{}",
            URL_SAFE_NO_PAD.encode(sign(signed.as_bytes()))
        );
        let x = URL_SAFE_NO_PAD.encode(pair(1).public_key());
        let key =
            serde_json::from_value(json!({"kid": "1", "kty": "OKP", "crv": "Ed25519", "x": x}))
                .unwrap();
        Some(
            Jwt::parse(&token)?
                .verify(&[key], "issuer", "us", 1000.0)
                .map(drop),
        )
    }

    fn claims() -> Value {
        json!({"iss": "issuer", "aud": ["other", "us"], "exp": 2000})
    }

    #[test]
    fn issuer_audience_and_expiry_must_be_present_and_right() {
        for (name, value, expected) in [
            ("aud", json!("us"), Ok(())),
            ("exp", json!(980), Ok(())),
            ("nbf", json!(1020), Ok(())),
            ("iss", json!("another"), Err(Fault::Issuer("issuer".into()))),
            ("iss", Value::Null, Err(Fault::Issuer("issuer".into()))),
            ("aud", json!(["other"]), Err(Fault::Audience("us".into()))),
            ("aud", Value::Null, Err(Fault::Audience("us".into()))),
            ("exp", json!(970), Err(Fault::Expired)),
            ("exp", json!("2000"), Err(Fault::NoExpiry)),
            ("exp", Value::Null, Err(Fault::NoExpiry)),
            ("nbf", json!(1031), Err(Fault::Early)),
            ("nbf", json!("0"), Err(Fault::Early)),
        ] {
            let mut claims = claims();
            claims[name] = value;
            claims
                .as_object_mut()
                .unwrap()
                .retain(|_, value| !value.is_null());
            assert_eq!(
                check(&json!({"alg": "EdDSA"}), &claims, signer(1)),
                Some(expected),
                "{claims}"
            );
        }
    }

    #[test]
    fn only_the_issuers_private_key_can_sign() {
        let public_as_secret = hmac::Key::new(hmac::HMAC_SHA256, pair(1).public_key().as_ref());
        let with_hmac = |message: &[u8]| hmac::sign(&public_as_secret, message).as_ref().to_vec();
        let refused = Some(Err(Fault::Signature));
        assert_eq!(
            check(&json!({"alg": "EdDSA", "kid": "1"}), &claims(), signer(1)),
            Some(Ok(()))
        );
        assert_eq!(
            check(&json!({"alg": "EdDSA", "kid": "2"}), &claims(), signer(1)),
            refused
        );
        assert_eq!(
            check(&json!({"alg": "EdDSA"}), &claims(), signer(2)),
            refused
        );
        assert_eq!(
            check(&json!({"alg": "HS256"}), &claims(), with_hmac),
            refused
        );
        assert_eq!(
            check(&json!({"alg": "none"}), &claims(), |_| Vec::new()),
            refused
        );
        assert_eq!(
            check(
                &json!({"alg": "EdDSA", "crit": ["b64"]}),
                &claims(),
                signer(1)
            ),
            None
        );
    }
}
