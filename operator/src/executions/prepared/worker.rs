//! The task behind one wish: it borrows a Pod, fills it, keeps it up to date, and hands it to a run.

use std::sync::Arc;
use std::time::Duration;

use sandglass_protocol::{Report, Request};
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::info;

use super::pod::{Contents, PreparedPod, Progress};
use super::services::{Services, Target};
use super::wish::Wish;
use crate::executions::files_in::{self, CopyError, Held, Update};
use crate::metrics::Metrics;
use crate::pools::{Sandbox, Spare, SpareRequest};
use crate::sandbox::Connection;
use crate::sessions;

/// The registry's end of a worker. Dropping it ends the worker, and so its Pod.
pub struct Controls {
    pub progress: watch::Receiver<Progress>,
    /// Says that the workspace has changed.
    pub changed: Arc<Notify>,
    is_wanted: CancellationToken,
    handover: oneshot::Receiver<PreparedPod>,
}

struct Worker {
    services: Arc<Services>,
    wish: Wish,
    progress: watch::Sender<Progress>,
    changed: Arc<Notify>,
    /// Cancelled once a run waits for the Pod.
    is_wanted: CancellationToken,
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
    #[error("the image's supervisor is too old")]
    Unsupported,
}

impl Controls {
    /// Starts a worker. It ends by itself after `prepared.idleSeconds`.
    pub fn spawn(services: Arc<Services>, wish: Wish) -> Self {
        let (progress, watched) = watch::channel(Progress::NoPod);
        let (mut give, handover) = oneshot::channel();
        let life = Duration::from_secs(services.settings.prepared.idle_seconds.into());
        let worker = Worker {
            services,
            wish,
            progress,
            changed: Arc::default(),
            is_wanted: CancellationToken::new(),
        };
        let controls = Self {
            progress: watched,
            changed: worker.changed.clone(),
            is_wanted: worker.is_wanted.clone(),
            handover,
        };
        tokio::spawn(async move {
            let ended = tokio::select! {
                ended = worker.work() => ended,
                () = sleep(life) => Err(Waste::Expired),
                () = give.closed() => Err(Waste::Discarded),
            };
            match ended {
                Ok(Some(pod)) => drop(give.send(pod)),
                Ok(None) => {}
                Err(waste) => worker.give_up_pod(&waste),
            }
        });
        controls
    }

    pub fn has_ended(&self) -> bool {
        self.progress.has_changed().is_err()
    }

    /// Asks for the Pod as soon as it has its files. The channel closes if there is to be none.
    pub fn take(self) -> oneshot::Receiver<PreparedPod> {
        self.is_wanted.cancel();
        self.handover
    }
}

impl Worker {
    /// Gives the Pod once a run wants it. Gives nothing if there is no Pod to be had.
    async fn work(&self) -> Result<Option<PreparedPod>, Waste> {
        loop {
            let Some(Some(Spare { sandbox, evicted })) =
                self.is_wanted.run_until_cancelled(self.borrow()).await
            else {
                return Ok(None);
            };
            match evicted
                .run_until_cancelled(self.fill(sandbox))
                .await
                .ok_or(Waste::Evicted)??
            {
                Some(pod) => return Ok(Some(pod)),
                None => self.give_up_pod(&Waste::Discarded),
            }
        }
    }

    async fn borrow(&self) -> Option<Spare> {
        let Target {
            key, is_special, ..
        } = self.services.target(&self.wish).await?;
        let principal = self.wish.principal.clone();
        (self.services.sandboxes)
            .borrow(SpareRequest {
                key,
                principal,
                may_take_last: is_special,
            })
            .await
    }

    /// Gives nothing if the workspace comes to need another Pod.
    async fn fill(&self, mut sandbox: Sandbox) -> Result<Option<PreparedPod>, Waste> {
        self.load_modules(&mut sandbox).await?;
        let label = sessions::key(self.wish.workspace, &self.wish.runner);
        let mut held: Option<Contents> = None;
        loop {
            let Target { key, contents, .. } = self.target().await?;
            let has_lost_packages = held.as_ref().is_some_and(|it| it.packages.is_some())
                && contents.packages.is_none();
            if key != sandbox.pod.key || has_lost_packages {
                return Ok(None);
            }
            self.copy(&contents, held.as_ref(), &mut sandbox.connection)
                .await?;

            let _counted = ReadyCount::new(&self.services.metrics);
            let wait_for_change = async {
                if held.is_none() {
                    self.services
                        .sandboxes
                        .label_prepared(&sandbox.pod.name, &label)
                        .await;
                }
                self.changed.notified().await;
            };
            tokio::select! {
                biased;
                () = self.is_wanted.cancelled() => {}
                _ = sandbox.connection.next() => return Err(Waste::NotReady),
                () = wait_for_change => {}
            }
            if self.is_wanted.is_cancelled() {
                return Ok(Some(PreparedPod { sandbox, contents }));
            }
            held = Some(contents);
        }
    }

    async fn load_modules(
        &self,
        Sandbox {
            pod, connection, ..
        }: &mut Sandbox,
    ) -> Result<(), Waste> {
        let loaded = || Progress::Loaded(pod.key.clone());
        self.progress.send_replace(if self.wish.modules.is_empty() {
            loaded()
        } else {
            Progress::LoadingModules(pod.key.clone())
        });
        if !connection.supervisor.prepare {
            self.services.note_old_supervisor(&self.wish.runner);
            return Err(Waste::Unsupported);
        }
        let Target {
            is_special,
            loads_modules,
            ..
        } = self.target().await?;
        // With no modules, this hides those of a special pool, which a run that imports none would not have had.
        if is_special || loads_modules {
            let modules = if loads_modules {
                self.wish.modules.clone()
            } else {
                Vec::new()
            };
            ask(connection, &Request::Preload { modules }).await?;
        }
        self.progress.send_replace(loaded());
        Ok(())
    }

    async fn target(&self) -> Result<Target, Waste> {
        self.services
            .target(&self.wish)
            .await
            .ok_or(Waste::Discarded)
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
        // A copy that a run waits for is that run's own, and needs no turn.
        let _turn = self.is_wanted.run_until_cancelled(copies.acquire()).await;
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
            Waste::Transfer(_) | Waste::NotReady | Waste::Unsupported => {
                info!(runner = self.wish.runner, cause = %waste, "cannot prepare a Pod");
                "failed"
            }
        });
    }
}

/// Sends a request that the supervisor answers with `Ready`.
async fn ask(connection: &mut Connection, request: &Request) -> Result<(), Waste> {
    connection
        .send(request, &[])
        .await
        .map_err(CopyError::from)?;
    match connection.next().await.map_err(CopyError::from)?.message {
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
