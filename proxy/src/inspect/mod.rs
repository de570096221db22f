//! A connection whose requests the proxy reads, because a rule has a credential, methods or paths.
//!
//! The proxy ends the program's TLS with a certificate from its [`Authority`], and opens its own to the host.
//! Bodies stream through. A redirect goes back to the program, so its next hop is checked like any connection.

mod authority;
pub mod headers;
mod rejection;
mod trust;
mod upstream;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use rustls::Side;
use rustls::crypto::CryptoProvider;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio_rustls::TlsAcceptor;

pub use self::authority::Authority;
pub use self::rejection::Rejection;
pub use self::trust::{Trust, verify_host};
use self::upstream::{Link, Upstream};
use crate::credential::CredentialHeader;
use crate::host::Host;
use crate::meter::{Meter, MeteredStream};
use crate::proxy::Proxy;
use crate::transport;
use crate::tunnel::Destination;

/// The first byte of every TLS connection. No HTTP method starts with it.
const TLS_HANDSHAKE: u8 = 0x16;
/// How much of a refused request's body is read, and for how long.
const MAX_DISCARD_BYTES: usize = 1024 * 1024;
const DISCARD_TIME: Duration = Duration::from_secs(2);

type Body = Either<Incoming, Full<Bytes>>;

/// What the program speaks.
enum Scheme {
    Http,
    Https { server_name: Option<Host> },
}

struct Connection<'a> {
    proxy: &'a Proxy,
    meter: &'a Meter,
    destination: &'a Destination,
    scheme: Scheme,
    /// HTTP/1.1 has one request at a time, so nothing waits for these locks.
    upstream: Mutex<Upstream<'a>>,
    /// The program's side and the host's, once the host has agreed to a WebSocket.
    upgrade: Mutex<Option<(OnUpgrade, OnUpgrade)>>,
}

pub async fn serve(
    proxy: &Proxy,
    meter: &Meter,
    destination: &Destination,
    mut stream: MeteredStream,
    dialled: TcpStream,
) -> anyhow::Result<()> {
    let is_tls = stream.peek().await? == Some(TLS_HANDSHAKE);
    let likely = destination.route.first_tls().filter(|_| is_tls);
    let upstream = Upstream::new(&*proxy.network, destination, dialled, likely);
    let connection = |scheme| Connection {
        proxy,
        meter,
        destination,
        scheme,
        upstream: Mutex::new(upstream),
        upgrade: Mutex::default(),
    };
    if !is_tls {
        return connection(Scheme::Http).serve(stream).await;
    }
    let authority = proxy.authority.as_ref().context("there is no authority")?;
    let acceptor = TlsAcceptor::from(authority.server_config(&destination.host)?);
    let stream = acceptor
        .accept_with(stream, |tls| {
            tls.set_buffer_limit(Some(transport::TLS_BUFFER_BYTES))
        })
        .await?;
    let (_, tls) = stream.get_ref();
    let server_name = tls.server_name().and_then(|name| name.parse().ok());
    connection(Scheme::Https { server_name })
        .serve(stream)
        .await
}

impl Connection<'_> {
    async fn serve(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> anyhow::Result<()> {
        transport::http_server()
            .serve_connection(TokioIo::new(stream), service_fn(|it| self.handle(it)))
            .with_upgrades()
            .await?;
        let Some((program, host)) = self.upgrade.lock().await.take() else {
            return Ok(());
        };
        Ok(transport::splice(TokioIo::new(program.await?), TokioIo::new(host.await?)).await?)
    }

    /// An error closes the program's connection without a response.
    async fn handle(&self, request: Request<Incoming>) -> hyper::Result<Response<Body>> {
        self.meter.requests.fetch_add(1, Relaxed);
        let (head, body) = request.into_parts();
        let summary = rejection::summary(&self.destination.host, &head);
        let mut upstream = self.upstream.lock().await;
        let rejection = match self.prepare(&head, &mut upstream).await {
            Ok((link, credential)) => match self.forward(head, body, link, credential).await {
                Ok(response) => {
                    self.proxy.metrics.count_request("forwarded");
                    return Ok(response.map(Either::Left));
                }
                // The host closed a kept connection as the request went out. HTTP clients know when to retry
                // after that, so the program gets to see the same.
                Err(error) if link.is_reused() => {
                    self.proxy.metrics.count_request("host_closed");
                    return Err(error);
                }
                Err(error) => Rejection::NoResponse(error),
            },
            Err(rejection) => {
                self.meter.refused_requests.fetch_add(1, Relaxed);
                discard(&head, body).await;
                rejection
            }
        };
        self.proxy.metrics.count_request(rejection.reason());
        Ok(rejection.response(&summary).map(Either::Right))
    }

    /// Checks the request against the rules, and gives the connection to send it on and the credential to add.
    async fn prepare<'u>(
        &self,
        head: &Parts,
        upstream: &'u mut Upstream<'_>,
    ) -> Result<(&'u mut Link, Option<CredentialHeader>), Rejection> {
        let Destination {
            host,
            address,
            route,
        } = self.destination;
        let is_tls = match &self.scheme {
            Scheme::Http => false,
            Scheme::Https { server_name } if server_name.as_ref() == Some(host) => true,
            Scheme::Https { .. } => return Err(Rejection::ServerName),
        };
        let rule = route.rule_for(is_tls, &head.method, head.uri.path())?;
        headers::check_host(head, host, address.port())?;
        let credential = match &rule.credential {
            Some(credential) => Some(credential.read().await?),
            None => None,
        };
        let link = upstream.link(is_tls.then(|| rule.tls.clone())).await?;
        Ok((link, credential))
    }

    async fn forward(
        &self,
        mut head: Parts,
        body: Incoming,
        link: &mut Link,
        credential: Option<CredentialHeader>,
    ) -> hyper::Result<Response<Incoming>> {
        let upgrade = head.extensions.remove::<OnUpgrade>();
        let upgrade = upgrade.filter(|_| headers::is_websocket(&head.headers));
        headers::rewrite_request(&mut head);
        if let Some(credential) = &credential {
            credential.add_to(&mut head.headers);
        }
        let mut response = link.send(Request::from_parts(head, body)).await?;
        if let Some(program) = upgrade
            && response.status() == StatusCode::SWITCHING_PROTOCOLS
            && headers::is_websocket(response.headers())
        {
            *self.upgrade.lock().await = Some((program, hyper::upgrade::on(&mut response)));
        }
        headers::rewrite_response(&mut response);
        if let Some(credential) = &credential {
            credential.remove_echoes(response.headers_mut());
        }
        Ok(response)
    }
}

#[allow(deprecated, reason = "the workspace builds only this provider")]
fn provider(side: Side) -> Arc<CryptoProvider> {
    use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};

    // Left to itself, rustls prefers P-384. That is slow, and costs a round trip, as peers begin with X25519.
    let kx_groups = match side {
        Side::Client => vec![X25519, SECP256R1, SECP384R1],
        // A server ignores the order.
        Side::Server => vec![X25519, SECP256R1],
    };
    Arc::new(CryptoProvider {
        kx_groups,
        ..rustls::crypto::ring::default_provider()
    })
}

/// Reads a refused request's body. Closing with unread bytes resets the connection, and the program would miss the cause.
async fn discard(head: &Parts, body: Incoming) {
    // With `Expect`, the program waits for our word before it sends the body.
    if !head.headers.contains_key(http::header::EXPECT) {
        let mut body = Limited::new(body, MAX_DISCARD_BYTES);
        let read_all = async { while let Some(Ok(_)) = body.frame().await {} };
        let _ = tokio::time::timeout(DISCARD_TIME, read_all).await;
    }
}
