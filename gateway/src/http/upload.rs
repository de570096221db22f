//! Receives a file as a request's whole body, under limits of size and time.

use std::time::Duration;

use axum::{
    body::{Body, BodyDataStream, HttpBody},
    extract::Request,
};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{HeaderMap, header};
use sandglass_core::{
    Error, ErrorKind,
    workspaces::{Saved, Upload, Workspaces},
};
use sandglass_crds::MIB;
use tokio::time::{Instant, timeout, timeout_at};

/// The longest pause within a body, and the time for all of it.
const STALL: Duration = Duration::from_secs(30);
const DEADLINE: Duration = Duration::from_secs(25 * 60);
/// How long the rest of a refused body is read. Closing at once would reset the connection, and most clients
/// would then report that instead of the reason.
const LINGER: Duration = Duration::from_secs(10);

/// Takes even an `upload` that was refused, since the body must then be read before the answer is sent.
pub async fn receive(
    workspaces: &Workspaces,
    upload: Result<Upload, Error>,
    request: Request,
) -> Result<Saved, Error> {
    let (parts, body) = request.into_parts();
    let size = body.size_hint().exact();
    let mut body = Incoming::new(body, workspaces.limits.put_upload_mb);
    let saved = async {
        let upload = upload?;
        check_is_plain(&parts.headers)?;
        body.check_size(size.unwrap_or(0))?;
        let chunks = stream::try_unfold(&mut body, |body| async {
            Ok(body.next().await?.map(|chunk| (chunk, body)))
        });
        workspaces.save(upload, size, chunks).await
    }
    .await;
    // A client that waits to be asked for the body has sent none.
    if saved.is_err() && (body.received > 0 || !parts.headers.contains_key(header::EXPECT)) {
        body.linger().await;
    }
    saved
}

/// Refuses a body that is not simply the file, which would otherwise be stored with its wrapping.
fn check_is_plain(headers: &HeaderMap) -> Result<(), Error> {
    let is_form = headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|it| it.as_bytes().starts_with(b"multipart/form-data"));
    let is_encoded = headers
        .get(header::CONTENT_ENCODING)
        .is_some_and(|encoding| encoding != "identity");
    if is_form || is_encoded || headers.contains_key(header::CONTENT_RANGE) {
        return Err(Error::invalid(
            "The body must be the whole file as it is, with no form, Content-Encoding or Content-Range. \
             `curl -T FILE URL` sends that.",
        ));
    }
    Ok(())
}

/// A request body under limits of size and time.
pub struct Incoming {
    data: BodyDataStream,
    received: u64,
    limit_mb: u32,
    deadline: Instant,
}

impl Incoming {
    pub fn new(body: Body, limit_mb: u32) -> Self {
        Self {
            data: body.into_data_stream(),
            received: 0,
            limit_mb,
            deadline: Instant::now() + DEADLINE,
        }
    }

    /// Reads and drops the rest, for up to [`LINGER`].
    pub async fn linger(mut self) {
        let rest = async { while let Some(Ok(_)) = self.data.next().await {} };
        let _ = timeout(LINGER, rest).await;
    }

    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        match timeout_at(self.deadline.min(Instant::now() + STALL), self.data.next()).await {
            Err(_) => Err(Error::new(
                ErrorKind::TooSlow,
                "The upload was too slow. Nothing was stored.",
            )),
            Ok(None) => Ok(None),
            Ok(Some(Err(_))) => Err(Error::invalid(
                "The upload was interrupted. Nothing was stored.",
            )),
            Ok(Some(Ok(chunk))) => {
                self.received += chunk.len() as u64;
                self.check_size(self.received).map(|()| Some(chunk))
            }
        }
    }

    fn check_size(&self, size: u64) -> Result<(), Error> {
        if size > u64::from(self.limit_mb) * MIB {
            let message = format!(
                "One upload may have at most {} MiB. Nothing was stored.",
                self.limit_mb
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(())
    }
}
