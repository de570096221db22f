//! `GET /files/{token}/{name}`. The token is the only credential.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    response::Response,
};
use http::HeaderMap;

use super::error::ErrorReply;
use crate::{app::App, http::download::respond};

pub async fn download(
    State(app): State<Arc<App>>,
    Path((token, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<Response, ErrorReply> {
    let download = app.workspaces()?.download_by_link(&token, &name).await?;
    Ok(respond(download, &headers, |status, message| ErrorReply {
        status,
        message,
    })
    .await?)
}
