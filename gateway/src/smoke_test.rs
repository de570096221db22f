//! What `helm test` runs: one program, through the Service, as a client would.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use tokio::time::Instant;

use sandglass_core::{auth::tokens, mounted};

/// A new installation may still be pulling images.
const PATIENCE: Duration = Duration::from_secs(180);
const RETRY_PAUSE: Duration = Duration::from_secs(2);
const CALL_DEADLINE: Duration = Duration::from_secs(70);

/// The first of these whose language is installed is run.
const PROGRAMS: [(&str, &str); 5] = [
    ("python", "print(6 * 7)"),
    ("bash", "echo $((6 * 7))"),
    ("javascript", "console.log(`${6 * 7}`)"),
    ("typescript", "console.log(`${6 * 7}`)"),
    (
        "go",
        "package main\nimport \"fmt\"\nfunc main() { fmt.Println(6 * 7) }",
    ),
];

#[derive(clap::Args)]
pub struct Options {
    /// The MCP endpoint, ending in /mcp.
    #[arg(long, env = "SANDGLASS_URL")]
    url: url::Url,
    /// A bearer token.
    #[arg(long, env = "SANDGLASS_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// In place of a token: the gateway's folder of tokens, whose first is used.
    #[arg(long, env = "SANDGLASS_TOKENS_DIR")]
    tokens_dir: Option<PathBuf>,
}

/// A failure that may pass.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NotYet(String);

pub async fn run(options: Options) -> anyhow::Result<()> {
    let stored = match (options.token, options.tokens_dir) {
        (Some(token), _) => token,
        (None, Some(folder)) => {
            let entries = mounted::read(&folder)
                .with_context(|| format!("cannot read {}", folder.display()))?;
            entries.into_values().collect::<Vec<_>>().join("\n")
        }
        (None, None) => String::new(),
    };
    let http = reqwest::Client::builder()
        .no_proxy()
        .timeout(CALL_DEADLINE)
        .build()?;
    let gateway = Gateway {
        http,
        url: options.url,
        token: tokens::lines(&stored).next(),
    };
    let give_up = Instant::now() + PATIENCE;
    loop {
        match gateway.run_a_program().await {
            Err(error) if error.is::<NotYet>() && Instant::now() < give_up => {
                println!("Not yet: {error}")
            }
            result => return result,
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

struct Gateway<'a> {
    http: reqwest::Client,
    url: url::Url,
    token: Option<&'a str>,
}

impl Gateway<'_> {
    async fn run_a_program(&self) -> anyhow::Result<()> {
        let listing = self.call("list_runners", json!({})).await?;
        let offered = |language: &str| {
            listing["runners"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|runner| runner["language"] == language)
        };
        let (language, code) = (PROGRAMS.into_iter().find(|(language, _)| offered(language)))
            .context(
                "none of the five shipped languages is installed and allowed for this caller",
            )?;
        let result = self
            .call("execute_code", json!({"language": language, "code": code}))
            .await?;
        if result["outcome"] == "Unavailable" {
            bail!(NotYet(result["message"].to_string()));
        }
        ensure!(
            result["outcome"] == "Ok" && result["stdout"] == "42\n",
            "the program failed: {result}"
        );
        println!(
            "A {language} program printed 42 in the Execution {}.",
            result["execution"]
        );
        Ok(())
    }

    async fn call(&self, tool: &str, arguments: Value) -> anyhow::Result<Value> {
        // An allowance may require a user.
        let meta = json!({"sandglass.dev/user": "helm-test"});
        let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
        let mut request = (self.http.post(self.url.clone()))
            .json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
        if let Some(token) = self.token {
            request = request.bearer_auth(token);
        }
        let response = request
            .send()
            .await
            .map_err(|error| NotYet(format!("{:#}", anyhow::Error::new(error))))?;
        let (status, body) = (response.status(), response.text().await?);
        ensure!(
            !status.is_server_error(),
            NotYet(format!("{status}: {body}"))
        );
        ensure!(
            status.is_success(),
            "{} answered {status}: {body}",
            self.url
        );
        let mut reply: Value =
            serde_json::from_str(&body).with_context(|| format!("not JSON: {body}"))?;
        reply
            .pointer_mut("/result/structuredContent")
            .map(Value::take)
            .with_context(|| format!("{tool}: {body}"))
    }
}
