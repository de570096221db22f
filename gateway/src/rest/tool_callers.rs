//! Allowances for programs that call these operations as a model's tools, as Open WebUI does.

use axum::{body::HttpBody, extract::Request};
use http::header::CONTENT_TYPE;
use sandglass_core::Error;
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::Value;

/// Room for a conversation's id and a file's name, however they are escaped.
const MAX_ARGUMENTS_BYTES: u64 = 16 * 1024;

/// Reads a query's boolean in any case, since Python writes `True`.
pub fn any_case<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<bool>, D::Error> {
    let text = String::deserialize(deserializer)?.to_ascii_lowercase();
    text.parse().map(Some).map_err(D::Error::custom)
}

/// Whether an upload's body needs [`check_is_not_arguments`].
pub fn may_be_arguments(request: &Request) -> bool {
    let (kind, size) = (
        request.headers().get(CONTENT_TYPE),
        request.body().size_hint().exact(),
    );
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"))
        && size.is_some_and(|size| size <= MAX_ARGUMENTS_BYTES)
}

/// Such a program sends the tool's arguments as JSON, whatever body is described. They must not replace the file.
pub fn check_is_not_arguments(body: &[u8], id: &str, name: &str) -> Result<(), Error> {
    match serde_json::from_slice::<Value>(body) {
        Ok(sent) if sent["id"] == id && sent["name"] == name => Err(Error::invalid(
            "The body repeats this call's `id` and `name`, so it was taken for a tool's arguments and not stored. \
             Write the file with execute_code, or send its bytes as application/octet-stream.",
        )),
        _ => Ok(()),
    }
}
