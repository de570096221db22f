//! What every request shares. None of it outlives a call, apart from caches of the cluster's own state.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use futures::{FutureExt, StreamExt};
use kube::{
    Api, Client, ResourceExt,
    runtime::{WatchStreamExt, reflector, watcher},
};
use sandglass_crds::{MIB, Runner};
use tokio_util::task::TaskTracker;

use crate::{
    auth::Auth,
    files::Files,
    mcp::RequestLimits,
    metrics::Metrics,
    mounted::{Entries, Mounted},
    runs::Runs,
    settings::Settings,
};

/// Where the installation is described.
#[derive(clap::Args)]
pub struct Sources {
    /// The settings file that the chart renders.
    #[arg(long, env = "SANDGLASS_SETTINGS")]
    settings: PathBuf,
    /// Where Executions go, unless their caller has another namespace.
    #[arg(long, env = "POD_NAMESPACE")]
    namespace: String,
    /// A folder in which each file is named after a caller and holds its tokens.
    #[arg(long, env = "SANDGLASS_TOKENS_DIR")]
    tokens_dir: Option<PathBuf>,
    /// A folder of programs that callers can run by name.
    #[arg(long, env = "SANDGLASS_SNIPPETS_DIR")]
    snippets_dir: Option<PathBuf>,
}

pub struct App {
    pub settings: Settings,
    pub auth: Auth,
    pub request_limits: RequestLimits,
    pub runners: reflector::Store<Runner>,
    pub snippets: Mounted<Entries>,
    pub runs: Runs,
    /// Absent when the installation has no file store.
    pub files: Option<Files>,
    pub metrics: Metrics,
    /// Tool calls, which can outlast their connection while they cancel a run.
    pub calls: TaskTracker,
}

impl App {
    pub async fn start(sources: Sources) -> anyhow::Result<Arc<Self>> {
        let settings = Settings::load(&sources.settings)?;
        let mut config = kube::Config::infer().await.context("cannot find the Kubernetes API")?;
        // Hidden retries would leave it unknown whether a failed create took effect.
        config.default_retry = false;
        let client = Client::try_from(config)?;
        let metrics = Metrics::new();
        Ok(Arc::new(Self {
            auth: Auth::start(&settings.gateway, &sources.namespace, sources.tokens_dir, &client)?,
            request_limits: RequestLimits::new(max_body_bytes(&settings)),
            runners: follow_runners(&client),
            snippets: Mounted::follow(sources.snippets_dir, Entries::clone)?,
            runs: Runs::start(client, &sources.namespace, &settings.sandbox.namespace, &metrics),
            files: Files::from_env(&settings).await?,
            calls: TaskTracker::new(),
            metrics,
            settings,
        }))
    }

    /// Until the Runners are known, every language would seem to be unknown.
    pub fn is_ready(&self) -> bool {
        matches!(self.runners.wait_until_ready().now_or_never(), Some(Ok(())))
    }
}

/// Room for the largest upload in base64 with line breaks, or the largest request with every byte escaped.
fn max_body_bytes(settings: &Settings) -> usize {
    let upload = u64::from(settings.limits.tool_upload_mb) * MIB * 3 / 2;
    usize::try_from(upload).unwrap_or(usize::MAX).max(settings.limits.request_bytes * 8)
}

fn follow_runners(client: &Client) -> reflector::Store<Runner> {
    let (store, writer) = reflector::store();
    let events = watcher(Api::<Runner>::all(client.clone()), watcher::Config::default())
        .default_backoff()
        .modify(|runner| runner.managed_fields_mut().clear())
        .reflect(writer);
    tokio::spawn(events.for_each(async |event| {
        if let Err(error) = event {
            tracing::warn!(%error, "cannot watch Runners");
        }
    }));
    store
}
