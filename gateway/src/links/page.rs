//! The page behind an upload link. It is the same for every link, so no caller's text is ever put into HTML.

use std::sync::{Arc, LazyLock};

use axum::{
    extract::{Path, State},
    response::{Html, IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use http::header::CONTENT_SECURITY_POLICY;
use ring::digest::{SHA256, digest};

use super::upload::LinkPath;
use crate::{app::App, http::status_of};

const SCRIPT: &str = include_str!("page.js");

static PAGE: LazyLock<String> =
    LazyLock::new(|| include_str!("page.html").replace("/* page.js */", SCRIPT));
static POLICY: LazyLock<String> = LazyLock::new(|| {
    format!(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'unsafe-inline'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
        STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()))
    )
});

pub async fn show(State(app): State<Arc<App>>, Path(link): Path<LinkPath>) -> Response {
    match async { link.upload(app.workspaces()?).await }.await {
        Ok(_) => (
            [(CONTENT_SECURITY_POLICY, POLICY.as_str())],
            Html(PAGE.as_str()),
        )
            .into_response(),
        // A person reads this, so it is a sentence and not JSON.
        Err(error) => (status_of(error.kind), error.message).into_response(),
    }
}
