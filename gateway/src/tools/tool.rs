//! What a tool is: a definition that follows the installation, and a function from a call to a reply.

use std::sync::Arc;

use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, ContentBlock, ToolAnnotations};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Arguments, Offer, Schema};
use crate::{app::App, auth::Caller, hosts::BaseUrl, mcp::Progress};

/// One entry in the tool table.
pub struct Tool {
    pub name: &'static str,
    /// `None` when the installation cannot serve the tool, which is then not listed.
    pub define: fn(&Offer) -> Option<Definition>,
    pub call: fn(Call) -> BoxFuture<'static, Result<Reply, ToolError>>,
}

/// What `tools/list` says about a tool.
pub struct Definition {
    pub title: &'static str,
    pub description: String,
    pub input: Schema,
    pub output: Schema,
    pub annotations: ToolAnnotations,
}

/// One call of a tool, by a caller who has been authenticated.
pub struct Call {
    pub app: Arc<App>,
    pub caller: Caller,
    pub base_url: BaseUrl,
    pub arguments: Arguments,
    /// Present when the client asked for progress.
    pub progress: Option<Progress>,
    /// Fires when the client goes away. The call's future is still driven to its end.
    pub disconnected: CancellationToken,
}

/// A tool's answer. Clients show a model either `text` or `structured`, so each must be enough alone.
pub struct Reply {
    pub text: String,
    /// Must match the tool's output schema.
    pub structured: Value,
    /// Follows the text block.
    pub images: Vec<ContentBlock>,
    pub is_error: bool,
}

impl Reply {
    pub fn new(text: impl Into<String>, structured: Value) -> Self {
        Self { text: text.into(), structured, images: Vec::new(), is_error: false }
    }

    /// A reply whose text block is its JSON, for clients that parse the text.
    pub fn json(structured: Value) -> Self {
        Self::new(structured.to_string(), structured)
    }
}

impl From<Reply> for CallToolResult {
    fn from(reply: Reply) -> Self {
        let content = std::iter::once(ContentBlock::text(reply.text)).chain(reply.images).collect();
        let mut result = if reply.is_error { Self::error(content) } else { Self::success(content) };
        result.structured_content = Some(reply.structured);
        result
    }
}

/// A failure for the model to read and correct. It is a result with `isError`, since clients hide protocol
/// errors from the model.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(String);

impl ToolError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    pub fn disagreement(first: &str, second: &str) -> Self {
        Self(format!("`{first}` and `{second}` are the same argument and disagree. Send only `{first}`."))
    }
}

impl From<ToolError> for CallToolResult {
    fn from(error: ToolError) -> Self {
        Self::error(vec![ContentBlock::text(error.0)])
    }
}
