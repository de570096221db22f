//! The task behind one wish: it borrows a Pod, fills it, keeps it up to date, and hands it to a run.

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use sandglass_crds::{Runner, Settings};
use sandglass_protocol::{Report, Request};
use sandglass_store::{Snapshot, Store};
use tokio::sync::{Notify, Semaphore, oneshot, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::pod::{Contents, PreparedPod, Progress};
use super::wish::Wish;
use crate::executions::files_in::{self, CopyError, Held, Update};
use crate::executions::files_out::Buffers;
use crate::executions::source::SandboxSource;
use crate::metrics::Metrics;
use crate::pools::{Sandbox, Spare, SpareRequest, has_room_for_libraries, pool_key};
use crate::sandbox::{Connection, ConnectionError, PoolKey, package_bytes};
use crate::sessions;

/// More would take most of the transfers' buffers from runs.
const COPIES_AT_ONCE: usize = 2;

/// What all workers use.
pub struct Services {
    pub settings: Arc<Settings>,
    pub sandboxes: Arc<dyn SandboxSource>,
    pub metrics: Arc<Metrics>,
    store: Store,
    buffers: Arc<Buffers>,
    copies: Semaphore,
}

/// The registry's end of a worker.
pub struct Controls {
    pub progress: watch::Receiver<Progress>,
    /// Says that the workspace has changed.
    pub changed: Arc<Notify>,
    /// Asks for the Pod. A worker that cannot give it drops the reply.
    pub take: oneshot::Sender<oneshot::Sender<PreparedPod>>,
    /// Ends the worker, and so its Pod.
    pub discarded: CancellationToken,
}

struct Worker {
    services: Arc<Services>,
    wish: Wish,
    progress: watch::Sender<Progress>,
    changed: Arc<Notify>,
    take: oneshot::Receiver<oneshot::Sender<PreparedPod>>,
}

/// The Pod that a wish calls for, given what the store has now.
pub struct Target {
    key: PoolKey,
    is_special: bool,
    loads_modules: bool,
    contents: Contents,
}

/// Why a Pod served no run.
#[derive(Debug, thiserror::Error)]
enum Waste {
    #[error("no run came")]
    Expired,
    #[error("the pools took it back")]
    Evicted,
    #[error("it is no longer wanted")]
    Discarded,
    #[error(transparent)]
    Transfer(#[from] CopyError),
    #[error("the sandbox did not get ready")]
    NotReady,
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

    pub fn count_waste(&self, reason: &str) {
        self.metrics
            .prepared_waste
            .get_or_create(&[("reason", reason.into())])
            .inc();
    }
}

/// Starts a worker. It ends by itself after `prepared.idleSeconds`.
pub fn spawn(services: Arc<Services>, wish: Wish) -> Controls {
    let (progress, watched) = watch::channel(Progress::NoPod);
    let (take, taken) = oneshot::channel();
    let (changed, discarded) = (Arc::new(Notify::new()), CancellationToken::new());
    let controls = Controls {
        progress: watched,
        changed: changed.clone(),
        take,
        discarded: discarded.clone(),
    };
    let life = Duration::from_secs(services.settings.prepared.idle_seconds.into());
    let mut worker = Worker {
        services,
        wish,
        progress,
        changed,
        take: taken,
    };
    tokio::spawn(async move {
        let ended = tokio::select! {
            ended = worker.work() => ended,
            () = sleep(life) => Err(Waste::Expired),
            () = discarded.cancelled() => Err(Waste::Discarded),
        };
        if let Err(waste) = ended {
            worker.give_up_pod(&waste);
        }
    });
    controls
}

impl Worker {
    async fn work(&mut self) -> Result<(), Waste> {
        let services = self.services.clone();
        loop {
            let borrowing = async {
                let Target {
                    key, is_special, ..
                } = services.target(&self.wish).await?;
                let principal = self.wish.principal.clone();
                services
                    .sandboxes
                    .borrow(SpareRequest {
                        key,
                        principal,
                        may_take_last: is_special,
                    })
                    .await
            };
            let spare = tokio::select! {
                spare = borrowing => spare,
                _ = &mut self.take => None,
            };
            let Some(Spare { sandbox, evicted }) =
                spare.filter(|it| it.sandbox.connection.supervisor.prepare)
            else {
                return Ok(());
            };
            match evicted.run_until_cancelled(self.fill(sandbox)).await {
                Some(Ok(Filled::Taken)) => return Ok(()),
                Some(Ok(Filled::Outgrown)) => self.give_up_pod(&Waste::Discarded),
                Some(Err(waste)) => return Err(waste),
                None => return Err(Waste::Evicted),
            }
        }
    }

    async fn fill(&mut self, mut sandbox: Sandbox) -> Result<Filled, Waste> {
        let (services, key) = (self.services.clone(), sandbox.pod.key.clone());
        self.progress.send_replace(Progress::Loaded(key.clone()));
        let target = services.target(&self.wish).await.ok_or(Waste::Discarded)?;
        // With no modules, this hides those of a special pool, which a run that imports none would not have had.
        if target.is_special || target.loads_modules {
            let modules = if target.loads_modules {
                self.wish.modules.clone()
            } else {
                Vec::new()
            };
            if target.loads_modules {
                self.progress
                    .send_replace(Progress::LoadingModules(key.clone()));
            }
            ask(&mut sandbox.connection, &Request::Preload { modules }).await?;
            self.progress.send_replace(Progress::Loaded(key.clone()));
        }

        let (name, label) = (
            sandbox.pod.name.clone(),
            sessions::key(self.wish.workspace, &self.wish.runner),
        );
        let mut held: Option<Contents> = None;
        loop {
            let target = services.target(&self.wish).await.ok_or(Waste::Discarded)?;
            let has_lost_packages = held.as_ref().is_some_and(|it| it.packages.is_some())
                && target.contents.packages.is_none();
            if target.key != key || has_lost_packages {
                return Ok(Filled::Outgrown);
            }
            self.copy(&target.contents, held.as_ref(), &mut sandbox.connection)
                .await?;

            let _counted = ReadyCount::new(&services.metrics);
            let label_once = async {
                if held.is_none() {
                    services.sandboxes.label_prepared(&name, &label).await;
                }
                std::future::pending::<()>().await;
            };
            tokio::select! {
                biased;
                reply = &mut self.take => {
                    let pod = PreparedPod { sandbox, contents: target.contents };
                    return reply.ok().and_then(|reply| reply.send(pod).ok()).map(|()| Filled::Taken).ok_or(Waste::Discarded);
                }
                _ = sandbox.connection.next() => return Err(Waste::NotReady),
                () = label_once => {}
                () = self.changed.notified() => {}
            }
            held = Some(target.contents);
        }
    }

    async fn copy(
        &self,
        now: &Contents,
        before: Option<&Contents>,
        connection: &mut Connection,
    ) -> Result<(), Waste> {
        let Services {
            store,
            buffers,
            copies,
            ..
        } = self.services.as_ref();
        let workspace = Update {
            now: &now.workspace,
            before: before.map(|it| Held::Copy(&it.workspace)),
        };
        let before = before.and_then(|it| it.packages.as_ref()).map(Held::Copy);
        let packages = now.packages.as_ref().map(|now| Update { now, before });
        let _turn = copies.acquire().await;
        files_in::transfer(
            store,
            buffers,
            &self.wish.principal.tenant,
            workspace,
            packages,
            &[],
            connection,
        )
        .await?;
        ask(connection, &Request::Stage).await
    }

    fn give_up_pod(&self, waste: &Waste) {
        if self.progress.send_replace(Progress::NoPod) == Progress::NoPod {
            return;
        }
        self.services.count_waste(match waste {
            Waste::Expired => "expired",
            Waste::Evicted => "evicted",
            Waste::Discarded => "discarded",
            Waste::Transfer(_) | Waste::NotReady => {
                info!(workspace = %self.wish.workspace, cause = %waste, "cannot prepare a Pod");
                "failed"
            }
        });
    }
}

enum Filled {
    Taken,
    /// The workspace now calls for another Pod.
    Outgrown,
}

/// Sends a request that the supervisor answers with `Ready`.
async fn ask(connection: &mut Connection, request: &Request) -> Result<(), Waste> {
    let answer: Result<_, ConnectionError> = async {
        connection.send(request, &[]).await?;
        connection.next().await
    }
    .await;
    match answer.map_err(CopyError::from)?.message {
        Report::Ready(_) => Ok(()),
        _ => Err(Waste::NotReady),
    }
}

/// Counts one ready Pod for as long as it lives.
struct ReadyCount<'a>(&'a Metrics);

impl<'a> ReadyCount<'a> {
    fn new(metrics: &'a Metrics) -> Self {
        metrics.prepared_pods.inc();
        Self(metrics)
    }
}

impl Drop for ReadyCount<'_> {
    fn drop(&mut self) {
        self.0.prepared_pods.dec();
    }
}
