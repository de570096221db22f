use clap::ValueEnum;
use serde_json::Value;

use super::{
    Client,
    route::{Bridge, Route, inherited},
};

const PAGE: &str = include_str!("../../../docs/clients.md");
const URL: &str = "https://sandglass.example.com/mcp";

fn route(url: Option<&str>, plugin: &str) -> Route {
    Route {
        url: url.map(|url| url.parse().expect("a URL")),
        renews_token: false,
        bridge: Bridge {
            command: plugin.into(),
            args: vec!["mcp".into(), "--context=work".into()],
            env: [("PATH".into(), "/opt/cloud/bin".into())].into(),
        },
    }
}

/// JSON may be laid out in any way.
fn meaning(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.trim().into())
}

#[test]
fn the_docs_have_a_section_for_each_client_with_what_is_printed() {
    let set_up = (PAGE
        .split("\n## ")
        .find(|part| part.starts_with("Set-up\n")))
    .unwrap();
    let route = route(Some(URL), "/home/you/.cargo/bin/kubectl-sandglass");
    let mut documented = Vec::new();
    for section in set_up.split("\n### ").skip(1) {
        let heading = section.lines().next().unwrap();
        let client = Client::from_str(heading.split('`').nth(1).unwrap_or(heading), false).unwrap();
        let (_language, block) = (section.split("```").nth(1).unwrap().split_once('\n')).unwrap();
        let printed = client.snippet(&route).unwrap().configuration;
        assert_eq!(meaning(block), meaning(&printed), "{heading}");
        documented.push(client);
    }
    assert_eq!(documented, Client::value_variants());
}

#[test]
fn without_a_url_a_client_gets_the_bridge_or_is_told_what_it_needs() {
    let route = route(None, "/it's here/plugin");
    for client in Client::value_variants() {
        let printed = client.snippet(&route).map(|it| it.configuration);
        match client {
            Client::ClaudeAi | Client::Librechat | Client::N8n => {
                assert!(printed.unwrap_err().to_string().contains("--url"));
            }
            Client::ClaudeCode => assert_eq!(
                printed.unwrap(),
                r"claude mcp add sandglass -- '/it'\''s here/plugin' mcp --context=work"
            ),
            _ => {
                let printed = printed.unwrap();
                let is_whole =
                    printed.contains("--context=work") && printed.contains("/opt/cloud/bin");
                assert!(is_whole, "{printed}");
            }
        }
    }
}

#[test]
fn claude_desktop_gets_the_proxy_along_with_a_url() {
    let mut route = route(Some(URL), "/plugin");
    (route.bridge.env).insert("https_proxy".into(), "http://proxy.test".into());
    let printed = Client::ClaudeDesktop.snippet(&route).unwrap().configuration;
    let env = &meaning(&printed)["mcpServers"]["sandglass"]["env"];
    assert_eq!(env["https_proxy"], "http://proxy.test");
}

#[test]
fn a_token_that_is_renewed_needs_the_bridge_even_with_a_url() {
    let route = Route {
        renews_token: true,
        ..route(Some(URL), "/plugin")
    };
    let printed = Client::Cursor.snippet(&route).unwrap().configuration;
    assert!(printed.contains("/plugin"), "{printed}");
    let error = Client::N8n.snippet(&route).err().unwrap();
    assert!(error.to_string().contains("--token-file"), "{error}");
}

#[test]
fn the_bridge_inherits_no_secret() {
    let found = inherited(|name| match name {
        "PATH" => Some("/opt/node@22/bin".into()),
        "AWS_PROFILE" => Some("work".into()),
        "HTTPS_PROXY" => Some("http://me:password@proxy.test".into()),
        "KUBECONFIG" => Some("/a:/b".into()),
        "NO_PROXY" => Some(String::new()),
        _ => None,
    });
    assert_eq!(
        Vec::from_iter(found.keys()),
        ["AWS_PROFILE", "KUBECONFIG", "PATH"]
    );
}
