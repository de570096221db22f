//! Downloading, listing, describing and deleting the files of a storage session.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Query, State},
    response::Response,
};
use http::HeaderMap;
use sandglass_core::{
    Error, Requester,
    workspaces::{IdentifiedFile, mime_type},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::identity::FromLibreChat;
use crate::{
    app::App,
    http::{Refusal, download::respond},
};

#[derive(Deserialize)]
pub struct FilePath {
    session: String,
    file: String,
}

#[derive(Deserialize)]
pub struct ListQuery {
    detail: Option<String>,
    /// The agent that the files belong to.
    entity_id: Option<String>,
}

pub async fn download(
    State(app): State<Arc<App>>,
    request: FromLibreChat,
    Path(path): Path<FilePath>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let (requester, found) = find(&app, &request, &path).await?;
    let download = app
        .workspaces()?
        .download(&requester, &path.session, found.name.as_str())
        .await?;
    Ok(respond(download, &headers, Refusal::new).await?)
}

pub async fn describe(
    State(app): State<Arc<App>>,
    request: FromLibreChat,
    Path(path): Path<FilePath>,
) -> Result<Json<Value>, Refusal> {
    let (_, found) = find(&app, &request, &path).await?;
    Ok(Json(description(&path.session, &found)))
}

pub async fn delete(
    State(app): State<Arc<App>>,
    request: FromLibreChat,
    Path(path): Path<FilePath>,
) -> Result<Json<Value>, Refusal> {
    let (requester, found) = find(&app, &request, &path).await?;
    let message = app
        .workspaces()?
        .delete(&requester, &path.session, found.name.as_str(), false)
        .await?;
    Ok(Json(
        json!({"message": message, "session_id": path.session, "fileId": found.id}),
    ))
}

/// LibreChat asks this to learn which files it must upload again. A session that does not exist has no files.
pub async fn list(
    State(app): State<Arc<App>>,
    request: FromLibreChat,
    Path(session): Path<String>,
    Query(query): Query<ListQuery>,
) -> Result<Json<Vec<Value>>, Refusal> {
    // An agent's files may be wanted for anyone who uses that agent, and only their uploader's runs would find them.
    // So LibreChat is made to upload them again, which it does as the user who needs them.
    if query.entity_id.is_some() && !request.names_user() {
        return Ok(Json(Vec::new()));
    }
    let files = app
        .workspaces()?
        .identified_files(&request.user_for(&session)?, &session)
        .await?;
    let shown = |file| match query.detail.as_deref() {
        Some("summary" | "full") => description(&session, file),
        Some("normalized") => {
            let mut described = description(&session, file);
            described["name"] = json!(file.name);
            described
        }
        _ => object_name(&session, file).into(),
    };
    Ok(Json(files.iter().map(shown).collect()))
}

async fn find(
    app: &App,
    request: &FromLibreChat,
    path: &FilePath,
) -> Result<(Requester, IdentifiedFile), Error> {
    let requester = request.user_for(&path.session)?;
    let found = app
        .workspaces()?
        .file_by_id(&requester, &path.session, &path.file)
        .await?;
    Ok((requester, found))
}

/// Has the fields of all levels of detail, under each name that some version of LibreChat reads.
fn description(session: &str, found: &IdentifiedFile) -> Value {
    json!({
        "name": object_name(session, found),
        "id": found.id,
        "fileId": found.id,
        "storage_session_id": session,
        "originalFilename": found.name,
        "metadata": {"original-filename": found.name},
        "size": found.file.size,
        "contentType": mime_type(found.name.as_str()),
        "etag": found.file.sha256,
        "lastModified": format!("{:.3}", found.file.modified),
    })
}

/// LibreChat finds a file in a list by this.
fn object_name(session: &str, found: &IdentifiedFile) -> String {
    format!("{session}/{}", found.id)
}
