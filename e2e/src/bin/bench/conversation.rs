//! One conversation of the caller `default`.

use anyhow::Result;
use reqwest::Method;
use sandglass_e2e::{Value, json, unique};
use tokio::time::Instant;

use crate::context::{Bench, Timed, ms_since};

pub struct Conversation<'a> {
    bench: &'a Bench,
    id: String,
    /// The arguments that every call has.
    arguments: Value,
}

impl<'a> Conversation<'a> {
    /// `options` are arguments of `execute_code` for every call, such as `memory_mb`.
    pub fn new(bench: &'a Bench, options: Value) -> Self {
        let (id, mut arguments) = (unique("bench"), options);
        arguments["language"] = json!("python");
        arguments["conversation_id"] = json!(id);
        Self {
            bench,
            id,
            arguments,
        }
    }

    /// The arguments of a call that runs `code`.
    pub fn arguments(&self, code: &str) -> Value {
        let mut arguments = self.arguments.clone();
        arguments["code"] = json!(code);
        arguments
    }

    /// Runs a program that must print `1`.
    pub async fn print_one(&self, code: &str) -> Timed {
        self.bench.call(self.arguments(code)).await
    }

    /// Runs a program that must succeed, and whose output the caller checks.
    pub async fn run(&self, code: &str) -> Timed {
        let start = Instant::now();
        let result = self.bench.mcp.execute(self.arguments(code)).await;
        Timed {
            ms: ms_since(start),
            result: result.ok(),
        }
    }

    pub async fn upload(&self, name: &str, content: Vec<u8>) -> Result<()> {
        let path = format!("/v1/conversations/{}/files/{name}", self.id);
        let request = self.bench.mcp.route(Method::PUT, &path).body(content);
        request.send().await?.error_for_status()?;
        Ok(())
    }

    /// Also ends its session and removes its prepared Pod, which would otherwise expire during a later row.
    pub async fn erase(self) -> Result<()> {
        self.bench.erase(&self.id).await
    }
}
