//! Every cause for which the proxy answers a request itself, and what the program then reads.

use std::io;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;

use crate::credential::CredentialError;
use crate::host::Host;
use crate::path::PathError;

#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error("the TLS server name (SNI) is missing or names another host")]
    ServerName,
    #[error("the Host header or the URL is missing or names another host or port")]
    HostHeader,
    #[error("no rule allows plain HTTP to this host, so use HTTPS")]
    PlainHttp,
    #[error("no rule allows this method")]
    Method,
    #[error("no rule allows this method with this path")]
    Path,
    #[error("{0}, so no rule's paths can match it")]
    AmbiguousPath(PathError),
    #[error("the rule's credential is not usable: {0}")]
    Credential(#[from] CredentialError),
    #[error("the host could not be reached ({0})")]
    Unreachable(io::ErrorKind),
    #[error(
        "TLS to the host failed ({0}); if a private authority signed its certificate, the rule needs a caBundle"
    )]
    Tls(io::Error),
    /// hyper's text is fixed, and holds nothing of the request or the response.
    #[error("the host gave no valid response ({0})")]
    NoResponse(hyper::Error),
}

impl Rejection {
    /// The cause in one word, for metrics.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::ServerName => "server_name",
            Self::HostHeader => "host_header",
            Self::PlainHttp => "plain_http",
            Self::Method => "method",
            Self::Path => "path",
            Self::AmbiguousPath(_) => "ambiguous_path",
            Self::Credential(_) => "credential",
            Self::Unreachable(_) => "unreachable",
            Self::Tls(_) => "tls",
            Self::NoResponse(_) => "no_response",
        }
    }

    /// `request` is the request's [`summary`].
    pub fn response(&self, request: &str) -> Response<Full<Bytes>> {
        let (status, verb) = match self {
            Self::Credential(_) | Self::Unreachable(_) | Self::Tls(_) | Self::NoResponse(_) => {
                (StatusCode::BAD_GATEWAY, "could not complete")
            }
            _ => (StatusCode::FORBIDDEN, "refused"),
        };
        let text = format!("The Sandglass proxy {verb} {request}: {self}.\n");
        let mut response = Response::new(Full::from(text));
        *response.status_mut() = status;
        let plain_text = HeaderValue::from_static("text/plain; charset=utf-8");
        response.headers_mut().insert(CONTENT_TYPE, plain_text);
        response
    }
}

/// Names a request without its query, which often holds secrets.
pub fn summary(host: &Host, request: &Parts) -> String {
    format!("{} {host}{}", request.method, request.uri.path())
}
