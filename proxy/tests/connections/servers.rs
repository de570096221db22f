//! The hosts that tests reach through the proxy, and an HTTP client to reach them with.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use http::request::Parts;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, KeyUsagePurpose};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use tokio_util::either::Either;

use crate::harness::{HOST, in_time, listen};

#[allow(deprecated, reason = "the workspace builds only this provider")]
fn provider() -> Arc<CryptoProvider> {
    use rustls::crypto::ring::kx_group::{SECP256R1, SECP384R1, X25519};

    Arc::new(CryptoProvider {
        // OpenSSL's order.
        kx_groups: vec![X25519, SECP256R1, SECP384R1],
        ..rustls::crypto::ring::default_provider()
    })
}

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn key_pem(&self) -> String {
        self.0.key().serialize_pem()
    }

    fn acceptor(&self, host: &str) -> TlsAcceptor {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([host.into()]).unwrap();
        let leaf = params.signed_by(&key, &self.0).unwrap();
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        Arc::new(
            config
                .with_single_cert(vec![leaf.into()], key.into())
                .unwrap(),
        )
        .into()
    }

    /// The settings of a client that trusts this authority alone.
    pub fn client_config(&self) -> ClientConfig {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth()
    }
}

pub async fn start_tls(config: ClientConfig, stream: TcpStream) -> TlsStream<TcpStream> {
    let name = ServerName::try_from(HOST).unwrap();
    in_time(TlsConnector::from(Arc::new(config)).connect(name, stream))
        .await
        .unwrap()
}

/// Starts a server on loopback that gives each connection to `handle`.
pub async fn tcp<F>(handle: impl Fn(TcpStream) -> F + Send + 'static) -> SocketAddr
where
    F: Future<Output: Send> + Send + 'static,
{
    let listener = listen().await;
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(handle(stream));
        }
    });
    address
}

pub async fn echo() -> SocketAddr {
    tcp(echo_on).await
}

async fn echo_on(stream: impl AsyncRead + AsyncWrite) -> std::io::Result<()> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    tokio::io::copy(&mut reader, &mut writer).await?;
    writer.shutdown().await
}

/// A server of HTTPS and plain HTTP on one port. It streams each request's body back.
pub struct Api {
    pub address: SocketAddr,
    pub authority: Authority,
    pub requests: Arc<Mutex<Vec<Parts>>>,
}

impl Api {
    /// `name` is what its certificate is for.
    pub async fn start(name: &str) -> Self {
        let authority = Authority::new();
        let acceptor = authority.acceptor(name);
        let requests = Arc::<Mutex<Vec<Parts>>>::default();
        let seen = requests.clone();
        let address = tcp(move |stream| serve(stream, acceptor.clone(), seen.clone())).await;
        Self {
            address,
            authority,
            requests,
        }
    }

    /// The `Authorization` headers of each request so far.
    pub fn credentials(&self) -> Vec<String> {
        let of = |request: &Parts| {
            let values = request.headers.get_all("authorization").iter();
            values.map(|it| it.to_str().unwrap()).collect()
        };
        self.requests.lock().unwrap().iter().map(of).collect()
    }
}

async fn serve(
    stream: TcpStream,
    acceptor: TlsAcceptor,
    seen: Arc<Mutex<Vec<Parts>>>,
) -> anyhow::Result<()> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    let stream = match first {
        [0x16] => Either::Left(acceptor.accept(stream).await?),
        _ => Either::Right(stream),
    };
    let service =
        service_fn(|request| std::future::ready(Ok::<_, Infallible>(respond(request, &seen))));
    let connection =
        hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
    Ok(connection.with_upgrades().await?)
}

fn respond(mut request: Request<Incoming>, seen: &Mutex<Vec<Parts>>) -> Response<Incoming> {
    let response = Response::builder();
    let response = match request.uri().path() {
        "/redirect" => response
            .status(302)
            .header("location", "https://other.example.com/"),
        "/close" => response.header("connection", "close"),
        "/headers" => {
            let credential = request.headers()["authorization"].to_str().unwrap();
            response
                .header("x-echo", credential.replace("Bearer", "token"))
                .header("x-other", "kept")
        }
        _ if request.headers().contains_key("upgrade") => {
            let upgrade = hyper::upgrade::on(&mut request);
            tokio::spawn(async { echo_on(TokioIo::new(upgrade.await.unwrap())).await });
            response
                .status(101)
                .header("upgrade", &request.headers()["upgrade"])
        }
        _ => response,
    };
    let (head, body) = request.into_parts();
    seen.lock().unwrap().push(head);
    response.body(body).unwrap()
}

pub struct Client(pub SendRequest<Body>);

impl Client {
    pub async fn new(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Self {
        let (sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream))
            .await
            .unwrap();
        tokio::spawn(connection.with_upgrades());
        Self(sender)
    }

    /// Sends a request such as `GET /`, for [`HOST`] unless `headers` name another.
    pub async fn send(
        &mut self,
        line: &str,
        headers: &[(&'static str, &str)],
        body: Body,
    ) -> Response<Incoming> {
        let (method, uri) = line.split_once(' ').unwrap();
        let mut request = Request::builder()
            .method(method)
            .uri(uri)
            .header("host", HOST)
            .body(body)
            .unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        in_time(self.0.ready()).await.unwrap();
        in_time(self.0.send_request(request)).await.unwrap()
    }

    /// The response's status, a space, and its body.
    pub async fn text(&mut self, line: &str, headers: &[(&'static str, &str)]) -> String {
        text(self.send(line, headers, Body::empty()).await).await
    }
}

pub async fn text(response: Response<Incoming>) -> String {
    let status = response.status().as_u16();
    let body = in_time(response.into_body().collect())
        .await
        .unwrap()
        .to_bytes();
    format!("{status} {}", String::from_utf8_lossy(&body))
}
