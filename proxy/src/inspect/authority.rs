//! The certificate authority that sandboxes trust. It signs a leaf for each host whose TLS the proxy ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::Context;
use rcgen::{
    CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::{ServerConfig, Side};

use super::provider;
use crate::host::Host;

const HOUR: Duration = Duration::from_secs(3600);
/// A leaf is valid from a little before it was made, since nodes' clocks differ.
const BACKDATE: Duration = HOUR;
const VALIDITY: Duration = HOUR.saturating_mul(24);
const REUSE_TIME: Duration = HOUR;
/// A wildcard rule lets a program ask for any number of names.
const MAX_LEAVES: usize = 256;
const MAX_COMMON_NAME_BYTES: usize = 64;

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    leaves: Mutex<HashMap<Host, Leaf>>,
}

struct Leaf {
    config: Arc<ServerConfig>,
    made: SystemTime,
}

impl Authority {
    /// Takes the certificate and its PKCS #8 key, both in PEM.
    pub fn new(certificate: &[u8], key: &[u8]) -> anyhow::Result<Self> {
        let certificate = CertificateDer::from_pem_slice(certificate).context("tls.crt")?;
        // The parser's error can quote a line of the key, so it is left out.
        let key = PrivateKeyDer::from_pem_slice(key)
            .ok()
            .context("tls.key has no key in PEM")?;
        let key_pair = KeyPair::try_from(&key).context("tls.key is not a PKCS #8 key")?;
        let issuer = Issuer::from_ca_cert_der(&certificate, key_pair).context("tls.crt")?;
        server_config(certificate, key).context("tls.key is not the key of tls.crt")?;
        Ok(Self {
            issuer,
            leaves: Mutex::default(),
        })
    }

    /// The settings with which the proxy answers as `host`.
    pub fn server_config(&self, host: &Host) -> anyhow::Result<Arc<ServerConfig>> {
        let mut leaves = self.leaves.lock().unwrap_or_else(PoisonError::into_inner);
        let is_fresh = |leaf: &&Leaf| leaf.made.elapsed().is_ok_and(|age| age < REUSE_TIME);
        if let Some(leaf) = leaves.get(host).filter(is_fresh) {
            return Ok(leaf.config.clone());
        }
        // Signing takes well under a millisecond, so it is not worth choosing which leaves to keep.
        if leaves.len() >= MAX_LEAVES {
            leaves.clear();
        }
        let made = SystemTime::now();
        let key = KeyPair::generate()?;
        let certificate = leaf_params(host, made)?.signed_by(&key, &self.issuer)?;
        let config = Arc::new(server_config(certificate.into(), key.into())?);
        leaves.insert(
            host.clone(),
            Leaf {
                config: config.clone(),
                made,
            },
        );
        Ok(config)
    }
}

fn leaf_params(host: &Host, now: SystemTime) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new([host.to_string()])?;
    params.not_before = (now - BACKDATE).into();
    params.not_after = (now + VALIDITY).into();
    params.distinguished_name = DistinguishedName::new();
    params
        .distinguished_name
        .push(DnType::OrganizationName, "Sandglass");
    if host.as_str().len() <= MAX_COMMON_NAME_BYTES {
        params
            .distinguished_name
            .push(DnType::CommonName, host.as_str());
    }
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    // Python 3.13 and later verify strictly, and refuse a leaf without this.
    params.use_authority_key_identifier_extension = true;
    Ok(params)
}

fn server_config(
    certificate: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
) -> Result<ServerConfig, rustls::Error> {
    let mut config = ServerConfig::builder_with_provider(provider(Side::Server))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    // Resuming would save little inside a cluster, and each leaf would need a cache of sessions.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn authority_with(other_key: Option<KeyPair>) -> anyhow::Result<Authority> {
        let key = KeyPair::generate()?;
        let certificate = CertificateParams::default().self_signed(&key)?.pem();
        let key = other_key.unwrap_or(key).serialize_pem();
        Authority::new(certificate.as_bytes(), key.as_bytes())
    }

    #[test]
    fn leaves_are_reused_and_bounded() {
        let authority = authority_with(None).unwrap();
        let config = |n| {
            authority
                .server_config(&format!("h{n}.test").parse().unwrap())
                .unwrap()
        };
        assert!(Arc::ptr_eq(&config(0), &config(0)));
        for n in 0..=MAX_LEAVES {
            config(n);
        }
        assert!(authority.leaves.lock().unwrap().len() <= MAX_LEAVES);
    }

    #[test]
    fn another_certificates_key_is_refused() {
        let error = authority_with(KeyPair::generate().ok()).err().unwrap();
        assert_eq!(error.to_string(), "tls.key is not the key of tls.crt");
    }
}
