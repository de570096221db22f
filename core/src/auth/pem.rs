//! Reads a public key as `openssl pkey -pubout` writes it (RFC 7468, section 13).
//!
//! For the two kinds of key that are taken, the DER in front of the key itself always has the same form.

use base64::{Engine, engine::general_purpose::STANDARD};
use jsonwebtoken::{Algorithm, DecodingKey};

/// All that comes before the key's 32 bytes (RFC 8410).
const ED25519_HEADER: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const ED25519_BYTES: usize = 32;
/// Names RSA (RFC 3279). The 4 bytes before it and the 5 after it only frame what follows them.
const RSA_ALGORITHM: &[u8] = b"\x30\x0d\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00";
/// A modulus of 2048 bits and the usual exponent, encoded.
const MIN_RSA_BYTES: usize = 270;

/// The key, and the one algorithm that it is to be used with.
pub fn public_key(pem: &str) -> Option<(Algorithm, DecodingKey)> {
    let base64: String = pem
        .trim()
        .strip_prefix("-----BEGIN PUBLIC KEY-----")?
        .strip_suffix("-----END PUBLIC KEY-----")?
        .split_whitespace()
        .collect();
    let der = STANDARD.decode(base64).ok()?;
    if let Some(key) = der.strip_prefix(ED25519_HEADER) {
        return (key.len() == ED25519_BYTES)
            .then(|| (Algorithm::EdDSA, DecodingKey::from_ed_der(key)));
    }
    let key = der.get(4..)?.strip_prefix(RSA_ALGORITHM)?.get(5..)?;
    (key.len() >= MIN_RSA_BYTES).then(|| (Algorithm::RS256, DecodingKey::from_rsa_der(key)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ED25519: &str = "MCowBQYDK2VwAyEABWMRolCQdZlnA1dxZtwvD/PIzSye5bP3iCx/VMqvDxk=";
    const RSA_2048: &str =
        "MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEAu7h1hJFdOl4Wt4BCuOIjW0DSprfdpM1F0ort+BEsu7pS
        4M84/J/B6vcwHycdy9RBb5bhzh0wG8PjcVQXfTMFOcGhXXZPhrrgeDOSy1NvWiALC37jC7utY2q/kWu+WgS44zFG
        +CFdQp02TwMg95mTHCpp3qIw8TWXvctTjt2pEpVR1Jp8NmevIfDMicsP5et2noR/2xW7g+lRxQbGNM8iqunw1MTu
        aXXgCDev9Yjl9+OlN+bN2XRApXV48Q2OgVmFCrg1PQzawHDivKX4ha5LySBcnAsMN/zc64oGDrl5rS275Y8BLEc+
        KxMty82d8CqHq8wxKHdIQf6TJUv5ts2dwQIDAQAB";
    const RSA_1024: &str =
        "MIGfMA0GCSqGSIb3DQEBAQUAA4GNADCBiQKBgQC9r3TMzlweqf2+G4g+ooNWx74C2fOoUMnseYP05tcDfcGZavpo
        JFRvasYOE1iT+SUDwd72EOy/K02bGeUeVqw31oF6+BCBGnwcst8lmF36SMNWocKZJvWlHAG0WznvDtlK+pPRxBKm
        3HyVoRtLaST23a+kWJojIqYo0NfL4GsLjwIDAQAB";
    const P_256: &str =
        "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEyysybEhJLxxw99vi09itr+RU7UOtu7om1Cc/qEvpBkBIuT0Sng4U
        xe/tiERcaoAgZmqcDTcJbY4/AX7M2W8TBA==";

    #[test]
    fn only_ed25519_and_strong_rsa_public_keys_are_taken() {
        for (label, base64, expected) in [
            ("PUBLIC KEY", ED25519, Some(Algorithm::EdDSA)),
            ("PUBLIC KEY", RSA_2048, Some(Algorithm::RS256)),
            ("PUBLIC KEY", RSA_1024, None),
            ("PUBLIC KEY", P_256, None),
            ("PUBLIC KEY", &ED25519[..40], None),
            ("PUBLIC KEY", "", None),
            ("PRIVATE KEY", ED25519, None),
        ] {
            let pem = format!("-----BEGIN {label}-----\r\n{base64}\n-----END {label}-----\n");
            let algorithm = public_key(&pem).map(|(algorithm, _)| algorithm);
            assert_eq!(algorithm, expected, "{pem}");
        }
    }
}
