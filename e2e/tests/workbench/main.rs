//! The machine that Python, Bash, JavaScript, C and C++ share, and whole jobs on it, with default limits.

mod documents;
mod machine;
mod packages;
mod projects;

use sandglass_e2e::{Cluster, Mcp, ToolResult, Value, json, unique};

/// Calls that share a workspace.
struct Conversation {
    mcp: Mcp,
    id: String,
}

impl Conversation {
    async fn start() -> Self {
        Self {
            mcp: Cluster::connect().await.mcp(),
            id: unique("job"),
        }
    }

    async fn call(&self, tool: &str, mut arguments: Value) -> ToolResult {
        arguments["conversation_id"] = json!(self.id);
        self.mcp.call(tool, arguments).await
    }

    /// The time limit is raised only because tests share the node's processors with each other.
    async fn run(&self, language: &str, code: &str) -> ToolResult {
        self.call(
            "execute_code",
            json!({"language": language, "code": code, "timeout_seconds": 150}),
        )
        .await
    }
}

async fn run(language: &str, code: &str) -> ToolResult {
    Conversation::start().await.run(language, code).await
}
