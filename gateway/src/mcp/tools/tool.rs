//! What a tool is: a definition that follows the installation, and a function from a call to a reply.

use std::sync::Arc;

use futures::future::BoxFuture;
use rmcp::model::{CallToolResult, ContentBlock, ToolAnnotations};
use sandglass_core::{Error, Offer, Requester, runs::Waiter, workspaces::Image};
use serde::Serialize;
use serde_json::Value;

use super::{arguments::Arguments, schema::Schema};
use crate::app::App;

/// One entry in the tool table.
pub struct Tool {
    pub name: &'static str,
    /// `None` when the installation cannot serve the tool, which is then not listed.
    pub define: fn(&Offer) -> Option<Definition>,
    pub call: fn(Call) -> BoxFuture<'static, Result<Reply, Error>>,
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
    pub requester: Requester,
    pub arguments: Arguments,
    /// When its client goes away, the call's future is still driven to its end.
    pub waiter: Waiter,
}

/// A tool's answer. Clients show a model either `text` or `structured`, so each must be enough alone.
pub struct Reply {
    pub text: String,
    pub structured: Value,
    /// They follow the text block.
    pub images: Vec<Image>,
    pub is_error: bool,
}

impl Call {
    pub fn offer(&self) -> Offer<'_> {
        self.app.catalog.offer(&self.requester.caller)
    }

    /// Whether the client may be one of another server's, which parses the text block as JSON.
    pub fn wants_json_text(&self) -> bool {
        self.app.settings().gateway.list_all_tools
    }
}

impl Reply {
    pub fn new(text: impl Into<String>, output: &impl Serialize) -> Self {
        let mut structured = serde_json::to_value(output).expect("an output is plain data");
        remove_nulls(&mut structured);
        Self {
            text: text.into(),
            structured,
            images: Vec::new(),
            is_error: false,
        }
    }

    /// A reply whose text block is its JSON.
    pub fn json(output: &impl Serialize) -> Self {
        Self::new("", output).with_json_text()
    }

    pub fn with_json_text(self) -> Self {
        Self {
            text: self.structured.to_string(),
            ..self
        }
    }
}

impl From<Reply> for CallToolResult {
    fn from(reply: Reply) -> Self {
        let images = reply
            .images
            .into_iter()
            .map(|image| ContentBlock::image(image.base64, image.mime_type));
        let content = std::iter::once(ContentBlock::text(reply.text))
            .chain(images)
            .collect();
        let mut result = if reply.is_error {
            Self::error(content)
        } else {
            Self::success(content)
        };
        result.structured_content = Some(reply.structured);
        result
    }
}

/// Output schemas have no nullable types, so what is unknown is left out.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}
