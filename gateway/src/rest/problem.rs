//! Errors as RFC 9457 problems.

use axum::{
    Json,
    body::to_bytes,
    extract::Request,
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{
    HeaderValue, StatusCode,
    header::{CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER},
};
use sandglass_core::Error;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    http::{Refusal, status_of},
    wire::output::without_nulls,
};

pub const MEDIA_TYPE: &str = "application/problem+json";
const RETRY_SECONDS: u32 = 5;
/// Far more than axum says about a request that it cannot parse.
const MAX_FOREIGN_BYTES: usize = 4096;

/// Why a request failed. No code was run.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    /// Always `about:blank`: the status says what kind of problem it is.
    r#type: &'static str,
    /// The name of the status.
    title: &'static str,
    /// The HTTP status.
    status: u16,
    /// The cause, and what to do about it.
    detail: String,
    /// For a run that was refused: `Rejected` or `Unavailable`.
    pub outcome: Option<String>,
    /// The name of that run's Execution, if one was made.
    pub execution: Option<String>,
    /// When to try again, as in the `Retry-After` header.
    pub retry_after_seconds: Option<u32>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: String) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail,
            outcome: None,
            execution: None,
            retry_after_seconds: (status == StatusCode::SERVICE_UNAVAILABLE)
                .then_some(RETRY_SECONDS),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::new(status_of(error.kind), error.message)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let retry = self
            .retry_after_seconds
            .map(|seconds| [(RETRY_AFTER, HeaderValue::from(seconds))]);
        (
            status,
            [(CONTENT_TYPE, MEDIA_TYPE)],
            retry,
            Json(without_nulls(&self)),
        )
            .into_response()
    }
}

/// Gives a problem's body to every error of this door that no handler made: a refusal by the checks that all doors
/// share, an unknown route or method, or a path or query that does not parse.
pub async fn errors_as_problems(request: Request, next: Next) -> Response {
    let is_ours = matches!(
        request.uri().path().split('/').nth(1),
        Some("v1" | "openapi.json")
    );
    let response = next.run(request).await;
    let is_problem = response
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|kind| kind == MEDIA_TYPE);
    if !is_ours || is_problem || response.status() < StatusCode::BAD_REQUEST {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let detail = match parts.extensions.remove::<Refusal>() {
        Some(refusal) => refusal.message,
        None if parts.status == StatusCode::METHOD_NOT_ALLOWED => {
            "This route does not take that method.".into()
        }
        None => {
            String::from_utf8_lossy(&to_bytes(body, MAX_FOREIGN_BYTES).await.unwrap_or_default())
                .into()
        }
    };
    let retry_after_seconds = parts
        .headers
        .get(RETRY_AFTER)
        .and_then(|it| it.to_str().ok()?.parse().ok());
    let problem = Problem {
        retry_after_seconds,
        ..Problem::new(parts.status, detail)
    };
    parts.headers.remove(CONTENT_LENGTH);
    parts
        .headers
        .insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    Response::from_parts(parts, problem.into_response().into_body())
}
