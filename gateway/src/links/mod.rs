//! Files over plain HTTP, for what is too large for a tool call or meant for a person.

mod download;
mod error;
mod page;
mod range;
mod upload;

use std::sync::Arc;

use axum::{
    Router,
    middleware::map_response,
    response::Response,
    routing::{get, put},
};
use http::{HeaderValue, header};

use crate::app::App;

pub fn routes() -> Router<Arc<App>> {
    let link = || {
        get(page::show)
            .put(upload::by_link)
            .post(upload::wrong_method)
    };
    Router::new()
        .route("/files/{token}/{*name}", get(download::download))
        .route(
            "/conversations/{id}/files/{*name}",
            put(upload::by_caller).post(upload::wrong_method),
        )
        .route("/upload/{token}/", link())
        .route("/upload/{token}/{*name}", link())
        .route_layer(map_response(contain))
}

/// Files are written by untrusted code, and their URLs are secrets. So no response may run as a page of this
/// origin, be taken for another type, or pass its URL on.
async fn contain(mut response: Response) -> Response {
    for (name, value) in [
        (
            header::CONTENT_SECURITY_POLICY,
            "sandbox; default-src 'none'; style-src 'unsafe-inline'",
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "private, no-cache"),
    ] {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}
