//! Each client's way to name an MCP server.

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use url::Url;

use super::{
    Client,
    route::{Bridge, Route},
};

/// Outlasts the longest call at the default limits: 300 s to run, and the time to start.
const CALL_SECONDS: u32 = 360;

pub struct Snippet {
    /// What to do with it.
    pub advice: String,
    pub configuration: String,
}

impl Client {
    pub fn snippet(self, route: &Route) -> anyhow::Result<Snippet> {
        if let Some(url) = route.url.as_ref().filter(|_| !route.renews_token) {
            return self.by_url(url, &route.bridge);
        }
        let configuration = self.by_bridge(&route.bridge).context(if route.renews_token {
            "this client cannot start a program of yours, so it cannot use --token-file or --token-command"
        } else {
            "this client cannot use your kubeconfig; give the gateway's address with --url or SANDGLASS_URL"
        })?;
        Ok(Snippet {
            advice: format!("{}:", self.place()),
            configuration,
        })
    }

    fn place(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Run this",
            Self::ClaudeDesktop => "Add this to claude_desktop_config.json",
            Self::ClaudeAi => "Add a custom connector with this",
            Self::Codex => "Add this to ~/.codex/config.toml",
            Self::Cursor => "Add this to ~/.cursor/mcp.json",
            Self::Gemini => "Add this to ~/.gemini/settings.json",
            Self::Librechat => "Add this to librechat.yaml",
            Self::N8n => "Give an MCP Client Tool node this",
            Self::Vscode => "Add this to .vscode/mcp.json",
        }
    }

    fn by_url(self, url: &Url, bridge: &Bridge) -> anyhow::Result<Snippet> {
        let bearer = |token| json!({"Authorization": format!("Bearer {token}")});
        let from_variable = ", and start it with SANDGLASS_TOKEN set";
        let (token, configuration) = match self {
            Self::ClaudeCode => (
                ", with SANDGLASS_TOKEN set",
                format!(
                    r#"claude mcp add --transport http sandglass {} --header "Authorization: Bearer $SANDGLASS_TOKEN""#,
                    quote(url.as_str())
                ),
            ),
            // Its file takes only commands.
            Self::ClaudeDesktop => {
                let mut env = json!({"SANDGLASS_URL": url.as_str(), "SANDGLASS_TOKEN": "TOKEN"});
                for (name, value) in &bridge.env {
                    if name.to_uppercase().ends_with("_PROXY") {
                        env[name] = value.as_str().into();
                    }
                }
                (
                    ", with your token for TOKEN",
                    listed(json!({"command": bridge.command, "args": ["mcp"], "env": env})),
                )
            }
            Self::ClaudeAi => {
                ensure!(
                    url.scheme() == "https",
                    "claude.ai calls the gateway from the internet, so it needs a public https address"
                );
                (
                    ". It signs in through OIDC, so the release needs gateway.auth.oidc",
                    format!("Name: Sandglass\nRemote MCP server URL: {url}"),
                )
            }
            Self::Codex => (
                from_variable,
                codex(&format!(
                    "url = {}\nbearer_token_env_var = \"SANDGLASS_TOKEN\"",
                    json!(url.as_str())
                )),
            ),
            Self::Cursor => (
                from_variable,
                listed(json!({"url": url.as_str(), "headers": bearer("${env:SANDGLASS_TOKEN}")})),
            ),
            Self::Gemini => (
                from_variable,
                listed(json!({"httpUrl": url.as_str(), "headers": bearer("${SANDGLASS_TOKEN}")})),
            ),
            Self::Librechat => (from_variable, librechat(url)),
            Self::N8n => (
                ", and a Bearer Auth credential that holds your token",
                format!(
                    "Endpoint: {url}\nServer Transport: HTTP Streamable\nAuthentication: Bearer Auth\n\
                     Options, Timeout: {}",
                    CALL_SECONDS * 1000
                ),
            ),
            Self::Vscode => {
                let input = json!({"id": "sandglass-token", "type": "promptString", "description": "Sandglass token", "password": true});
                let server = json!({"type": "http", "url": url.as_str(), "headers": bearer("${input:sandglass-token}")});
                let file = json!({"inputs": [input], "servers": {"sandglass": server}});
                ("", format!("{file:#}"))
            }
        };
        Ok(Snippet {
            advice: format!("{}{token}:", self.place()),
            configuration,
        })
    }

    /// `None` for a client that runs on a server.
    fn by_bridge(self, bridge: &Bridge) -> Option<String> {
        Some(match self {
            // It starts the bridge with the environment of the shell that it runs in.
            Self::ClaudeCode => {
                let words = std::iter::once(&bridge.command).chain(&bridge.args);
                let words: Vec<_> = words.map(|word| quote(word)).collect();
                format!("claude mcp add sandglass -- {}", words.join(" "))
            }
            Self::ClaudeDesktop | Self::Cursor | Self::Gemini => listed(json!(bridge)),
            // JSON's strings and lists of strings are TOML too.
            Self::Codex => {
                let (command, args) = (json!(bridge.command), json!(bridge.args));
                let env = (bridge.env.iter())
                    .map(|(name, value)| format!("\nenv.{name} = {}", json!(value)));
                let mut lines = format!("command = {command}\nargs = {args}");
                lines.extend(env);
                codex(&lines)
            }
            Self::Vscode => {
                let mut server = json!(bridge);
                server["type"] = "stdio".into();
                format!("{:#}", json!({"servers": {"sandglass": server}}))
            }
            Self::ClaudeAi | Self::Librechat | Self::N8n => return None,
        })
    }
}

fn listed(server: Value) -> String {
    format!("{:#}", json!({"mcpServers": {"sandglass": server}}))
}

fn codex(lines: &str) -> String {
    format!("[mcp_servers.sandglass]\n{lines}\ntool_timeout_sec = {CALL_SECONDS}")
}

/// Without `type` LibreChat speaks the older SSE transport, and without `requiresOAuth` it takes a 401 for OAuth.
fn librechat(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    let port = url.port_or_known_default().unwrap_or_default();
    format!(
        r#"mcpSettings:
  allowedAddresses: ["{host}:{port}"]
mcpServers:
  sandglass:
    type: streamable-http
    url: {url}
    requiresOAuth: false
    timeout: {}
    headers:
      Authorization: Bearer ${{SANDGLASS_TOKEN}}
      Sandglass-User: "{{{{LIBRECHAT_USER_ID}}}}"
      Sandglass-Conversation: "{{{{LIBRECHAT_BODY_CONVERSATIONID}}}}""#,
        CALL_SECONDS * 1000
    )
}

/// For a POSIX shell.
fn quote(word: &str) -> String {
    let is_plain = word
        .chars()
        .all(|it| it.is_ascii_alphanumeric() || "-_./:=@".contains(it));
    if is_plain {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
