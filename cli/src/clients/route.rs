//! How a client is to reach the gateway.

use std::{collections::BTreeMap, env};

use anyhow::Context;
use url::Url;

use crate::{connect, gateway};

/// What the programs that a kubeconfig or `--token-command` runs need of the shell's environment. None is a secret.
const VARIABLES: [&str; 9] = [
    "PATH",
    "AWS_PROFILE",
    "AWS_CONFIG_FILE",
    "AZURE_CONFIG_DIR",
    "CLOUDSDK_CONFIG",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
];

pub struct Route {
    /// The MCP endpoint, if one was given.
    pub url: Option<Url>,
    /// The token comes from a file or a command, which only the bridge can read.
    pub renews_token: bool,
    pub bridge: Bridge,
}

/// The command that serves the tools on standard input and output.
#[derive(serde::Serialize)]
pub struct Bridge {
    /// A whole path, since desktop applications do not get a shell's `PATH`.
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Route {
    pub fn of(connection: &connect::Options) -> anyhow::Result<Self> {
        let url = connection.url()?.map(gateway::endpoint).transpose()?;
        let plugin = env::current_exe().context("cannot tell where this program is")?;
        let flags = connection.as_flags()?;
        let bridge = Bridge {
            command: plugin.display().to_string(),
            args: std::iter::once("mcp".into()).chain(flags).collect(),
            env: inherited(|name| env::var(name).ok()),
        };
        for name in VARIABLES {
            if env::var(name).is_ok_and(|value| has_password(name, &value)) {
                eprintln!("{name} holds a password, so it is not printed. The client may need it.");
            }
        }
        Ok(Self {
            url,
            renews_token: connection.renews_token(),
            bridge,
        })
    }
}

pub fn inherited(variable: impl Fn(&str) -> Option<String>) -> BTreeMap<String, String> {
    let mut found: BTreeMap<_, _> = (VARIABLES.into_iter())
        .filter_map(|name| Some((name.to_owned(), variable(name)?)))
        .filter(|(name, value)| !value.is_empty() && !has_password(name, value))
        .collect();
    // A single file becomes `--kubeconfig`, which takes no list.
    let list = variable("KUBECONFIG").filter(|list| env::split_paths(list).count() > 1);
    found.extend(list.map(|list| ("KUBECONFIG".into(), list)));
    found
}

fn has_password(name: &str, value: &str) -> bool {
    name.eq_ignore_ascii_case("HTTPS_PROXY") && value.contains('@')
}
