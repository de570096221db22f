//! How the file routes answer an error.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header::RETRY_AFTER};
use sandglass_core::Error;
use serde_json::json;

use crate::http::status_of;

pub struct ErrorReply {
    pub status: StatusCode,
    pub message: String,
}

impl From<Error> for ErrorReply {
    fn from(error: Error) -> Self {
        Self {
            status: status_of(error.kind),
            message: error.message,
        }
    }
}

impl IntoResponse for ErrorReply {
    fn into_response(self) -> Response {
        let mut response = (
            self.status,
            Json(json!({"success": false, "message": self.message})),
        )
            .into_response();
        if self.status == StatusCode::SERVICE_UNAVAILABLE {
            response
                .headers_mut()
                .insert(RETRY_AFTER, HeaderValue::from_static("5"));
        }
        response
    }
}
