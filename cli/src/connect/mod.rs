//! Finds the gateway and a token: from the environment, or else through the user's kubeconfig.

mod proxy;
mod token;

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, bail};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{
    Api, Client, Config,
    client::ClientBuilder,
    config::{AuthInfo, ExecInteractiveMode, KubeConfigOptions, Kubeconfig},
};
use tower::timeout::TimeoutLayer;
use url::Url;

use self::token::Source;
pub use self::{proxy::is_loopback, token::Token};
use crate::{forward, gateway::Gateway};

const USUAL_NAMESPACE: &str = "sandglass";
const USUAL_CALLER: &str = "default";
/// Where the chart mounts the Secret of tokens, whatever that is called.
const TOKENS_VOLUME: &str = "tokens";

#[derive(clap::Args)]
#[group(id = "connection")]
#[command(next_help_heading = "Connection")]
pub struct Options {
    /// The gateway's MCP endpoint. The token comes from SANDGLASS_TOKEN, since other users can read arguments.
    #[arg(long, env = "SANDGLASS_URL", global = true)]
    url: Option<String>,
    /// A file that holds the gateway's token, in place of SANDGLASS_TOKEN. It is read again when the token expires.
    #[arg(long, value_name = "FILE", global = true)]
    token_file: Option<PathBuf>,
    /// A shell command that prints the gateway's token, in place of SANDGLASS_TOKEN. It is run again when the token
    /// expires.
    #[arg(
        long,
        value_name = "COMMAND",
        conflicts_with = "token_file",
        global = true
    )]
    token_command: Option<String>,
    /// The kubeconfig file.
    #[arg(long, global = true)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context.
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig cluster, in place of the context's.
    #[arg(long, global = true)]
    cluster: Option<String>,
    /// The kubeconfig user, in place of the context's. An application's user is --end-user.
    #[arg(long, global = true)]
    user: Option<String>,
    /// The Kubernetes API server's address, in place of the cluster's.
    #[arg(short, long, global = true)]
    server: Option<Url>,
    /// A bearer token for the Kubernetes API server, in place of the user's credentials.
    #[arg(long, global = true)]
    token: Option<String>,
    /// A user to impersonate.
    #[arg(long = "as", value_name = "USER", global = true)]
    as_user: Option<String>,
    /// A group to impersonate. Repeat it for more.
    #[arg(long, value_name = "GROUP", requires = "as_user", global = true)]
    as_group: Vec<String>,
    /// How long to wait for the API server to answer one request, such as 5s or 2m. The default, 0, is no limit.
    #[arg(long, value_name = "TIME", value_parser = parse_duration, global = true)]
    request_timeout: Option<Duration>,
    /// The namespace. The default is the context's. The release is then also looked for in `sandglass`.
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// Whose token to read from the release's Secret, with a port-forward and no SANDGLASS_TOKEN. The
    /// default is `default`.
    #[arg(long, global = true)]
    caller: Option<String>,
    #[arg(skip)]
    is_unattended: bool,
}

impl Options {
    /// Keeps a kubeconfig's credential plugin from reading standard input, which it would otherwise inherit.
    pub fn unattended(self) -> Self {
        Self {
            is_unattended: true,
            ..self
        }
    }

    pub fn renews_token(&self) -> bool {
        self.token_from_flags().is_some()
    }

    fn token_from_flags(&self) -> Option<Source> {
        let file = self.token_file.clone().map(Source::File);
        file.or_else(|| self.token_command.clone().map(Source::Command))
    }

    fn given_token(&self) -> Option<Source> {
        self.token_from_flags()
            .or_else(|| token_from_variable().map(Source::Fixed))
    }

    pub async fn connect(&self) -> anyhow::Result<Gateway> {
        match self.url()? {
            Some(url) => Gateway::new(url, self.given_token().map(Token::new)),
            None => self.forwarded(self.given_token()).await,
        }
    }

    /// For a command that must not reach another caller's data than the flags say.
    pub async fn connect_as_caller(&self) -> anyhow::Result<Gateway> {
        anyhow::ensure!(
            self.caller.is_none() || !self.has_caller_from_environment(),
            "--caller does not go with SANDGLASS_TOKEN, --url or SANDGLASS_URL, nor with --token-file or --token-command: there the token decides who the caller is"
        );
        self.connect().await
    }

    /// What `--caller` names.
    pub fn caller(&self) -> Option<&str> {
        self.caller.as_deref()
    }

    /// Who the gateway will take this for, in words.
    pub fn describe_caller(&self) -> String {
        if self.has_caller_from_environment() {
            "the token's caller".into()
        } else {
            format!("the caller {:?}", self.caller().unwrap_or(USUAL_CALLER))
        }
    }

    fn has_caller_from_environment(&self) -> bool {
        self.given_token().is_some() || self.url.as_ref().is_some_and(|url| !url.is_empty())
    }

    /// For a command that uses the cluster anyway: flags that name one outrank the environment's gateway.
    pub async fn connect_as_flags_say(&self) -> anyhow::Result<Gateway> {
        if self.url.is_some() && self.names_cluster() {
            self.forwarded(self.token_from_flags()).await
        } else {
            self.connect().await
        }
    }

    pub fn url(&self) -> anyhow::Result<Option<Url>> {
        let Some(url) = self.url.as_ref().filter(|url| !url.is_empty()) else {
            return Ok(None);
        };
        anyhow::ensure!(
            self.user.is_none(),
            "--user names a kubeconfig user, and does not go with --url or SANDGLASS_URL; an application's user is --end-user"
        );
        // A URL left in the environment may belong to another cluster than the flags name.
        anyhow::ensure!(
            !self.names_cluster(),
            "--kubeconfig, --context and --namespace do not go with --url or SANDGLASS_URL: unset one"
        );
        Url::parse(url)
            .map(Some)
            .with_context(|| format!("{url:?} is not a URL"))
    }

    fn names_cluster(&self) -> bool {
        let names = [
            &self.context,
            &self.cluster,
            &self.user,
            &self.token,
            &self.as_user,
            &self.namespace,
        ];
        self.kubeconfig.is_some()
            || self.server.is_some()
            || names.iter().any(|name| name.is_some())
    }

    /// The flags that lead another process, which has neither this folder nor this environment, to the same gateway.
    pub fn as_flags(&self) -> anyhow::Result<Vec<String>> {
        anyhow::ensure!(
            self.token.is_none(),
            "a configuration never holds a token: put it in a kubeconfig"
        );
        let inherited = std::env::var_os("KUBECONFIG")
            .map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
        let file = self.kubeconfig.clone().or(inherited
            .filter(|files| files.len() == 1)
            .and_then(|mut it| it.pop()));
        let file = file
            .filter(|file| !file.as_os_str().is_empty())
            .map(std::path::absolute)
            .transpose()?;
        let url = self.url()?;
        let token_file = self
            .token_file
            .as_ref()
            .map(std::path::absolute)
            .transpose()?;
        let text = |path: PathBuf| path.display().to_string();
        let flags = [
            ("kubeconfig", file.filter(|_| url.is_none()).map(text)),
            ("url", url.map(String::from)),
            ("token-file", token_file.map(text)),
            ("token-command", self.token_command.clone()),
            ("context", self.context.clone()),
            ("cluster", self.cluster.clone()),
            ("user", self.user.clone()),
            ("server", self.server.as_ref().map(ToString::to_string)),
            ("as", self.as_user.clone()),
            (
                "request-timeout",
                self.request_timeout
                    .map(|time| format!("{}ms", time.as_millis())),
            ),
            ("namespace", self.namespace.clone()),
            ("caller", self.caller.clone()),
        ];
        let groups = self
            .as_group
            .iter()
            .map(|group| ("as-group", Some(group.clone())));
        Ok(flags
            .into_iter()
            .chain(groups)
            .filter_map(|(name, value)| Some(format!("--{name}={}", value?)))
            .collect())
    }

    async fn forwarded(&self, token: Option<Source>) -> anyhow::Result<Gateway> {
        let client = self
            .client()
            .await
            .context("SANDGLASS_URL is not set, and the kubeconfig is not usable")?;
        let (namespace, pod) = self.find_gateway(&client).await?;
        let token = match token {
            Some(token) => token,
            None => {
                let secrets = Api::namespaced(client.clone(), &namespace);
                Source::Fixed(self.stored_token(&secrets, &pod).await?)
            }
        };
        let address = forward::start(Api::namespaced(client, &namespace)).await?;
        Gateway::new(
            Url::parse(&format!("http://{address}/mcp"))?,
            Some(Token::new(token)),
        )
    }

    /// Its default namespace is the one that the flags or the context name.
    pub async fn client(&self) -> anyhow::Result<Client> {
        let (context, cluster, user) = (
            self.context.clone(),
            self.cluster.clone(),
            self.user.clone(),
        );
        let is_chosen = context.is_some() || cluster.is_some() || user.is_some();
        let options = KubeConfigOptions {
            context,
            cluster,
            user,
        };
        self.check_user()?;
        let mut config = match &self.kubeconfig {
            Some(path) => {
                Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?
            }
            None if is_chosen => Config::from_kubeconfig(&options).await?,
            None => Config::infer().await?,
        };
        if let Some(namespace) = &self.namespace {
            config.default_namespace = namespace.clone();
        }
        if let Some(server) = &self.server {
            config.cluster_url = server.as_str().parse()?;
        }
        if let Some(token) = &self.token {
            config.auth_info = AuthInfo {
                token: Some(token.clone().into()),
                ..AuthInfo::default()
            };
        }
        if self.as_user.is_some() {
            config.auth_info.impersonate = self.as_user.clone();
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
        }
        if let Some(plugin) = config
            .auth_info
            .exec
            .as_mut()
            .filter(|_| self.is_unattended)
        {
            plugin.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        let variable = ["HTTPS_PROXY", "https_proxy"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
        proxy::follow_kubectl(&mut config, variable.as_deref())?;
        let builder = ClientBuilder::try_from(config)?;
        Ok(match self.request_timeout.filter(|time| !time.is_zero()) {
            // This times an answer's head, so a watch or a port-forward may stay quiet for longer.
            Some(time) => builder.with_layer(&TimeoutLayer::new(time)).build(),
            None => builder.build(),
        })
    }

    /// kube takes an unknown user for an anonymous one, which hides the mistake.
    fn check_user(&self) -> anyhow::Result<()> {
        let Some(user) = &self.user else {
            return Ok(());
        };
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path)?,
            None => Kubeconfig::read()?,
        };
        anyhow::ensure!(
            kubeconfig.auth_infos.iter().any(|it| it.name == *user),
            "the kubeconfig has no user {user:?}; an application's user is --end-user"
        );
        Ok(())
    }

    /// Where to look for the release, in order.
    pub fn release_namespaces(&self, client: &Client) -> Vec<String> {
        let mut namespaces = vec![client.default_namespace().to_owned()];
        namespaces.extend(self.namespace.is_none().then(|| USUAL_NAMESPACE.into()));
        namespaces.dedup();
        namespaces
    }

    pub fn names_namespace(&self) -> bool {
        self.namespace.is_some()
    }

    async fn find_gateway(&self, client: &Client) -> anyhow::Result<(String, Pod)> {
        let mut causes = Vec::new();
        for namespace in &self.release_namespaces(client) {
            match forward::ready_gateway(&Api::namespaced(client.clone(), namespace)).await {
                Ok(pod) => return Ok((namespace.to_owned(), pod)),
                Err(error) => causes.push(format!("in namespace {namespace}, {error:#}")),
            }
        }
        bail!(
            "cannot find the gateway ({}); give --namespace, or set SANDGLASS_URL",
            causes.join("; ")
        )
    }

    async fn stored_token(&self, secrets: &Api<Secret>, gateway: &Pod) -> anyhow::Result<String> {
        let volumes = gateway
            .spec
            .iter()
            .flat_map(|spec| spec.volumes.iter().flatten());
        let name = (volumes.filter(|volume| volume.name == TOKENS_VOLUME))
            .find_map(|volume| volume.secret.as_ref()?.secret_name.as_ref())
            .context("the gateway has no Secret of tokens; set SANDGLASS_TOKEN")?;
        let secret = (secrets.get(name).await).with_context(|| {
            format!("cannot read the Secret {name}; set SANDGLASS_TOKEN instead")
        })?;
        let caller = self.caller().unwrap_or(USUAL_CALLER);
        let value = secret
            .data
            .unwrap_or_default()
            .remove(caller)
            .unwrap_or_default();
        let lines = String::from_utf8_lossy(&value.0);
        let token = lines
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty())
            .map(str::to_owned);
        token.with_context(|| {
            format!("the Secret {name} has no token for {caller:?}; give --caller")
        })
    }
}

/// As kubectl reads one: with units, or else in seconds.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let with_units = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    text.parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(with_units)
        .ok_or("give a time such as 5s or 2m")
}

fn token_from_variable() -> Option<String> {
    std::env::var("SANDGLASS_TOKEN")
        .ok()
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_kubectl_reads_them() {
        for (text, milliseconds) in [("0", 0), ("5", 5000), ("250ms", 250), ("1m30s", 90_000)] {
            assert_eq!(
                parse_duration(text),
                Ok(Duration::from_millis(milliseconds))
            );
        }
        for text in ["", "soon", "-1s", "1.5"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
