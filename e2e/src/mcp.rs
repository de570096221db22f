//! MCP over plain HTTP, as a bare `curl` speaks it: no handshake and no session.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::ToolResult;

pub(crate) fn choose_tls_provider() {
    // Only the first call in a process has any effect.
    #[allow(deprecated, reason = "the workspace builds only this provider")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// An HTTP client that ignores proxy settings, and keeps no connection that a restart could break.
pub fn http() -> Client {
    choose_tls_provider();
    let builder = Client::builder()
        .no_proxy()
        .pool_max_idle_per_host(0)
        .timeout(Duration::from_secs(180));
    builder.build().expect("an HTTP client")
}

/// The gateway, as one caller.
#[derive(Clone)]
pub struct Mcp {
    /// Ends in `/mcp`.
    pub url: String,
    pub token: String,
    pub http: Client,
    /// Sent with every request.
    pub headers: HeaderMap,
}

impl Mcp {
    pub fn new(url: String, token: String) -> Self {
        Self {
            url,
            token,
            http: http(),
            headers: HeaderMap::new(),
        }
    }

    /// The same gateway, as whoever has `token`.
    pub fn with_token(&self, token: &str) -> Self {
        Self {
            token: token.into(),
            ..self.clone()
        }
    }

    /// The same caller, on behalf of one of its users.
    pub fn as_user(&self, user: &str) -> Self {
        self.with_header("sandglass-user", user)
    }

    /// The same, with one more header in every request. `name` is in lower case.
    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut changed = self.clone();
        let value = HeaderValue::from_bytes(value.as_bytes()).expect("text that a header can hold");
        changed.headers.insert(name, value);
        changed
    }

    /// A request to any route, such as `/v1/runs`, that has not been sent.
    pub fn route(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self
            .http
            .request(method, format!("{}{path}", self.base_url()));
        request
            .bearer_auth(&self.token)
            .headers(self.headers.clone())
    }

    /// The gateway's address, without a path.
    pub fn base_url(&self) -> &str {
        self.url.trim_end_matches("/mcp")
    }

    /// A JSON-RPC request that has not been sent, for tests of HTTP itself.
    pub fn post(&self, method: &str, params: Value) -> RequestBuilder {
        let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        self.http
            .post(&self.url)
            .bearer_auth(&self.token)
            .headers(self.headers.clone())
            .json(&body)
    }

    /// Sends a JSON-RPC request, requires an answer without a protocol error, and gives its `result`.
    pub async fn request(&self, method: &str, params: Value) -> Value {
        let response = self
            .post(method, params)
            .send()
            .await
            .expect("the gateway answers");
        let status = response.status();
        let body = response
            .text()
            .await
            .expect("the gateway's answer is whole");
        match serde_json::from_str::<Value>(&body) {
            Ok(mut reply) if status.is_success() && reply["result"].is_object() => {
                reply["result"].take()
            }
            _ => panic!("{method} got HTTP {status}: {body}"),
        }
    }

    /// The definitions that `tools/list` gives.
    pub async fn tools(&self) -> Vec<Value> {
        let mut result = self.request("tools/list", json!({})).await;
        serde_json::from_value(result["tools"].take()).expect("a list of tools")
    }

    /// Calls a tool. A tool error is a result like any other.
    pub async fn call(&self, tool: &str, arguments: Value) -> ToolResult {
        let call = format!("{tool} {arguments}");
        ToolResult::new(
            call,
            self.request("tools/call", json!({"name": tool, "arguments": arguments}))
                .await,
        )
    }

    /// Calls `execute_code`.
    pub async fn execute(&self, arguments: Value) -> ToolResult {
        self.call("execute_code", arguments).await
    }

    /// Calls `execute_code` with nothing optional.
    pub async fn run(&self, language: &str, code: &str) -> ToolResult {
        self.execute(json!({"language": language, "code": code}))
            .await
    }

    pub async fn bash(&self, code: &str) -> ToolResult {
        self.run("bash", code).await
    }

    pub async fn python(&self, code: &str) -> ToolResult {
        self.run("python", code).await
    }
}
