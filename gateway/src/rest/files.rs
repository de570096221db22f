//! A conversation's files.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Query, Request, State},
    response::Response,
};
use http::{HeaderMap, StatusCode};
use sandglass_core::workspaces::ListRequest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::IntoParams;

use super::{problem::Problem, tool_callers};
use crate::{
    app::App,
    http::{Admitted, download::respond, upload::receive},
    wire::{entry::FileEntry, file_list::FileList, output::without_nulls},
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct FilePath {
    /// The conversation_id.
    id: String,
    /// The file's path within /data.
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// Lists only what is in this folder, at any depth.
    folder: Option<String>,
    /// Lists only files that match this glob, such as `*.csv`.
    pattern: Option<String>,
    /// To go on with a long list: the last reply's `next_offset`.
    offset: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DeleteQuery {
    /// Deletes a folder with everything in it.
    #[serde(default, deserialize_with = "tool_callers::any_case")]
    recursive: Option<bool>,
}

#[derive(Serialize, JsonSchema)]
pub struct StoredFile {
    /// What happened.
    message: String,
    /// The conversation that has the file.
    conversation_id: String,
    /// The file, with its download link.
    file: FileEntry,
}

/// List files
///
/// Lists the files in a conversation's /data by name, with sizes and download links.
#[utoipa::path(
    get,
    path = "/v1/conversations/{id}/files",
    params(("id" = String, Path, description = "The conversation_id."), ListQuery),
    responses((status = 200, description = "A page of files.", body = ref("#/components/schemas/FileList"), content_type = "application/json")),
)]
pub async fn list_files(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Path(id): Path<String>,
    Query(query): Query<ListQuery>,
) -> Result<Json<Value>, Problem> {
    let workspaces = app.workspaces()?;
    workspaces.check_exists(&admitted.requester, &id).await?;
    let request = ListRequest {
        folder: query.folder.as_deref(),
        pattern: query
            .pattern
            .as_deref()
            .filter(|pattern| !pattern.is_empty()),
        offset: query.offset.unwrap_or(0),
    };
    let listing = workspaces.list(&admitted.requester, &id, request).await?;
    Ok(Json(without_nulls(&FileList::of(&listing))))
}

/// Download a file
///
/// Gives the content of a file in a conversation's /data.
#[utoipa::path(
    get,
    path = "/v1/conversations/{id}/files/{*name}",
    params(FilePath),
    responses(
        (status = 200, description = "The file, with the media type that its name suggests.", content(
            (ref("#/components/schemas/Content") = "application/octet-stream"),
            (ref("#/components/schemas/Content") = "*/*"),
        )),
        (status = 206, description = "The part that `Range` asked for.", content(
            (ref("#/components/schemas/Content") = "application/octet-stream"),
            (ref("#/components/schemas/Content") = "*/*"),
        )),
        (status = 304, description = "It has the ETag that `If-None-Match` gave."),
    ),
)]
pub async fn read_file(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Path(FilePath { id, name }): Path<FilePath>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let download = app
        .workspaces()?
        .download(&admitted.requester, &id, &name)
        .await?;
    Ok(respond(download, &headers, Problem::new).await?)
}

/// Upload a file
///
/// Stores the body as a file in a conversation's /data, and replaces a file of the same name. The body
/// is the file's bytes, so a model that calls this as a tool must write files with execute_code instead.
#[utoipa::path(
    put,
    path = "/v1/conversations/{id}/files/{*name}",
    params(FilePath),
    request_body(content = ref("#/components/schemas/Content"), content_type = "application/octet-stream"),
    responses((status = 200, description = "It is stored.", body = ref("#/components/schemas/StoredFile"), content_type = "application/json")),
)]
pub async fn upload_file(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Path(FilePath { id, name }): Path<FilePath>,
    mut request: Request,
) -> axum::response::Result<Json<StoredFile>> {
    if tool_callers::may_be_arguments(&request) {
        let body = std::mem::take(request.body_mut());
        let body = app.requests.read(&admitted.permit, body).await?;
        tool_callers::check_is_not_arguments(&body, &id, &name).map_err(Problem::from)?;
        *request.body_mut() = body.into();
    }
    let workspaces = app.workspaces().map_err(Problem::from)?;
    let requester = &admitted.requester;
    let saved = receive(
        workspaces,
        workspaces.upload(requester, &id, &name),
        request,
    )
    .await
    .map_err(Problem::from)?;
    let file = (&workspaces.link_to(&saved, &requester.base_url)).into();
    Ok(Json(StoredFile {
        message: saved.message,
        conversation_id: id,
        file,
    }))
}

/// Delete a file
///
/// Deletes one file from a conversation's /data, or with `recursive` a folder.
#[utoipa::path(
    delete,
    path = "/v1/conversations/{id}/files/{*name}",
    params(FilePath, DeleteQuery),
    responses((status = 204, description = "It is deleted.")),
)]
pub async fn delete_file(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Path(FilePath { id, name }): Path<FilePath>,
    Query(query): Query<DeleteQuery>,
) -> Result<StatusCode, Problem> {
    let is_recursive = query.recursive.unwrap_or(false);
    app.workspaces()?
        .delete(&admitted.requester, &id, &name, is_recursive)
        .await?;
    Ok(StatusCode::NO_CONTENT)
}
