//! Makes programs trust the proxy's certificate authority. Runtimes read these settings once, as they start.

use std::{fs, io};

use sandglass_protocol::JOB_DIR;

/// Where distributions keep the public authorities.
const SYSTEM_BUNDLES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
];
/// Each names a file that replaces the public authorities: for OpenSSL and Go, requests, curl, and git.
const BUNDLE_VARIABLES: [&str; 4] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
];

/// Writes the certificate files, and gives the variables that name them.
pub fn add_authority(certificate: &str) -> io::Result<Vec<(String, String)>> {
    let (own, bundle) = (
        format!("{JOB_DIR}/proxy-ca.crt"),
        format!("{JOB_DIR}/ca-bundle.crt"),
    );
    fs::write(&own, certificate)?;
    // Node and Bun add this file to the authorities that they have built in.
    let mut variables = vec![("NODE_EXTRA_CA_CERTS".to_owned(), own)];

    let image_bundle = std::env::var("SSL_CERT_FILE").ok();
    let mut candidates = image_bundle.as_deref().into_iter().chain(SYSTEM_BUNDLES);
    // In an image without a bundle, libraries have their own, which ours alone must not replace.
    if let Some(public) = candidates.find_map(|path| fs::read(path).ok()) {
        fs::write(
            &bundle,
            [&public, b"\n".as_slice(), certificate.as_bytes()].concat(),
        )?;
        variables.extend(BUNDLE_VARIABLES.map(|name| (name.to_owned(), bundle.clone())));
    }
    Ok(variables)
}
