//! What the gateway answers to each MCP method. rmcp negotiates the revision and shapes results to suit it.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use http::request::Parts;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock,
        Implementation, ListToolsResult, PaginatedRequestParams, ReadResourceRequestParams,
        ReadResourceResponse, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use sandglass_core::{
    Requester, excerpt,
    runs::{Progress, Waiter},
};
use sandglass_process::continue_trace;
use serde_json::json;
use tracing::{Instrument, field, info_span};

use super::{
    progress::Notifier,
    request_limits::RequestPermit,
    tools::{self, Arguments, Call},
};
use crate::app::App;

const INSTRUCTIONS: &str = "Runs code in a fresh, isolated sandbox. Use execute_code for calculation, data \
    analysis and charts instead of working results out by hand. list_runners shows the languages, their \
    packages and the limits.";
/// Runners and snippets can change, and a stateless server has no way to announce it.
const TOOL_LIST_TTL_MS: u64 = 60_000;

/// What the HTTP layer knows about a request, passed through rmcp in the request's extensions.
#[derive(Clone)]
pub struct Incoming {
    pub requester: Requester,
    pub arguments: Option<Bytes>,
    /// Whether the client accepts an event stream.
    pub streams: bool,
    /// The `traceparent` header.
    pub traceparent: Option<String>,
    pub permit: Arc<RequestPermit>,
}

#[derive(Clone)]
pub struct Handler(Arc<App>);

impl Handler {
    pub fn new(app: Arc<App>) -> Self {
        Self(app)
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        // There are only tools. The rest is declared so that a client that asks for it regardless, as many
        // do, gets an empty list and not an error.
        #[allow(deprecated, reason = "revisions before 2026-07-28 have logging")]
        let empty = ServerCapabilities::builder()
            .enable_prompts()
            .enable_resources()
            .enable_completions()
            .enable_logging();
        ServerConfig::new(empty.enable_tools().build())
            .with_server_info(
                Implementation::new("sandglass", env!("CARGO_PKG_VERSION")).with_title("Sandglass"),
            )
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        mut context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let offer = self
            .0
            .catalog
            .offer(&incoming(&mut context)?.requester.caller);
        Ok(ListToolsResult {
            ttl_ms: Some(TOOL_LIST_TTL_MS),
            // The list follows the caller's allowance.
            cache_scope: Some(CacheScope::Private),
            ..ListToolsResult::with_all_items(tools::listed(&offer))
        })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (app, started) = (&self.0, Instant::now());
        let Incoming {
            requester,
            arguments,
            streams,
            traceparent,
            permit: _permit,
        } = incoming(&mut context)?;
        let Some(tool) = tools::find(&request.name) else {
            let known: Vec<_> = tools::listed(&app.catalog.offer(&requester.caller))
                .into_iter()
                .map(|it| it.name)
                .collect();
            let message = format!(
                "Unknown tool {:?}. The tools are: {}.",
                excerpt(&request.name, 80),
                known.join(", ")
            );
            return Err(ErrorData::invalid_params(message, None));
        };
        let in_message = context
            .meta
            .get("traceparent")
            .and_then(|value| value.as_str());
        let span = info_span!(
            parent: None,
            "tools/call",
            otel.name = format!("tools/call {}", tool.name),
            otel.kind = "server",
            otel.status_code = field::Empty,
            sandglass.caller = requester.caller.name,
        );
        continue_trace(&span, in_message.or(traceparent.as_deref()));
        let token = context.meta.get_progress_token().filter(|_| streams);
        let progress =
            token.map(|token| Box::new(Notifier::new(context.peer, token)) as Box<dyn Progress>);
        let waiter = Waiter {
            progress,
            disconnected: context.ct,
        };
        let reply = app.calls.track_future(async {
            let arguments = arguments
                .map(|json| Arguments::parse(&json))
                .transpose()?
                .unwrap_or_default();
            (tool.call)(Call {
                app: app.clone(),
                requester,
                arguments,
                waiter,
            })
            .await
        });
        // A failure is a result with `isError`, since clients hide protocol errors from the model.
        let result = match reply.instrument(span.clone()).await {
            Ok(reply) => CallToolResult::from(reply),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message)]),
        };
        if result.is_error == Some(true) {
            span.record("otel.status_code", "error");
        }
        app.metrics
            .count_call(tool.name, result.is_error == Some(true), started.elapsed());
        Ok(result.into())
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let message = "There are no resources. Files are read with the read_file tool.";
        Err(ErrorData::resource_not_found(
            message,
            Some(json!({"uri": request.uri})),
        ))
    }

    #[allow(deprecated, reason = "revisions before 2026-07-28 have logging")]
    async fn set_level(
        &self,
        _: rmcp::model::SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }
}

fn incoming(context: &mut RequestContext<RoleServer>) -> Result<Incoming, ErrorData> {
    (context
        .extensions
        .get_mut::<Parts>()
        .and_then(|parts| parts.extensions.remove()))
    .ok_or_else(|| ErrorData::internal_error("The request has no caller.", None))
}
