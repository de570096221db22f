//! Watches Executions. An unfinished one gets a task; of a finished one, only what expiry needs is kept.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::api::{DeleteParams, Preconditions};
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use sandglass_crds::{Execution, names};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::{error, warn};

use super::budget::Budget;
use super::retention::{self, Finished};
use super::run::Run;
use super::{Context, environment, keep};
use crate::client::{self, timed};

/// Executions can be large, and a page is in memory all at once.
const PAGE_SIZE: u32 = 25;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(2);
const DELETES_AT_ONCE: usize = 4;

enum Tracked {
    /// It has a task, which is never started twice however stale an event is.
    Active {
        cancel: CancellationToken,
        secret: Option<String>,
    },
    Finished(Finished),
}

struct Controller {
    context: Arc<Context>,
    tracked: HashMap<String, Tracked>,
    /// While the watch lists: the UIDs that it has not shown yet, and the runs to start when it is done.
    listing: Option<(HashSet<String>, Vec<Run>)>,
    runs: JoinSet<()>,
    budget: Budget,
    expiry: Option<JoinHandle<()>>,
}

/// Never returns. If a run's task panics it ends the process, as starting again is what recovers that run.
pub async fn control(context: Arc<Context>) {
    let api = Api::<Execution>::all(context.client.clone());
    let mut events = watcher(api, Config::default().page_size(PAGE_SIZE)).default_backoff().boxed();
    let (mut expiry, mut sweep) =
        (tokio::time::interval(EXPIRY_INTERVAL), tokio::time::interval(environment::SWEEP_INTERVAL));
    let _collector =
        tokio_util::task::AbortOnDropHandle::new(tokio::spawn(keep::collect_garbage(context.clone())));
    let listing = Some(Default::default());
    let budget = Budget::new(context.settings.limits.write_mb_per_minute, Instant::now());
    let mut controller =
        Controller { context, tracked: HashMap::new(), listing, budget, runs: JoinSet::new(), expiry: None };
    loop {
        tokio::select! {
            Some(event) = events.next() => match event {
                Ok(event) => controller.observe(event).await,
                Err(error) => warn!(%error, "cannot watch Executions"),
            },
            Some(ended) = controller.runs.join_next() => if ended.is_err() {
                error!("a run's task panicked");
                // Not by returning, which would drop the other runs and have their Pods removed.
                std::process::exit(1);
            },
            _ = expiry.tick(), if controller.listing.is_none() => controller.expire(),
            _ = sweep.tick(), if controller.listing.is_none() => controller.sweep_secrets(),
        }
    }
}

impl Controller {
    async fn observe(&mut self, event: Event<Execution>) {
        match event {
            Event::Apply(execution) => {
                let bytes = self.track(execution);
                self.context.metrics.written_bytes.inc_by(bytes);
                self.budget.charge(bytes, Instant::now());
                self.review_budget();
            }
            Event::InitApply(execution) => {
                self.track(execution);
            }
            Event::Delete(execution) => self.forget(&execution.uid().unwrap_or_default()),
            Event::Init => self.listing.get_or_insert_default().0 = self.tracked.keys().cloned().collect(),
            Event::InitDone => {
                let (deleted, mut runs) = self.listing.take().unwrap_or_default();
                deleted.iter().for_each(|uid| self.forget(uid));
                // Runs that are under way get their Pods and turns back before any other may start.
                runs.sort_by_key(Run::created);
                for run in &mut runs {
                    run.adopt().await;
                }
                self.context.pools.end_adoption();
                runs.into_iter().for_each(|run| drop(self.runs.spawn(run.drive())));
            }
        }
    }

    /// Gives the size of the object.
    fn track(&mut self, execution: Execution) -> u64 {
        let (uid, bytes) = (execution.uid().unwrap_or_default(), retention::stored_bytes(&execution));
        if let Some((unseen, _)) = &mut self.listing {
            unseen.remove(&uid);
        }
        let wants_to_stop = execution.spec.cancel || execution.metadata.deletion_timestamp.is_some();
        if let Some(finished) = Finished::of(&execution, bytes) {
            self.forget(&uid);
            self.tracked.insert(uid, Tracked::Finished(finished));
            return bytes;
        }
        let tracked = self.tracked.entry(uid).or_insert_with(|| {
            let cancel = CancellationToken::new();
            let secret = names::environment_secret(&execution);
            let run = Run::new(self.context.clone(), execution, cancel.clone());
            match &mut self.listing {
                Some((_, runs)) => runs.push(run),
                None => drop(self.runs.spawn(run.drive())),
            }
            Tracked::Active { cancel, secret }
        });
        if let (Tracked::Active { cancel, .. }, true) = (tracked, wants_to_stop) {
            cancel.cancel();
        }
        bytes
    }

    fn review_budget(&mut self) {
        if let Some(pause) = self.budget.review(Instant::now()) {
            self.context.admission.set_paused(pause.is_some());
            self.context.pools.report_admission_paused(pause.map(|pause| self.budget.explain(pause)));
        }
    }

    fn forget(&mut self, uid: &str) {
        if let Some(Tracked::Active { cancel, .. }) = self.tracked.remove(uid) {
            cancel.cancel();
        }
    }

    fn expire(&mut self) {
        self.review_budget();
        self.context.sessions.expire();
        if self.expiry.as_ref().is_some_and(|task| !task.is_finished()) {
            return;
        }
        let finished = self.tracked.values().filter_map(|tracked| match tracked {
            Tracked::Finished(finished) => Some(finished),
            Tracked::Active { .. } => None,
        });
        let decision =
            retention::decide(finished.collect(), Timestamp::now(), &self.context.settings.retention);
        self.context.admission.set_max_keep(decision.max_keep_seconds);
        let (expired, client): (Vec<_>, _) =
            (decision.expired.into_iter().cloned().collect(), self.context.client.clone());
        let deletes =
            stream::iter(expired).for_each_concurrent(DELETES_AT_ONCE, move |it| delete(client.clone(), it));
        self.expiry = Some(tokio::spawn(deletes));
    }

    fn sweep_secrets(&self) {
        let in_use = self.tracked.values().filter_map(|tracked| match tracked {
            Tracked::Active { secret, .. } => secret.clone(),
            Tracked::Finished(_) => None,
        });
        tokio::spawn(environment::sweep(self.context.secrets.clone(), in_use.collect()));
    }
}

async fn delete(client: kube::Client, Finished { namespace, name, uid, .. }: Finished) {
    // By UID, since the name may have been used again.
    let this_one =
        DeleteParams::default().preconditions(Preconditions { uid: Some(uid), resource_version: None });
    if let Err(error) = timed(Api::<Execution>::namespaced(client, &namespace).delete(&name, &this_one)).await
        && !matches!(client::code(&error), Some(404 | 409))
    {
        warn!(namespace, name, %error, "cannot delete an expired Execution");
    }
}
