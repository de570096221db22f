//! One session, as a caller uses it.

use sandglass_e2e::{Mcp, ToolResult, Value, json, unique};

#[derive(Clone)]
pub struct Notebook {
    pub mcp: Mcp,
    pub id: String,
    pub language: &'static str,
}

impl Notebook {
    pub fn new(mcp: Mcp, language: &'static str) -> Self {
        Self {
            mcp,
            id: unique("notebook"),
            language,
        }
    }

    /// Calls a tool in this conversation.
    pub async fn call(&self, tool: &str, mut arguments: Value) -> ToolResult {
        (arguments["conversation_id"], arguments["language"]) =
            (json!(self.id), json!(self.language));
        self.mcp.call(tool, arguments).await
    }

    pub async fn run(&self, code: &str) -> ToolResult {
        self.run_with(code, json!({})).await
    }

    pub async fn run_with(&self, code: &str, mut options: Value) -> ToolResult {
        (options["code"], options["keep_state"]) = (json!(code), json!(true));
        self.call("execute_code", options).await
    }

    pub async fn end(&self) {
        self.call("end_session", json!({}))
            .await
            .ok()
            .says("has ended");
    }
}

/// A result's `session`.
pub fn state(continued: bool, alive: bool) -> Value {
    json!({"continued": continued, "alive": alive})
}
