//! The web server's certificate, and the authority that signs it.

use std::fs;
use std::path::Path;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use sandglass_crds::names::sha256_hex;

pub struct Certificates {
    /// The authority's certificate, as PEM text.
    pub authority: String,
    /// The path of a PEM file with the server's key and certificate.
    pub identity: String,
}

impl Certificates {
    /// They are made once and kept in `folder`. The authority is among the chart's values, so a new one would
    /// cost a rollout.
    pub fn for_hosts(hosts: &[&str], folder: &Path) -> Self {
        let folder = folder.join(format!(
            "tls-{}",
            &sha256_hex(hosts.join(" ").as_bytes())[..8]
        ));
        let (authority, identity) = (folder.join("authority.pem"), folder.join("identity.pem"));
        if !authority.exists() {
            let (authority_text, identity_text) =
                issue(hosts).expect("the certificates can be made");
            fs::create_dir_all(&folder)
                .and_then(|()| fs::write(&identity, identity_text))
                .and_then(|()| fs::write(&authority, authority_text))
                .expect("the certificates can be saved");
        }
        Self {
            authority: fs::read_to_string(authority).expect("the authority was saved"),
            identity: identity.display().to_string(),
        }
    }
}

/// Gives a new authority's certificate, and the server's key and certificate.
fn issue(hosts: &[&str]) -> Result<(String, String), rcgen::Error> {
    let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256);
    let mut authority = CertificateParams::default();
    authority
        .distinguished_name
        .push(DnType::CommonName, super::AUTHORITY_NAME);
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

    let mut server =
        CertificateParams::new(hosts.iter().map(ToString::to_string).collect::<Vec<_>>())?;
    // Python 3.13 refuses a certificate without it.
    server.use_authority_key_identifier_extension = true;
    let key = new_key()?;
    let certificate = server.signed_by(&key, &authority)?;
    Ok((authority.pem(), key.serialize_pem() + &certificate.pem()))
}
