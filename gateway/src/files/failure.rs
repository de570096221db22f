//! One error type for tools and routes, so both give the same words for the same cause.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header::RETRY_AFTER};
use sandglass_crds::FileName;
use sandglass_store::{Error, Snapshot, Unresolved};
use serde_json::json;

use crate::tools::ToolError;

#[derive(Debug)]
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn busy(with: &str) -> Self {
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("Too many {with} are in progress. Try again shortly."),
        )
    }

    pub fn is_a_folder(name: &FileName) -> Self {
        Self::not_found(format!("\"{name}\" is a folder, not a file."))
    }

    /// Why `snapshot` has no file of this name.
    pub fn no_such_file(snapshot: &Snapshot, name: &FileName) -> Self {
        if snapshot.is_folder(name.as_str()) {
            Self::is_a_folder(name)
        } else {
            Self::missing(snapshot, "file", name)
        }
    }

    /// For a name that `snapshot` does not have at all. `kind` is what was looked for.
    pub fn missing(snapshot: &Snapshot, kind: &str, name: &FileName) -> Self {
        match snapshot.expiry_notice() {
            Some(notice) => Self::new(StatusCode::GONE, notice),
            None => Self::not_found(format!("This conversation has no {kind} named \"{name}\".")),
        }
    }
}

impl From<Unresolved> for Failure {
    fn from(cause: Unresolved) -> Self {
        Self::not_found(format!("That path cannot be used: {cause}."))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (status, advice) = match &error {
            Error::CallerFootprint(_) => (StatusCode::PAYLOAD_TOO_LARGE, ""),
            _ if error.is_limit() => (StatusCode::PAYLOAD_TOO_LARGE, " Delete files to make room."),
            Error::WrongSize { .. } => (StatusCode::BAD_REQUEST, ""),
            _ => {
                tracing::warn!(error = error.detail(), "a file store operation failed");
                (StatusCode::SERVICE_UNAVAILABLE, "")
            }
        };
        Self::new(status, format!("That did not work: {error}.{advice}"))
    }
}

impl From<Failure> for ToolError {
    fn from(failure: Failure) -> Self {
        Self::new(failure.message)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response =
            (self.status, Json(json!({"success": false, "message": self.message}))).into_response();
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("5"));
        }
        response
    }
}
