//! Every reply to a sandbox. None has a header or an error text from the mirror.

use bytes::Bytes;
use http::header::{ACCEPT_RANGES, ALLOW, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::ext::ReasonPhrase;
use sandglass_protocol::tunnel::Index;
use serde_json::json;

use crate::refusal::{Kind, Refusal};
use crate::{Body, pypi};

pub fn listing(index: Index, document: Bytes) -> Response<Body> {
    let content_type = match index {
        Index::Pypi => pypi::JSON,
        Index::Npm => "application/json",
    };
    whole(content_type, document)
}

/// Ranges are declined, because part of a file cannot be checked against its hash. uv learns that from
/// its HEAD request, and then reads the wheel from its start.
pub fn file(length: Option<u64>, body: Body) -> Response<Body> {
    let mut response = with_type("application/octet-stream", length, body);
    response
        .headers_mut()
        .insert(ACCEPT_RANGES, HeaderValue::from_static("none"));
    response
}

pub fn refusals(refusals: &[Refusal]) -> Response<Body> {
    whole("application/json", json!(refusals).to_string().into())
}

pub fn refusal(refusal: &Refusal) -> Response<Body> {
    let status = match refusal.kind {
        Kind::Unknown => StatusCode::NOT_FOUND,
        Kind::Denied | Kind::TooNew | Kind::AgeUnknown => StatusCode::FORBIDDEN,
        Kind::Unavailable => StatusCode::BAD_GATEWAY,
    };
    error(status, &refusal.message)
}

pub fn read_only() -> Response<Body> {
    let mut response = error(StatusCode::METHOD_NOT_ALLOWED, "The mirror is read-only.");
    response
        .headers_mut()
        .insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}

/// Puts the message where each installer looks: `error` for npm, RFC 9457's `detail` for uv, and the
/// status line for pip.
pub fn error(status: StatusCode, message: &str) -> Response<Body> {
    let problem = json!({"status": status.as_u16(), "detail": message, "error": message});
    let mut response = whole("application/problem+json", problem.to_string().into());
    *response.status_mut() = status;
    if let Ok(reason) = ReasonPhrase::try_from(message.as_bytes()) {
        response.extensions_mut().insert(reason);
    }
    response
}

fn whole(content_type: &'static str, bytes: Bytes) -> Response<Body> {
    let length = bytes.len() as u64;
    let body = Full::new(bytes).map_err(|never| match never {});
    with_type(content_type, Some(length), body.boxed_unsync())
}

fn with_type(content_type: &'static str, length: Option<u64>, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    if let Some(length) = length {
        response.headers_mut().insert(CONTENT_LENGTH, length.into());
    }
    response
}
