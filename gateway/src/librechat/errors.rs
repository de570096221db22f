//! Errors in LibreChat's form, which is `{"error": MESSAGE}`.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{
    HeaderValue, StatusCode,
    header::{CONTENT_LENGTH, RETRY_AFTER},
};
use serde_json::json;

use crate::http::Refusal;

/// Replaces the JSON-RPC body of a [`Refusal`].
pub async fn with_plain_body(response: Response) -> Response {
    let (mut parts, body) = response.into_parts();
    let Some(Refusal { message, .. }) = parts.extensions.remove() else {
        return Response::from_parts(parts, body);
    };
    if parts.status == StatusCode::SERVICE_UNAVAILABLE {
        let retry = parts.headers.entry(RETRY_AFTER);
        retry.or_insert(HeaderValue::from_static("5"));
    }
    let retry_after_seconds: Option<u32> =
        (parts.headers.get(RETRY_AFTER)).and_then(|value| value.to_str().ok()?.parse().ok());
    // Only with these very words does LibreChat tell the model how long to wait.
    let body = if parts.status == StatusCode::TOO_MANY_REQUESTS {
        json!({"error": "rate_limited", "message": message, "retry_after_seconds": retry_after_seconds})
    } else {
        json!({"error": message})
    };
    parts.headers.remove(CONTENT_LENGTH);
    Response::from_parts(parts, Json(body).into_response().into_body())
}

#[cfg(test)]
mod tests {
    use axum::body::to_bytes;
    use serde_json::Value;

    use super::*;

    #[tokio::test]
    async fn a_refusal_keeps_its_status_and_says_when_to_retry() {
        let busy = Refusal::busy(StatusCode::TOO_MANY_REQUESTS, "Full.");
        let limited =
            json!({"error": "rate_limited", "message": busy.message, "retry_after_seconds": 1});
        let gone = Refusal::new(StatusCode::NOT_FOUND, "Gone.");
        for (refusal, status, expected) in
            [(busy, 429, limited), (gone, 404, json!({"error": "Gone."}))]
        {
            let response = with_plain_body(refusal.into_response()).await;
            assert_eq!(response.status(), status);
            let body = to_bytes(response.into_body(), 1024).await.unwrap();
            assert_eq!(serde_json::from_slice::<Value>(&body).unwrap(), expected);
        }
    }
}
