//! `PUT` of a raw body, by a caller with a token or by whoever holds an upload link.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Request, State},
};
use http::{StatusCode, header};
use sandglass_core::{
    Error,
    workspaces::{Saved, Upload, Workspaces},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::ErrorReply;
use crate::{
    app::App,
    http::{Authenticated, upload::receive},
};

#[derive(Deserialize)]
pub struct LinkPath {
    token: String,
    name: Option<String>,
}

impl LinkPath {
    pub async fn upload(&self, workspaces: &Workspaces) -> Result<Option<Upload>, Error> {
        workspaces
            .upload_by_link(&self.token, self.name.as_deref())
            .await
    }
}

pub async fn by_caller(
    State(app): State<Arc<App>>,
    Authenticated(requester): Authenticated,
    Path((conversation, name)): Path<(String, String)>,
    request: Request,
) -> Result<Json<Value>, ErrorReply> {
    let workspaces = app.workspaces()?;
    let saved = receive(
        workspaces,
        workspaces.upload(&requester, &conversation, &name),
        request,
    )
    .await?;
    let file = workspaces.link_to(&saved, &requester.base_url);
    Ok(Json(
        json!({"success": true, "message": saved.message, "conversation_id": conversation, "file": file}),
    ))
}

/// The answer has no download link: that would let someone who may add one file read all of them.
pub async fn by_link(
    State(app): State<Arc<App>>,
    Path(link): Path<LinkPath>,
    request: Request,
) -> Result<Json<Value>, ErrorReply> {
    let workspaces = app.workspaces()?;
    let unnamed = || Error::invalid("Add the file's name to the end of the link.");
    let upload = link
        .upload(workspaces)
        .await
        .and_then(|upload| upload.ok_or_else(unnamed));
    let Saved {
        name,
        size,
        message,
        ..
    } = receive(workspaces, upload, request).await?;
    Ok(Json(
        json!({"success": true, "message": message, "file": {"name": name, "size": size}}),
    ))
}

pub async fn wrong_method() -> ([(header::HeaderName, &'static str); 1], ErrorReply) {
    let message = "Send the file itself with PUT, as `curl -T FILE URL` does.".into();
    (
        [(header::ALLOW, "PUT")],
        ErrorReply {
            status: StatusCode::METHOD_NOT_ALLOWED,
            message,
        },
    )
}
