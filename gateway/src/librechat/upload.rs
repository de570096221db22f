//! Stores the files of a form in a new storage session. One file and a batch get the same reply.
//!
//! The form's other fields say whether an agent or a skill owns the files, so that its users can share them. They are
//! ignored: files belong to the user who sends them, and LibreChat uploads again what another user cannot find.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
};
use futures::stream;
use http::header::CONTENT_TYPE;
use sandglass_core::{
    Error, ErrorKind, Requester,
    workspaces::{CopiedInputs, Workspaces},
};
use sandglass_crds::FileName;
use serde_json::{Value, json};

use super::{form::Form, identity::FromLibreChat, session};
use crate::{
    app::App,
    http::{Refusal, upload::Incoming},
};

const MAX_FILES: usize = 200;

/// A file's name as it was sent, and the name that it is stored under or why it cannot be.
type Received = (String, Result<FileName, Error>);

pub async fn receive(
    State(app): State<Arc<App>>,
    from: FromLibreChat,
    request: Request,
) -> Result<Json<Value>, Refusal> {
    let workspaces = app.workspaces()?;
    let (parts, body) = request.into_parts();
    let content_type = (parts.headers.get(CONTENT_TYPE)).and_then(|value| value.to_str().ok());
    let mut body = Incoming::new(body, workspaces.limits.put_upload_mb);
    let reply = async {
        let form = Form::new(content_type.unwrap_or_default(), &mut body)?;
        store(workspaces, &from.user(None)?, form).await
    };
    let reply = reply.await;
    body.linger().await;
    Ok(Json(reply?))
}

async fn store(
    workspaces: &Workspaces,
    requester: &Requester,
    form: Form<'_>,
) -> Result<Value, Error> {
    let session = session::unused_id(workspaces, requester).await?;
    let mut received = match save_each(workspaces, requester, &session, form).await {
        Ok(received) => received,
        Err(error) => {
            // Nobody will learn the id of the files that did arrive. Should this fail too, they expire.
            let _ = workspaces
                .keep_changes(requester, &session, &CopiedInputs::default(), &[])
                .await;
            return Err(error);
        }
    };
    let succeeded = received.iter().filter(|(_, name)| name.is_ok()).count();
    if succeeded == 0 {
        let cause = received.pop().and_then(|(_, name)| name.err());
        return Err(cause.unwrap_or_else(|| Error::invalid("The form has no file.")));
    }

    let stored = workspaces.identified_files(requester, &session).await?;
    let entry = |(sent, name): &Received| match name {
        Ok(name) => {
            let id = stored.iter().find(|it| it.name == *name).map(|it| &it.id);
            json!({"status": "success", "filename": name, "fileId": id})
        }
        Err(error) => json!({"status": "error", "filename": sent, "error": error.message}),
    };
    let failed = received.len() - succeeded;
    Ok(json!({
        "message": if failed == 0 { "success" } else { "partial_success" },
        "storage_session_id": session,
        "session_id": session,
        "files": received.iter().map(entry).collect::<Vec<_>>(),
        "succeeded": succeeded,
        "failed": failed,
    }))
}

/// A name that cannot be used costs only its own file. Any other error ends the upload.
async fn save_each(
    workspaces: &Workspaces,
    requester: &Requester,
    session: &str,
    mut form: Form<'_>,
) -> Result<Vec<Received>, Error> {
    let mut received = Vec::new();
    while let Some(part) = form.next_part().await? {
        let Some(sent) = part.file_name().map(str::to_owned) else {
            part.skip().await?;
            continue;
        };
        if received.len() == MAX_FILES {
            let message =
                format!("One upload may have at most {MAX_FILES} files. Nothing was stored.");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let name = match workspaces.upload(requester, session, &sent) {
            Ok(upload) => {
                let content = stream::try_unfold(part, |mut part| async {
                    Ok(part.next_chunk().await?.map(|chunk| (chunk, part)))
                });
                Ok(workspaces.save(upload, None, content).await?.name)
            }
            Err(error) => {
                part.skip().await?;
                Err(error)
            }
        };
        received.push((sent, name));
    }
    Ok(received)
}
