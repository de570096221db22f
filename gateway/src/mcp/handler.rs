//! What the gateway answers to each MCP method. rmcp negotiates the revision and shapes results to suit it.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use http::request::Parts;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, CancelTaskParams,
        ContentBlock, GetTaskParams, GetTaskResult, Implementation, ListToolsResult,
        PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
        ServerCapabilities, ServerConfig, UpdateTaskParams,
    },
    service::RequestContext,
};
use sandglass_core::{
    Error, Requester, excerpt,
    runs::{CallKey, Progress, Waiter},
};
use sandglass_process::continue_trace;
use serde_json::json;
use tracing::{Instrument, field, info_span};

use super::{
    progress::Notifier,
    session::needs_unstructured_results,
    tasks,
    tools::{self, Call},
};
use crate::{app::App, http::RequestPermit, wire::arguments::Arguments};

const INSTRUCTIONS: &str = "Runs code in a fresh, isolated sandbox. Use execute_code for calculation, data \
    analysis and charts instead of working results out by hand. list_runners shows the languages, their \
    packages and the limits.";
/// Runners and snippets can change, and a stateless server has no way to announce it.
const TOOL_LIST_TTL_MS: u64 = 60_000;
const USER_KEY: &str = "sandglass.dev/user";
const CONVERSATION_KEY: &str = "sandglass.dev/conversation";

/// What the HTTP layer knows about a request, passed through rmcp in the request's extensions.
#[derive(Clone)]
pub struct Incoming {
    pub requester: Requester,
    pub arguments: Option<Bytes>,
    /// Whether the client accepts an event stream.
    pub streams: bool,
    /// Whether the client is given `structuredContent` and `outputSchema`.
    pub is_structured: bool,
    /// What a `notifications/cancelled` for this request would name. Only a client with a session id has one.
    pub call: Option<CallKey>,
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
        // There are only tools and tasks. The rest is declared so that a client that asks for it regardless, as many
        // do, gets an empty list and not an error.
        #[allow(deprecated, reason = "revisions before 2026-07-28 have logging")]
        let empty = ServerCapabilities::builder()
            .enable_prompts()
            .enable_resources()
            .enable_completions()
            .enable_logging();
        ServerConfig::new(empty.enable_tools().enable_tasks().build())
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
        let incoming = incoming(&mut context)?;
        let mut tools = tools::listed(&self.0.catalog.offer(&incoming.requester));
        if !incoming.is_structured {
            // The specification requires structured content of a tool that has an output schema.
            tools.iter_mut().for_each(|tool| tool.output_schema = None);
        }
        Ok(ListToolsResult {
            ttl_ms: Some(TOOL_LIST_TTL_MS),
            // The list follows the caller's allowance.
            cache_scope: Some(CacheScope::Private),
            ..ListToolsResult::with_all_items(tools)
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
            is_structured,
            call,
            traceparent,
            permit: _permit,
        } = incoming(&mut context)?;
        let Some(tool) = tools::find(&request.name) else {
            let known: Vec<_> = tools::listed(&app.catalog.offer(&requester))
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
        let polls = tool.name == "execute_code"
            && context
                .client_capabilities()
                .is_some_and(|it| it.supports_tasks());
        let token = context.meta.get_progress_token().filter(|_| streams);
        let progress =
            token.map(|token| Box::new(Notifier::new(context.peer, token)) as Box<dyn Progress>);
        let waiter = Waiter {
            progress,
            polls,
            shows_images: true,
            call,
            disconnected: context.ct,
        };
        let reply = app.calls.track_future(async {
            let arguments = arguments
                .map(|json| Arguments::parse(&json))
                .transpose()?
                .unwrap_or_default();
            (tool.call)(Call::new(app.clone(), requester, arguments, waiter)).await
        });
        // A failure is a result with `isError`, since clients hide protocol errors from the model.
        let reply = reply.instrument(span.clone()).await;
        let has_failed = reply.as_ref().map_or(true, |reply| reply.is_error);
        if has_failed {
            span.record("otel.status_code", "error");
        }
        app.metrics
            .count_call(tool.name, has_failed, started.elapsed());
        Ok(match reply {
            Ok(mut reply) => match reply.unfinished_run.take().filter(|_| polls) {
                Some(execution) => CallToolResponse::Task(tasks::created(execution)),
                None => reply.into_result(is_structured).into(),
            },
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message)]).into(),
        })
    }

    async fn get_task(
        &self,
        request: GetTaskParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<GetTaskResult, ErrorData> {
        let Incoming {
            requester,
            is_structured,
            permit: _permit,
            ..
        } = incoming(&mut context)?;
        tasks::get(&self.0, &requester, &request.task_id, is_structured).await
    }

    /// A run never asks for input, so an update changes nothing.
    async fn update_task(
        &self,
        request: UpdateTaskParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        tasks::get(
            &self.0,
            &incoming(&mut context)?.requester,
            &request.task_id,
            true,
        )
        .await
        .map(drop)
    }

    async fn cancel_task(
        &self,
        request: CancelTaskParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        tasks::cancel(
            &self.0,
            &incoming(&mut context)?.requester,
            &request.task_id,
        )
        .await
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
    let parts = context.extensions.get_mut::<Parts>();
    let incoming: Incoming = (parts.and_then(|parts| parts.extensions.remove()))
        .ok_or_else(|| ErrorData::internal_error("The request has no caller.", None))?;
    let requester =
        with_ids_from_meta(incoming.requester, context).map_err(tasks::protocol_error)?;
    // From 2026-07-28 on there are no sessions, and each request names its client.
    let client = context.meta.client_info();
    Ok(Incoming {
        requester,
        is_structured: incoming.is_structured
            && !client.is_some_and(|client| needs_unstructured_results(&client.name)),
        ..incoming
    })
}

/// Takes the user and the conversation from `_meta`, where no header has named them.
fn with_ids_from_meta(
    mut requester: Requester,
    context: &RequestContext<RoleServer>,
) -> Result<Requester, Error> {
    let id = |key: &str| {
        let text = context.meta.get(key).map(|value| value.as_str());
        text.map(|text| {
            text.ok_or_else(|| Error::invalid(format!("`{key}` in `_meta` must be a string.")))
        })
        .transpose()
    };
    if requester.user().is_none()
        && let Some(user) = id(USER_KEY)?
    {
        requester = requester.for_user(user, &format!("`{USER_KEY}` in `_meta`"))?;
    }
    if requester.conversation().is_none()
        && let Some(conversation) = id(CONVERSATION_KEY)?
    {
        requester =
            requester.in_conversation(conversation, &format!("`{CONVERSATION_KEY}` in `_meta`"))?;
    }
    Ok(requester)
}
