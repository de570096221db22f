//! The `/mcp` route: Streamable HTTP with no stored sessions, so that any replica answers any request.

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    middleware,
    response::{IntoResponse, Response},
    routing::post,
};
use futures::FutureExt;
use http::{
    HeaderMap, HeaderValue, StatusCode,
    header::{ACCEPT, ALLOW, CONTENT_TYPE},
};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use sandglass_core::{Requester, runs::CallKey};

use super::{
    envelope::{self, Purpose},
    handler::{Handler, Incoming},
    keep_alive,
    session::{self, SessionId},
};
use crate::{
    app::App,
    http::{Admitted, Refusal, hosts},
};

type Service = StreamableHttpService<Handler, NeverSessionManager>;

pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    // Host and Origin are checked in `hosts`, whose refusals name the setting to change.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_sse_retry(None)
        .with_sse_keep_alive(Some(keep_alive::INTERVAL))
        .disable_allowed_hosts()
        .disable_allowed_origins();
    let handler = Handler::new(app.clone());
    let service = Service::new(
        move || Ok(handler.clone()),
        Arc::new(NeverSessionManager::default()),
        config,
    );
    let serve = move |app, admitted, request| serve(service.clone(), app, admitted, request);
    let methods = post(serve).fallback(refuse_method);
    Router::new()
        .route("/mcp", methods.clone())
        .route("/mcp/", methods)
        .route_layer(middleware::from_fn_with_state(
            app.clone(),
            hosts::check_origin,
        ))
}

async fn serve(
    service: Service,
    State(app): State<Arc<App>>,
    Admitted { requester, permit }: Admitted,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    let opened = envelope::open(&app.requests.read(&permit, body).await?)?;
    let streams = admit_plain_clients(&mut parts.headers);
    let traceparent = parts
        .headers
        .get("traceparent")
        .and_then(|value| Some(value.to_str().ok()?.to_owned()));
    let (permit, session) = (Arc::new(permit), SessionId::of(&parts.headers));
    let call = match (&opened.purpose, &session) {
        (Purpose::Call { id, .. } | Purpose::Cancel(id), Some(session)) => {
            Some(session.call_key(&requester, id))
        }
        _ => None,
    };
    if let (Purpose::Cancel(_), Some(call)) = (&opened.purpose, &call) {
        spawn_stop(app, requester.clone(), call.clone());
    }
    parts.extensions.insert(Incoming {
        requester,
        arguments: opened.arguments,
        streams,
        is_structured: !session.is_some_and(|it| it.needs_unstructured_results()),
        call,
        traceparent,
        permit,
    });
    let request = Request::from_parts(parts, Body::from(opened.message));
    let reply = async move { service.handle(request).await.into_response() };
    Ok(match opened.purpose {
        // Progress keeps its own stream busy.
        Purpose::Call { gets_progress, .. } if !(streams && gets_progress) => {
            keep_alive::respond(reply.boxed(), keep_alive::INTERVAL).await
        }
        Purpose::Initialize { client } => {
            let mut response = reply.await;
            if response.status().is_success() {
                let id = SessionId::new(&client).header();
                response.headers_mut().insert(session::HEADER, id);
            }
            response
        }
        _ => reply.await,
    })
}

/// Some clients send nothing more until a notification is answered, so the run is looked for afterwards.
fn spawn_stop(app: Arc<App>, requester: Requester, call: CallKey) {
    let calls = app.calls.clone();
    calls.spawn(async move { app.runs.stop_call(&requester, &call).await });
}

/// 405 is also how the specification has a server decline a GET stream, and the DELETE of a session.
async fn refuse_method() -> Refusal {
    let message = "This MCP endpoint takes only POST. In your client, choose the transport Streamable HTTP: the \
                   older SSE transport is not served.";
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, message)
        .with_header(ALLOW, HeaderValue::from_static("POST"))
}

/// Gives a bare `curl` the headers that rmcp insists on, and says whether the client takes an event stream.
fn admit_plain_clients(headers: &mut HeaderMap) -> bool {
    let curl_default = "application/x-www-form-urlencoded";
    if headers
        .get(CONTENT_TYPE)
        .is_none_or(|value| value == curl_default)
    {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    }
    let accepts = |wanted: &str| {
        let ranges = headers
            .get_all(ACCEPT)
            .iter()
            .flat_map(|value| value.to_str().unwrap_or("").split(','));
        ranges
            .filter_map(|range| range.split(';').next())
            .any(|range| range.trim().eq_ignore_ascii_case(wanted))
    };
    let streams = accepts("text/event-stream");
    if !headers.contains_key(ACCEPT)
        || ["*/*", "application/*", "application/json"]
            .into_iter()
            .any(accepts)
    {
        headers.insert(
            ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
    }
    streams
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_client_that_names_event_streams_gets_one() {
        for (accept, streams, admitted) in [
            (None, false, true),
            (Some("*/*"), false, true),
            (Some("application/json; q=0.9"), false, true),
            (Some("Text/Event-Stream, application/json"), true, true),
            (Some("text/html"), false, false),
        ] {
            let mut headers =
                HeaderMap::from_iter(accept.map(|value| (ACCEPT, HeaderValue::from_static(value))));
            assert_eq!(admit_plain_clients(&mut headers), streams, "{accept:?}");
            assert_eq!(
                headers[ACCEPT] == "application/json, text/event-stream",
                admitted,
                "{accept:?}"
            );
        }
    }
}
