//! Files over plain HTTP, for what is too large for a tool call or meant for a person.

mod download;
mod error;
mod page;
mod upload;

use std::sync::Arc;

use axum::{
    Router,
    middleware::map_response,
    routing::{get, put},
};

use crate::{app::App, http::download::contain};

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
