//! Requests to the administrator's mirror, and to the hosts that it keeps its files on.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use backon::Retryable;
use http::StatusCode;
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, LOCATION};
use reqwest::{Certificate, Response};
use tokio::time::timeout;
use url::{Host, Url};

use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::settings::IndexSettings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the mirror may be silent before a listing. After that, an older listing may stand in.
const LISTING_WAIT: Duration = Duration::from_secs(8);
/// How long it may be silent before a file, or within any answer. Nexus sends nothing of a file that is new to it
/// until it has fetched all of it. uv gives up after 30 seconds, and would then not learn the cause.
const READ_TIMEOUT: Duration = Duration::from_secs(25);
/// Installers in a sandbox do not try again, so that they fail at once without network. The proxy does it for them.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(600)];
const MAX_REDIRECTS: usize = 5;
const MAX_IDLE_CONNECTIONS_PER_HOST: usize = 16;

/// What is asked for.
#[derive(Clone, Copy)]
pub enum Wanted {
    Listing { accept: &'static str },
    File,
}

pub struct Upstream {
    /// The configured address, ending in a slash.
    base: Url,
    client: reqwest::Client,
    credentials: Option<Credentials>,
}

impl Upstream {
    pub fn new(settings: &IndexSettings, secrets_dir: &Path) -> anyhow::Result<Self> {
        let base = parse_base(&settings.url)?;
        let roots = Certificate::from_pem_bundle(settings.ca_bundle.as_bytes())
            .context("caBundle is not PEM")?;
        ensure!(
            settings.ca_bundle.is_empty() || !roots.is_empty(),
            "caBundle has no certificate in it"
        );
        let credentials = match settings.existing_secret.as_str() {
            "" => None,
            secret => Some(Credentials::new(secrets_dir, secret)?),
        };

        // reqwest takes its cryptography from the process. An error means that it is there already.
        #[allow(deprecated, reason = "the workspace builds only this provider")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("sandglass/", env!("CARGO_PKG_VERSION")))
            .tls_certs_merge(roots)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS_PER_HOST);
        if is_loopback(&base) {
            // An HTTP proxy cannot reach this Pod's loopback.
            builder = builder.no_proxy();
        }
        let client = builder.build().context("cannot make an HTTP client")?;
        Ok(Self {
            base,
            client,
            credentials,
        })
    }

    /// The address of a path under the configured one.
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path()));
        url
    }

    /// Follows redirects, tries again after a passing failure, and returns only an answer of 200.
    pub async fn get(&self, url: &Url, wanted: Wanted) -> Result<Response, Failure> {
        (|| self.follow(url, wanted))
            .retry(RETRY_PAUSES.into_iter())
            .when(Failure::is_passing)
            .await
    }

    /// Credentials go to the configured origin alone. Once a request has left that origin they are gone for
    /// good, so another host cannot steer them to a path of its choice.
    async fn follow(&self, url: &Url, wanted: Wanted) -> Result<Response, Failure> {
        let (accept, encoding, wait) = match wanted {
            Wanted::Listing { accept } => (accept, "gzip", LISTING_WAIT),
            Wanted::File => ("*/*", "identity", READ_TIMEOUT),
        };
        let mut url = restore_tls(&self.base, url.clone());
        let mut credentials = self.credentials.as_ref();
        for _ in 0..=MAX_REDIRECTS {
            credentials = credentials.filter(|_| url.origin() == self.base.origin());
            let mut request = self
                .client
                .get(url.clone())
                .header(ACCEPT, accept)
                .header(ACCEPT_ENCODING, encoding);
            if let Some(credentials) = credentials {
                request = request.header(AUTHORIZATION, credentials.header().await?);
            }
            let response = timeout(wait, request.send())
                .await
                .map_err(|_| Failure::TimedOut)??;
            match response.status() {
                StatusCode::OK => return Ok(response),
                StatusCode::NOT_FOUND | StatusCode::GONE => return Err(Failure::NotFound),
                status if status.is_redirection() => {
                    let location = response
                        .headers()
                        .get(LOCATION)
                        .and_then(|value| value.to_str().ok());
                    url = location
                        .and_then(|location| redirect(&self.base, &url, location))
                        .ok_or(Failure::BadRedirect)?;
                }
                status => return Err(Failure::Status(status)),
            }
        }
        Err(Failure::BadRedirect)
    }
}

/// Resolves a link that the mirror wrote. Only HTTP and HTTPS are followed, and without user info.
pub fn resolve(base: &Url, link: &str) -> Option<Url> {
    let mut url = base.join(link).ok().filter(is_http)?;
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    Some(url)
}

/// A mirror behind a reverse proxy that ends TLS often writes `http://` in links to itself. Such a link would be
/// followed in the clear and without the credentials.
fn restore_tls(base: &Url, link: Url) -> Url {
    let is_to_itself = link.scheme() == "http"
        && link.host() == base.host()
        && link
            .port()
            .is_none_or(|port| Some(port) == base.port_or_known_default());
    if base.scheme() != "https" || !is_to_itself {
        return link;
    }
    let mut restored = base.clone();
    restored.set_path(link.path());
    restored.set_query(link.query());
    restored
}

/// A redirect may not drop TLS, because listings have the hashes that all else is checked by.
fn redirect(base: &Url, from: &Url, location: &str) -> Option<Url> {
    let to = restore_tls(base, resolve(from, location)?);
    (from.scheme() == "http" || to.scheme() == "https").then_some(to)
}

/// No error repeats the address, which may have a password in it.
fn parse_base(text: &str) -> anyhow::Result<Url> {
    let mut url = Url::parse(text).context("url is not an address")?;
    ensure!(is_http(&url), "url must start with https:// or http://");
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "url must not have a user name or password in it; put them in a Secret, and name that in existingSecret"
    );
    ensure!(
        url.query().is_none() && url.fragment().is_none(),
        "url must not have a query or a fragment"
    );
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    Ok(url)
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_stays_on_http_and_keeps_tls() {
        for (from, location, expected) in [
            ("https://a.example/x/", "../y", Some("https://a.example/y")),
            (
                "http://a.example/",
                "https://b.example/",
                Some("https://b.example/"),
            ),
            (
                "https://a.example/",
                "//u:p@b.example/",
                Some("https://b.example/"),
            ),
            ("https://a.example/", "http://a.example/", None),
            (
                "https://m.example/",
                "http://m.example/x?y",
                Some("https://m.example/x?y"),
            ),
            (
                "https://m.example/",
                "http://m.example:443/",
                Some("https://m.example/"),
            ),
            ("https://m.example/", "http://m.example:8081/", None),
            ("http://a.example/", "file:///x", None),
        ] {
            let base = "https://m.example/simple/".parse().unwrap();
            let to = redirect(&base, &from.parse().unwrap(), location);
            assert_eq!(to.as_ref().map(Url::as_str), expected, "{location}");
        }
    }
}
