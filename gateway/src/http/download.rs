//! Sends a stored file, with ranges and conditional requests.

use std::time::Duration;

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use sandglass_core::{
    Error,
    workspaces::{Download, escape, mime_type},
};
use sandglass_store::ByteStream;
use tokio::sync::mpsc;

use super::range::{Wanted, wanted};

/// A client that takes nothing for this long loses its download.
const STALL: Duration = Duration::from_secs(60);

/// `refuse` makes the door's own kind of error reply.
pub async fn respond<E: IntoResponse>(
    download: Download,
    headers: &HeaderMap,
    refuse: impl FnOnce(StatusCode, String) -> E,
) -> Result<Response, Error> {
    let file = &download.file;
    let tag = format!("\"{}\"", file.sha256);
    let asked = |name| headers.get(name).and_then(|value| value.to_str().ok());
    if asked(header::IF_NONE_MATCH).is_some_and(|known| known.contains(&tag)) {
        return Ok((StatusCode::NOT_MODIFIED, [(header::ETAG, tag)]).into_response());
    }
    // A download that is resumed after the file changed must start again.
    let range =
        asked(header::RANGE).filter(|_| asked(header::IF_RANGE).is_none_or(|known| known == tag));
    let (status, range, content_range) =
        match range.map_or(Wanted::Whole, |range| wanted(range, file.size)) {
            Wanted::Whole => (StatusCode::OK, 0..file.size, None),
            Wanted::Part(range) => {
                let described = format!("bytes {}-{}/{}", range.start, range.end - 1, file.size);
                (
                    StatusCode::PARTIAL_CONTENT,
                    range,
                    Some([(header::CONTENT_RANGE, described)]),
                )
            }
            Wanted::Unsatisfiable => {
                let failure = refuse(
                    StatusCode::RANGE_NOT_SATISFIABLE,
                    format!("The file has {} bytes.", file.size),
                );
                return Ok((
                    [(header::CONTENT_RANGE, format!("bytes */{}", file.size))],
                    failure,
                )
                    .into_response());
            }
        };

    let (content_type, disposition) = presentation(download.name.as_str());
    let description = [
        (header::CONTENT_TYPE, content_type.to_owned()),
        (header::CONTENT_DISPOSITION, disposition),
        (
            header::CONTENT_LENGTH,
            (range.end - range.start).to_string(),
        ),
        (header::ACCEPT_RANGES, "bytes".to_owned()),
        (header::ETAG, tag),
    ];
    let body = body(download.read(range)).await?;
    Ok((status, content_range, description, body).into_response())
}

/// Files are written by untrusted code, and their URLs are secrets. So no response may run as a page of this
/// origin, be taken for another type, or pass its URL on.
pub async fn contain(mut response: Response) -> Response {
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

/// Waits for the first bytes, so that a store that is down gives an error status rather than a broken transfer.
/// A task feeds the rest, since only a task can notice that a client has stopped reading.
async fn body(mut content: ByteStream) -> Result<Body, Error> {
    let first = content.try_next().await?;
    let (sender, mut receiver) = mpsc::channel(1);
    tokio::spawn(async move {
        while let Some(chunk) = content.next().await {
            let chunk = chunk.map_err(|error| Error::from(error).message);
            if sender.send_timeout(chunk, STALL).await.is_err() {
                break;
            }
        }
    });
    Ok(Body::from_stream(
        stream::iter(first)
            .map(Ok)
            .chain(stream::poll_fn(move |cx| receiver.poll_recv(cx))),
    ))
}

/// The `Content-Type` and `Content-Disposition`. A browser may show only types that cannot hold a script.
fn presentation(name: &str) -> (&'static str, String) {
    let (content_type, disposition) = match mime_type(name) {
        "text/plain" => ("text/plain; charset=utf-8", "inline"),
        raster @ ("image/png" | "image/jpeg" | "image/gif" | "image/webp") => (raster, "inline"),
        other => (other, "attachment"),
    };
    let last = name.rsplit('/').next().unwrap_or(name);
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() || " .-()".contains(c) {
            c
        } else {
            '_'
        }
    };
    let fallback: String = last.chars().map(plain).collect();
    (
        content_type,
        format!(
            "{disposition}; filename=\"{fallback}\"; filename*=UTF-8''{}",
            escape(last)
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_harmless_types_are_shown_and_any_name_fits_a_header() {
        let (content_type, disposition) = presentation("d/ć \"1\".html");
        assert_eq!(content_type, "text/html");
        assert_eq!(
            disposition,
            "attachment; filename=\"_ _1_.html\"; filename*=UTF-8''%C4%87%20%221%22.html"
        );
        assert!(presentation("a.svg").1.starts_with("attachment"));
        assert!(presentation("a.png").1.starts_with("inline"));
    }
}
