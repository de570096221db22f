//! `PUT` of a raw body, by a caller with a token or by whoever holds an upload link.

use std::{sync::Arc, time::Duration};

use axum::{
    Json,
    body::{BodyDataStream, HttpBody},
    extract::{Path, Request, State},
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderMap, StatusCode, header};
use jiff::Timestamp;
use sandglass_crds::MIB;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use crate::{
    app::App,
    auth::Caller,
    files::{
        Failure, Files, check_conversation, file_name,
        link::UploadGrant,
        save::{Saved, Upload},
        workspace,
    },
    hosts::BaseUrl,
};

/// The longest pause within a body, and the time for all of it.
const STALL: Duration = Duration::from_secs(30);
const DEADLINE: Duration = Duration::from_secs(25 * 60);
/// How long the rest of a refused body is read. Closing at once would reset the connection, and most clients
/// would then report that instead of the reason.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
pub struct LinkPath {
    token: String,
    name: Option<String>,
}

impl LinkPath {
    pub fn grant(&self, files: &Files) -> Result<UploadGrant, Failure> {
        let name = self.name.as_deref().map(file_name).transpose()?;
        let grant = UploadGrant::check(files.store.links(), &self.token, name.as_ref(), Timestamp::now())?;
        Ok(UploadGrant { name, ..grant })
    }
}

pub async fn by_caller(
    State(app): State<Arc<App>>,
    caller: Caller,
    base: BaseUrl,
    Path((conversation, name)): Path<(String, String)>,
    request: Request,
) -> Result<Json<Value>, Failure> {
    let files = Files::of(&app)?;
    let upload = check_conversation(&conversation).and_then(|()| file_name(&name)).map(|name| Upload {
        id: workspace(&caller, &conversation),
        storage_mb: files.storage_mb(&caller),
        name,
        size: None,
    });
    let saved = receive(files, upload, request).await?;
    Ok(Json(files.receipt(&saved, &base, &conversation).1))
}

/// The answer has no download link: that would let someone who may add one file read all of them.
pub async fn by_link(
    State(app): State<Arc<App>>,
    Path(link): Path<LinkPath>,
    request: Request,
) -> Result<Json<Value>, Failure> {
    let files = Files::of(&app)?;
    let upload = link.grant(files).and_then(|UploadGrant { id, storage_mb, name, .. }| {
        let name = name.ok_or_else(|| Failure::bad_request("Add the file's name to the end of the link."))?;
        Ok(Upload { id, storage_mb, name, size: None })
    });
    let Saved { name, size, message, .. } = receive(files, upload, request).await?;
    Ok(Json(json!({"success": true, "message": message, "file": {"name": name, "size": size}})))
}

pub async fn wrong_method() -> ([(header::HeaderName, &'static str); 1], Failure) {
    let message = "Send the file itself with PUT, as `curl -T FILE URL` does.";
    ([(header::ALLOW, "PUT")], Failure::new(StatusCode::METHOD_NOT_ALLOWED, message))
}

async fn receive(files: &Files, upload: Result<Upload, Failure>, request: Request) -> Result<Saved, Failure> {
    let (parts, body) = request.into_parts();
    let size = body.size_hint().exact();
    let mut body = Incoming {
        data: body.into_data_stream(),
        received: 0,
        limit_mb: files.limits.put_upload_mb,
        deadline: Instant::now() + DEADLINE,
    };
    let saved = async {
        let upload = Upload { size, ..upload? };
        check_is_plain(&parts.headers)?;
        body.check_size(size.unwrap_or(0))?;
        let chunks =
            stream::try_unfold(&mut body, |body| async { Ok(body.next().await?.map(|chunk| (chunk, body))) });
        files.save(upload, chunks).await
    }
    .await;
    // A client that waits to be asked for the body has sent none.
    if saved.is_err() && (body.received > 0 || !parts.headers.contains_key(header::EXPECT)) {
        let _ = timeout(LINGER, async { while let Some(Ok(_)) = body.data.next().await {} }).await;
    }
    saved
}

/// Refuses a body that is not simply the file, which would otherwise be stored with its wrapping.
fn check_is_plain(headers: &HeaderMap) -> Result<(), Failure> {
    let is_form =
        headers.get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"multipart/form-data"));
    let is_encoded = headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity");
    if is_form || is_encoded || headers.contains_key(header::CONTENT_RANGE) {
        return Err(Failure::bad_request(
            "The body must be the whole file as it is, with no form, Content-Encoding or Content-Range. \
             `curl -T FILE URL` sends that.",
        ));
    }
    Ok(())
}

/// A request body under limits of size and time.
struct Incoming {
    data: BodyDataStream,
    received: u64,
    limit_mb: u32,
    deadline: Instant,
}

impl Incoming {
    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        match timeout_at(self.deadline.min(Instant::now() + STALL), self.data.next()).await {
            Err(_) => {
                Err(Failure::new(StatusCode::REQUEST_TIMEOUT, "The upload was too slow. Nothing was stored."))
            }
            Ok(None) => Ok(None),
            Ok(Some(Err(_))) => Err(Failure::bad_request("The upload was interrupted. Nothing was stored.")),
            Ok(Some(Ok(chunk))) => {
                self.received += chunk.len() as u64;
                self.check_size(self.received).map(|()| Some(chunk))
            }
        }
    }

    fn check_size(&self, size: u64) -> Result<(), Failure> {
        if size > u64::from(self.limit_mb) * MIB {
            let message = format!("One upload may have at most {} MiB. Nothing was stored.", self.limit_mb);
            return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message));
        }
        Ok(())
    }
}
