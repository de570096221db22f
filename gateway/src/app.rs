//! Starts the core's services. None of their state outlives a call, apart from caches of the cluster's own.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, anyhow};
use kube::Client;
use sandglass_core::{
    Catalog, Erasures, Error, Preparations, auth::Authenticator, runs::Runs, settings::Settings,
    workspaces::Workspaces,
};
use sandglass_store::StoreOptions;
use tokio_util::task::TaskTracker;

use crate::{http::RequestLimits, metrics::Metrics};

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
    #[command(flatten)]
    store: StoreOptions,
}

pub struct App {
    pub authenticator: Authenticator,
    pub catalog: Arc<Catalog>,
    pub runs: Runs,
    workspaces: Option<Arc<Workspaces>>,
    pub erasures: Arc<Erasures>,
    pub requests: RequestLimits,
    pub metrics: Metrics,
    /// Tool calls, which can outlast their connection while they cancel a run.
    pub calls: TaskTracker,
}

impl App {
    pub async fn start(sources: Sources) -> anyhow::Result<Arc<Self>> {
        let settings = Settings::load(&sources.settings)?;
        let mut config = kube::Config::infer()
            .await
            .context("cannot find the Kubernetes API")?;
        // Hidden retries would leave it unknown whether a failed create took effect.
        config.default_retry = false;
        let client = Client::try_from(config)?;
        let store = sources
            .store
            .open()
            .await
            .map_err(|error| anyhow!(error.detail()))?;

        let metrics = Metrics::new();
        let authenticator = Authenticator::start(
            &settings.gateway,
            &sources.namespace,
            sources.tokens_dir,
            &client,
        )?;
        let erasures = Arc::new(Erasures::start(
            client.clone(),
            store.clone(),
            settings.allowances.clone(),
        ));
        let workspaces = store.map(|store| {
            let preparations = Preparations::start(client.clone(), settings.prepared.clone());
            Arc::new(Workspaces::new(
                store,
                &settings,
                erasures.clone(),
                preparations,
            ))
        });
        let requests = RequestLimits::within(&settings.limits);
        let catalog = Arc::new(Catalog::start(
            &client,
            settings,
            workspaces.is_some(),
            sources.snippets_dir,
        )?);
        let runs = Runs::start(
            client,
            &sources.namespace,
            catalog.clone(),
            workspaces.clone(),
            erasures.clone(),
            metrics.watch.clone(),
        );
        Ok(Arc::new(Self {
            authenticator,
            catalog,
            runs,
            workspaces,
            erasures,
            requests,
            metrics,
            calls: TaskTracker::new(),
        }))
    }

    pub fn is_ready(&self) -> bool {
        self.catalog.is_ready() && self.erasures.is_ready()
    }

    pub fn settings(&self) -> &Settings {
        &self.catalog.settings
    }

    pub fn workspaces(&self) -> Result<&Workspaces, Error> {
        self.workspaces
            .as_deref()
            .ok_or_else(|| Error::not_found("This installation has no file store."))
    }
}
