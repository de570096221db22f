//! Finds the gateway and a token: from the environment, or else through the user's kubeconfig.

use std::path::PathBuf;

use anyhow::{Context, bail};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{
    Api, Client, Config,
    config::{KubeConfigOptions, Kubeconfig},
};
use url::Url;

use crate::{forward, gateway::Gateway};

const USUAL_NAMESPACE: &str = "sandglass";
/// Where the chart mounts the Secret of tokens, whatever that is called.
const TOKENS_VOLUME: &str = "tokens";

#[derive(clap::Args)]
#[group(id = "connection")]
#[command(next_help_heading = "Connection")]
pub struct Options {
    /// The gateway's MCP endpoint. The token comes from SANDGLASS_TOKEN, since other users can read arguments.
    #[arg(long, env = "SANDGLASS_URL", global = true)]
    url: Option<String>,
    /// The kubeconfig file, for a port-forward.
    #[arg(long, global = true)]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context.
    #[arg(long, global = true)]
    context: Option<String>,
    /// The release's namespace. The default is the context's, and then `sandglass`.
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// Whose token to read from the release's Secret, with a port-forward and no SANDGLASS_TOKEN.
    #[arg(long, default_value = "default", global = true)]
    caller: String,
}

impl Options {
    pub async fn connect(&self) -> anyhow::Result<Gateway> {
        let token = std::env::var("SANDGLASS_TOKEN").ok().map(|token| token.trim().to_owned());
        let token = token.filter(|token| !token.is_empty());
        // A URL left in the environment may belong to another cluster than the flags name.
        let names_cluster = self.kubeconfig.is_some() || self.context.is_some() || self.namespace.is_some();
        if let Some(url) = self.url.as_ref().filter(|url| !url.is_empty()) {
            anyhow::ensure!(
                !names_cluster,
                "--kubeconfig, --context and --namespace do not go with --url or SANDGLASS_URL: unset one"
            );
            return Gateway::new(Url::parse(url).with_context(|| format!("{url:?} is not a URL"))?, token);
        }
        let client =
            self.client().await.context("SANDGLASS_URL is not set, and the kubeconfig is not usable")?;
        let (namespace, pod) = self.find_gateway(&client).await?;
        let token = match token {
            Some(token) => token,
            None => self.stored_token(&Api::namespaced(client.clone(), &namespace), &pod).await?,
        };
        let address = forward::start(Api::namespaced(client, &namespace)).await?;
        Gateway::new(Url::parse(&format!("http://{address}/mcp"))?, Some(token))
    }

    async fn client(&self) -> anyhow::Result<Client> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match &self.kubeconfig {
            Some(path) => Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            None if self.context.is_some() => Config::from_kubeconfig(&options).await?,
            None => Config::infer().await?,
        };
        Ok(Client::try_from(config)?)
    }

    async fn find_gateway(&self, client: &Client) -> anyhow::Result<(String, Pod)> {
        let mut namespaces = match &self.namespace {
            Some(namespace) => vec![namespace.as_str()],
            None => vec![client.default_namespace(), USUAL_NAMESPACE],
        };
        namespaces.dedup();
        let mut causes = Vec::new();
        for namespace in namespaces {
            match forward::ready_gateway(&Api::namespaced(client.clone(), namespace)).await {
                Ok(pod) => return Ok((namespace.to_owned(), pod)),
                Err(error) => causes.push(format!("in namespace {namespace}, {error:#}")),
            }
        }
        bail!("cannot find the gateway ({}); give --namespace, or set SANDGLASS_URL", causes.join("; "))
    }

    async fn stored_token(&self, secrets: &Api<Secret>, gateway: &Pod) -> anyhow::Result<String> {
        let volumes = gateway.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        let name = (volumes.filter(|volume| volume.name == TOKENS_VOLUME))
            .find_map(|volume| volume.secret.as_ref()?.secret_name.as_ref())
            .context("the gateway has no Secret of tokens; set SANDGLASS_TOKEN")?;
        let secret = (secrets.get(name).await)
            .with_context(|| format!("cannot read the Secret {name}; set SANDGLASS_TOKEN instead"))?;
        let value = secret.data.unwrap_or_default().remove(&self.caller).unwrap_or_default();
        let lines = String::from_utf8_lossy(&value.0);
        let token = lines.lines().map(str::trim).find(|line| !line.is_empty()).map(str::to_owned);
        token.with_context(|| format!("the Secret {name} has no token for {:?}; give --caller", self.caller))
    }
}
