//! What all runs share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use sandglass_crds::Settings;
use sandglass_store::{Store, WorkspaceId};

use super::concurrency::Concurrency;
use super::files_out::{BUFFER_BYTES, Buffers};
use super::limiter::Limiter;
use super::prepared::{PreparedPods, Services};
use super::semaphore::KeyedSemaphore;
use super::shutdown::Shutdown;
use super::source::SandboxSource;
use super::usage::Meter;
use super::workspaces::WorkspacesInUse;
use crate::events::Events;
use crate::metrics::Metrics;
use crate::proxy::Proxy;
use crate::sessions::SessionManager;

pub struct Context {
    pub client: Client,
    pub settings: Arc<Settings>,
    pub sandboxes: Arc<dyn SandboxSource>,
    pub sessions: SessionManager,
    /// Absent if they are turned off, or there is no file store.
    pub prepared: Option<PreparedPods>,
    pub store: Option<Store>,
    pub proxy: Option<Proxy>,
    pub metrics: Arc<Metrics>,
    pub meter: Meter,
    pub shutdown: Shutdown,
    pub(super) secrets: Api<Secret>,
    pub(super) events: Events,
    pub(super) limiter: Limiter,
    /// Whether the budget of writes to etcd is overdrawn.
    pub(super) is_throttled: AtomicBool,
    /// Runs in one workspace take turns.
    pub(super) workspace_locks: KeyedSemaphore<WorkspaceId>,
    pub(super) workspaces_in_use: WorkspacesInUse,
    pub(super) concurrent_runs: Concurrency,
    pub(super) background_runs: Concurrency,
    pub(super) buffers: Arc<Buffers>,
}

impl Context {
    pub fn new(
        client: Client,
        settings: Arc<Settings>,
        sandboxes: Arc<dyn SandboxSource>,
        store: Option<Store>,
        proxy: Option<Proxy>,
        metrics: Arc<Metrics>,
    ) -> Self {
        let buffers = Arc::new(Buffers::new(BUFFER_BYTES));
        let prepared = store
            .clone()
            .filter(|_| settings.prepared.enabled)
            .map(|store| {
                PreparedPods::new(Services::new(
                    settings.clone(),
                    sandboxes.clone(),
                    metrics.clone(),
                    store,
                    buffers.clone(),
                ))
            });
        Self {
            prepared,
            sessions: SessionManager::new(settings.sessions.clone()),
            shutdown: Shutdown::default(),
            secrets: Api::namespaced(client.clone(), &settings.sandbox.namespace),
            events: Events::new(client.clone()),
            limiter: Limiter::new(settings.limits.queued_runs, metrics.clone()),
            is_throttled: AtomicBool::new(false),
            workspace_locks: KeyedSemaphore::default(),
            workspaces_in_use: WorkspacesInUse::default(),
            concurrent_runs: Concurrency::new(|allowance| allowance.concurrent_runs),
            background_runs: Concurrency::new(|allowance| allowance.background_runs),
            meter: Meter::new(store.clone()),
            buffers,
            client,
            settings,
            sandboxes,
            store,
            proxy,
            metrics,
        }
    }
}
