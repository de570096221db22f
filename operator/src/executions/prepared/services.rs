//! What all workers share, and which Pod a wish calls for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kube::ResourceExt;
use sandglass_crds::{Runner, Settings};
use sandglass_store::{Snapshot, Store};
use tokio::sync::Semaphore;

use super::pod::Contents;
use super::wish::Wish;
use crate::executions::files_in;
use crate::executions::files_out::Buffers;
use crate::executions::source::SandboxSource;
use crate::metrics::Metrics;
use crate::pools::{has_room_for_libraries, pool_key};
use crate::sandbox::{PoolKey, package_bytes};

/// More would take most of the transfers' buffers from runs.
const COPIES_AT_ONCE: usize = 2;

pub struct Services {
    pub settings: Arc<Settings>,
    pub sandboxes: Arc<dyn SandboxSource>,
    pub metrics: Arc<Metrics>,
    pub(super) store: Store,
    pub(super) buffers: Arc<Buffers>,
    pub(super) copies: Semaphore,
    /// By Runner: an image whose supervisor is too old to be prepared.
    old_images: Mutex<HashMap<String, String>>,
}

/// The Pod that a wish calls for, given what the store has now.
pub struct Target {
    pub key: PoolKey,
    pub is_special: bool,
    pub loads_modules: bool,
    pub contents: Contents,
}

impl Services {
    pub fn new(
        settings: Arc<Settings>,
        sandboxes: Arc<dyn SandboxSource>,
        metrics: Arc<Metrics>,
        store: Store,
        buffers: Arc<Buffers>,
    ) -> Self {
        Self {
            settings,
            sandboxes,
            metrics,
            store,
            buffers,
            copies: Semaphore::new(COPIES_AT_ONCE),
            old_images: Mutex::default(),
        }
    }

    pub fn runner(&self, name: &str) -> Option<Arc<Runner>> {
        self.sandboxes
            .runners()
            .into_iter()
            .find(|runner| runner.name_any() == name)
    }

    /// Nothing if a prepared Pod would not help. Reading here is not a use, so it does not put off expiry.
    pub async fn target(&self, wish: &Wish) -> Option<Target> {
        let runner = self.runner(&wish.runner)?;
        if self.old_images().get(&wish.runner) == Some(&runner.spec.image) {
            return None;
        }
        let workspace = self.store.snapshot(wish.workspace).await.ok()?;
        let allowance = self.settings.allowances.of_principal(&wish.principal);
        let mut packages = None;
        if !self
            .settings
            .indexes_for(&allowance, &runner.spec)
            .is_empty()
        {
            let room = package_bytes(wish.max_memory_mb, &self.settings);
            let fits = |it: &Snapshot| !it.files().is_empty() && it.bytes() <= room;
            packages =
                Some(self.store.snapshot(wish.workspace.packages()).await.ok()?).filter(fits);
        }
        if !wish.is_worthwhile(&runner, &workspace, packages.as_ref()) {
            return None;
        }
        let memory_mb = files_in::memory_for_both(
            wish.memory_mb,
            wish.max_memory_mb,
            Some(&workspace),
            packages.as_ref(),
        )
        .ok()?;
        let key = pool_key(
            &runner,
            wish.special_pool.as_deref(),
            memory_mb,
            wish.network,
        );
        Some(Target {
            is_special: wish.special_pool.as_ref() == Some(&key.pool),
            loads_modules: !wish.modules.is_empty() && has_room_for_libraries(&runner, memory_mb),
            key,
            contents: Contents {
                workspace,
                packages,
            },
        })
    }

    /// Wastes no more Pods on this Runner until it has another image.
    pub fn note_old_supervisor(&self, runner: &str) {
        let image = self.runner(runner).map(|it| it.spec.image.clone());
        self.old_images()
            .extend(image.map(|image| (runner.to_owned(), image)));
    }

    fn old_images(&self) -> MutexGuard<'_, HashMap<String, String>> {
        self.old_images
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub fn count_waste(&self, reason: &str) {
        self.metrics
            .prepared_waste
            .get_or_create(&[("reason", reason.into())])
            .inc();
    }
}
