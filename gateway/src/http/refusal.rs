//! The one shape of every request that is turned away before a tool sees it.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderName, HeaderValue, StatusCode, header::RETRY_AFTER};
use rmcp::model::{ErrorCode, RequestId};
use sandglass_core::Error;
use serde_json::{Value, json, value::RawValue};

use super::status::status_of;

const MAX_ID_BYTES: usize = 1024;

/// An HTTP error with a JSON-RPC body, so that both a person with curl and an MCP client see the cause.
///
/// Its response also has it as an extension, for a door that gives errors another body.
#[derive(Debug, Clone)]
pub struct Refusal {
    status: StatusCode,
    code: ErrorCode,
    pub message: String,
    id: Option<RequestId>,
    header: Option<Box<(HeaderName, HeaderValue)>>,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let code = if status.is_server_error() {
            ErrorCode::INTERNAL_ERROR
        } else {
            ErrorCode::INVALID_REQUEST
        };
        Self {
            status,
            code,
            message: message.into(),
            id: None,
            header: None,
        }
    }

    /// A passing overload. Nothing was run.
    pub fn busy(status: StatusCode, cause: &str) -> Self {
        Self::new(
            status,
            format!("{cause} Nothing was run. Retry in 1 second."),
        )
        .with_header(RETRY_AFTER, HeaderValue::from_static("1"))
    }

    pub fn with_code(self, code: ErrorCode) -> Self {
        Self { code, ..self }
    }

    pub fn with_header(self, name: HeaderName, value: HeaderValue) -> Self {
        Self {
            header: Some(Box::new((name, value))),
            ..self
        }
    }

    pub fn answering(self, id: Option<&RawValue>) -> Self {
        let id = id.map(RawValue::get).filter(|id| id.len() <= MAX_ID_BYTES);
        Self {
            id: id.and_then(|id| serde_json::from_str(id).ok()),
            ..self
        }
    }

    pub fn body(&self) -> Value {
        json!({"jsonrpc": "2.0", "id": self.id, "error": {"code": self.code, "message": self.message}})
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(status_of(error.kind), error.message)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        response
            .headers_mut()
            .extend(self.header.clone().map(|header| *header));
        response.extensions_mut().insert(self);
        response
    }
}
