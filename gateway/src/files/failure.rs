//! One error type for tools and routes, so both give the same words for the same cause.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header::RETRY_AFTER};
use sandglass_crds::FileName;
use sandglass_store::{Error, Snapshot};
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

    /// Why `snapshot` has no file of this name.
    pub fn no_such_file(snapshot: &Snapshot, name: &FileName) -> Self {
        if let Some(notice) = snapshot.expiry_notice() {
            return Self::new(StatusCode::GONE, notice);
        }
        let is_folder = snapshot.directories().contains(name)
            || snapshot.files().keys().chain(snapshot.directories()).any(|other| name.contains(other));
        Self::not_found(if is_folder {
            format!("\"{name}\" is a folder, not a file.")
        } else {
            format!("This conversation has no file named \"{name}\".")
        })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (status, advice) = match &error {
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
