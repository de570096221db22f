//! `kubectl sandglass connect`: an MCP client's configuration. It never holds a token.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;

use crate::connect;

#[derive(clap::Args)]
pub struct Options {
    client: Client,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Client {
    ClaudeCode,
    ClaudeDesktop,
    Cursor,
    Vscode,
}

/// How the client is to reach the gateway.
struct Route {
    url: Option<String>,
    /// Desktop applications do not get a shell's PATH.
    plugin: PathBuf,
    flags: Vec<String>,
}

pub fn print(connection: &connect::Options, options: &Options) -> anyhow::Result<()> {
    let route = Route {
        url: connection
            .url()?
            .map(|url| crate::gateway::endpoint(url).map(String::from))
            .transpose()?,
        plugin: std::env::current_exe().context("cannot tell where this program is")?,
        flags: connection.as_flags()?,
    };
    eprintln!("{}", options.client.advice(route.url.is_some()));
    println!("{}", options.client.configuration(&route));
    Ok(())
}

impl Client {
    fn advice(self, has_url: bool) -> &'static str {
        match (self, has_url) {
            (Self::ClaudeCode, true) => "Run this, with SANDGLASS_TOKEN set:",
            (Self::ClaudeCode, false) => "Run this:",
            (Self::ClaudeDesktop, true) => {
                "Add this to claude_desktop_config.json, with your token for TOKEN:"
            }
            (Self::ClaudeDesktop, false) => "Add this to claude_desktop_config.json:",
            (Self::Cursor, true) => {
                "Add this to ~/.cursor/mcp.json, and start Cursor with SANDGLASS_TOKEN set:"
            }
            (Self::Cursor, false) => "Add this to ~/.cursor/mcp.json:",
            (Self::Vscode, _) => "Add this to .vscode/mcp.json:",
        }
    }

    fn configuration(self, Route { url, plugin, flags }: &Route) -> String {
        let command = plugin.to_string_lossy();
        let arguments: Vec<_> = std::iter::once("mcp")
            .chain(flags.iter().map(String::as_str))
            .collect();
        let bearer = |token| json!({"Authorization": format!("Bearer {token}")});
        let listed = |server| json!({"mcpServers": {"sandglass": server}});
        let configuration = match (self, url) {
            (Self::ClaudeCode, Some(url)) => {
                let header = r#"--header "Authorization: Bearer $SANDGLASS_TOKEN""#;
                return format!(
                    "claude mcp add --transport http sandglass {} {header}",
                    quote(url)
                );
            }
            (Self::ClaudeCode, None) => {
                let words: Vec<_> = std::iter::once(&*command)
                    .chain(arguments)
                    .map(quote)
                    .collect();
                return format!("claude mcp add sandglass -- {}", words.join(" "));
            }
            (Self::ClaudeDesktop, Some(url)) => {
                let env = json!({"SANDGLASS_URL": url, "SANDGLASS_TOKEN": "TOKEN"});
                listed(json!({"command": command, "args": ["mcp"], "env": env}))
            }
            (Self::ClaudeDesktop | Self::Cursor, None) => {
                listed(json!({"command": command, "args": arguments}))
            }
            (Self::Cursor, Some(url)) => {
                listed(json!({"url": url, "headers": bearer("${env:SANDGLASS_TOKEN}")}))
            }
            (Self::Vscode, Some(url)) => json!({
                "inputs": [{"id": "sandglass-token", "type": "promptString", "description": "Sandglass token", "password": true}],
                "servers": {"sandglass": {"type": "http", "url": url, "headers": bearer("${input:sandglass-token}")}},
            }),
            (Self::Vscode, None) => {
                json!({"servers": {"sandglass": {"type": "stdio", "command": command, "args": arguments}}})
            }
        };
        format!("{configuration:#}")
    }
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

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    #[test]
    fn every_client_gets_the_url_or_else_the_bridge() {
        let route = |url: Option<&str>| Route {
            url: url.map(Into::into),
            plugin: "/it's here/plugin".into(),
            flags: vec!["--context=work".into()],
        };
        for client in Client::value_variants() {
            assert!(
                client
                    .configuration(&route(Some("https://a.example/mcp")))
                    .contains("https://a.example/mcp")
            );
            assert!(
                client
                    .configuration(&route(None))
                    .contains("--context=work")
            );
        }
        let expected = r"claude mcp add sandglass -- '/it'\''s here/plugin' mcp --context=work";
        assert_eq!(Client::ClaudeCode.configuration(&route(None)), expected);
    }
}
