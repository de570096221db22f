//! TLS towards a host: whom the proxy trusts, and the handshake.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore, Side};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::{Rejection, provider};
use crate::host::Host;
use crate::transport;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// The system's authorities, to which a rule may add its own.
pub struct Trust {
    roots: RootCertStore,
    config: Arc<ClientConfig>,
}

impl Trust {
    pub fn system() -> Self {
        let found = rustls_native_certs::load_native_certs();
        for error in &found.errors {
            tracing::warn!(%error, "cannot load some of the system's certificates");
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(found.certs);
        Self {
            config: client_config(roots.clone()),
            roots,
        }
    }

    /// `bundle` is PEM, or empty for the system's authorities alone.
    pub fn with_bundle(&self, bundle: &str) -> anyhow::Result<Arc<ClientConfig>> {
        if bundle.trim().is_empty() {
            return Ok(self.config.clone());
        }
        let mut roots = self.roots.clone();
        for certificate in CertificateDer::pem_slice_iter(bundle.as_bytes()) {
            roots.add(certificate?)?;
        }
        ensure!(
            roots.len() > self.roots.len(),
            "it has no certificate in PEM"
        );
        Ok(client_config(roots))
    }
}

fn client_config(roots: RootCertStore) -> Arc<ClientConfig> {
    let mut config = ClientConfig::builder_with_provider(provider(Side::Client))
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions")
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Arc::new(config)
}

/// Starts TLS on `stream`, which succeeds only if the server proves that it is `host`.
pub async fn verify_host(
    config: &Arc<ClientConfig>,
    host: &Host,
    stream: TcpStream,
) -> Result<TlsStream<TcpStream>, Rejection> {
    let handshake = async {
        let name = ServerName::try_from(host.to_string()).map_err(io::Error::other)?;
        let connecting = TlsConnector::from(config.clone()).connect_with(name, stream, |tls| {
            tls.set_buffer_limit(Some(transport::TLS_BUFFER_BYTES));
        });
        tokio::time::timeout(HANDSHAKE_TIME, connecting).await?
    };
    handshake.await.map_err(Rejection::Tls)
}
