//! Watches Executions. An unfinished one gets a task; of a finished one, only what expiry needs is kept.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::api::{DeleteParams, Preconditions};
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use sandglass_crds::{Execution, names};
use sandglass_store::{Owner, Scope, WorkspaceId};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::{error, warn};

use super::context::Context;
use super::erasure::StopRuns;
use super::retention::{self, Retained};
use super::run::{self, Adopted, Run};
use super::secrets;
use super::usage::Billable;
use super::write_budget::WriteBudget;
use crate::client::{self, timed};
use crate::health::Health;
use crate::pools::Pools;

/// Executions can be large, and a page is in memory all at once.
const PAGE_SIZE: u32 = 25;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(2);
const DELETES_AT_ONCE: usize = 4;

struct Tracked {
    owner: Owner,
    workspace: Option<WorkspaceId>,
    state: State,
}

enum State {
    /// It has a task, which is never started twice however stale an event is.
    Active {
        cancel: CancellationToken,
        secret: Option<String>,
    },
    Finished(Retained),
}

struct Controller {
    context: Arc<Context>,
    pools: Pools,
    /// By UID.
    tracked: HashMap<String, Tracked>,
    /// Present while the watch is listing all Executions.
    listing: Option<Listing>,
    runs: JoinSet<()>,
    write_budget: WriteBudget,
    expiry: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Listing {
    /// The UIDs that were tracked before, and that the list has not shown yet.
    unseen: HashSet<String>,
    /// To start when the list is complete.
    runs: Vec<Run>,
    /// Finished runs that this leader has not seen before.
    inherited: Vec<Billable>,
}

/// Never returns. If a run's task panics it ends the process, as starting again is what recovers that run.
pub async fn control(
    context: Arc<Context>,
    pools: Pools,
    mut requests: mpsc::Receiver<StopRuns>,
    health: &Health,
) {
    let api = Api::<Execution>::all(context.client.clone());
    let mut events = health.supervise(
        "Executions",
        watcher(api, Config::default().page_size(PAGE_SIZE)).default_backoff(),
    );
    let mut expiry = tokio::time::interval(EXPIRY_INTERVAL);
    let mut sweep = tokio::time::interval(secrets::SWEEP_INTERVAL);
    let mut controller = Controller {
        write_budget: WriteBudget::new(context.settings.limits.write_mb_per_minute, Instant::now()),
        context,
        pools,
        tracked: HashMap::new(),
        listing: Some(Listing::default()),
        runs: JoinSet::new(),
        expiry: None,
    };
    loop {
        tokio::select! {
            Some(event) = events.next() => controller.observe(event).await,
            Some(ended) = controller.runs.join_next() => if ended.is_err() {
                error!("a run's task panicked");
                // Not by returning, which would drop the other runs and have their Pods removed.
                std::process::exit(1);
            },
            Some(StopRuns { scope, listed, reply }) = requests.recv(), if controller.listing.is_none() => {
                let _ = reply.send(controller.stop_runs(scope, &listed));
            }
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
                self.write_budget.charge(bytes, Instant::now());
                self.review_budget();
            }
            Event::InitApply(execution) => {
                self.track(execution);
            }
            Event::Delete(execution) => self.forget(&execution.uid().unwrap_or_default()),
            Event::Init => {
                self.listing.get_or_insert_default().unseen = self.tracked.keys().cloned().collect()
            }
            Event::InitDone => self.finish_listing().await,
        }
    }

    async fn finish_listing(&mut self) {
        let Listing {
            unseen,
            mut runs,
            inherited,
        } = self.listing.take().unwrap_or_default();
        self.context.meter.count_inherited(inherited);
        for uid in unseen {
            self.forget(&uid);
        }
        runs.sort_by_key(|run| run.execution.creation_timestamp());
        // Runs that are under way get their Pods and locks back before any other may start.
        let mut adopted = Vec::new();
        for run in &runs {
            adopted.push(Adopted::take_over(run).await);
        }
        self.pools.end_adoption();
        for (run, adopted) in runs.into_iter().zip(adopted) {
            self.runs.spawn(run::drive(run, adopted));
        }
    }

    /// Gives the size of the object.
    fn track(&mut self, execution: Execution) -> u64 {
        let (uid, bytes) = (
            execution.uid().unwrap_or_default(),
            retention::stored_bytes(&execution),
        );
        if let Some(listing) = &mut self.listing {
            listing.unseen.remove(&uid);
        }
        let wants_to_stop =
            execution.spec.cancel || execution.metadata.deletion_timestamp.is_some();
        let (owner, workspace) = (
            Owner::of(&execution.principal()),
            run::workspace_of(&execution),
        );
        if let Some(finished) = Retained::of(&execution, bytes) {
            self.count(&uid, &execution);
            self.forget(&uid);
            let state = State::Finished(finished);
            self.tracked.insert(
                uid,
                Tracked {
                    owner,
                    workspace,
                    state,
                },
            );
            return bytes;
        }
        let tracked = self.tracked.entry(uid).or_insert_with(|| {
            let cancel = CancellationToken::new();
            let secret = names::environment_secret(&execution);
            let run = Run::new(self.context.clone(), execution, cancel.clone());
            match &mut self.listing {
                Some(listing) => listing.runs.push(run),
                None => {
                    self.runs.spawn(run::drive(run, None));
                }
            }
            Tracked {
                owner,
                workspace,
                state: State::Active { cancel, secret },
            }
        });
        if let (State::Active { cancel, .. }, true) = (&tracked.state, wants_to_stop) {
            cancel.cancel();
        }
        bytes
    }

    /// Adds a finished Execution to its owner's usage, the first time that it is seen finished.
    fn count(&mut self, uid: &str, finished: &Execution) {
        let Some(run) = Billable::of(finished) else {
            return;
        };
        match (self.tracked.get(uid).map(|it| &it.state), &mut self.listing) {
            (Some(State::Finished(_)), _) => {}
            (None, Some(listing)) => listing.inherited.push(run),
            _ => self.context.meter.count(run),
        }
    }

    /// See [`StopRuns`].
    fn stop_runs(&self, scope: Scope, listed: &[String]) -> Option<Vec<Retained>> {
        let mut finished = Vec::new();
        let mut is_done = listed.iter().all(|uid| self.tracked.contains_key(uid));
        for tracked in (self.tracked.values()).filter(|it| scope.covers(it.owner, it.workspace)) {
            match &tracked.state {
                State::Finished(retained) => finished.push(retained.clone()),
                State::Active { cancel, .. } => {
                    cancel.cancel();
                    is_done = false;
                }
            }
        }
        is_done.then_some(finished)
    }

    fn review_budget(&mut self) {
        if self.write_budget.review(Instant::now()) {
            let throttle = self.write_budget.throttle();
            self.context
                .is_throttled
                .store(throttle.is_some(), Ordering::Relaxed);
            self.context
                .metrics
                .admission_paused
                .set(throttle.is_some().into());
            self.pools.report_admission_paused(
                throttle.map(|throttle| self.write_budget.explain(throttle)),
            );
        }
    }

    fn forget(&mut self, uid: &str) {
        if let Some(State::Active { cancel, .. }) = self.tracked.remove(uid).map(|it| it.state) {
            cancel.cancel();
        }
    }

    fn expire(&mut self) {
        let sessions = self.context.sessions.expire();
        self.context
            .metrics
            .sessions
            .set(sessions.try_into().unwrap_or(i64::MAX));
        self.review_budget();
        if self.expiry.as_ref().is_some_and(|task| !task.is_finished()) {
            return;
        }
        let finished = self
            .tracked
            .values()
            .filter_map(|tracked| match &tracked.state {
                State::Finished(finished) => Some(finished),
                State::Active { .. } => None,
            });
        let decision = retention::decide(
            finished.collect(),
            Timestamp::now(),
            &self.context.settings.retention,
        );
        self.context.limiter.set_room(decision.room);
        let (expired, client): (Vec<_>, _) = (
            decision.expired.into_iter().cloned().collect(),
            self.context.client.clone(),
        );
        let deletes = stream::iter(expired)
            .for_each_concurrent(DELETES_AT_ONCE, move |it| delete(client.clone(), it));
        self.expiry = Some(tokio::spawn(deletes));
    }

    fn sweep_secrets(&self) {
        let in_use = self
            .tracked
            .values()
            .filter_map(|tracked| match &tracked.state {
                State::Active { secret, .. } => secret.clone(),
                State::Finished(_) => None,
            });
        tokio::spawn(secrets::sweep(
            self.context.secrets.clone(),
            in_use.collect(),
        ));
    }
}

async fn delete(client: kube::Client, finished: Retained) {
    let (namespace, name) = (finished.principal.tenant.namespace, finished.name);
    // Only as it was last seen: the name may have been used again, or a gateway may have marked it as retried.
    let this_one = DeleteParams::default().preconditions(Preconditions {
        uid: None,
        resource_version: Some(finished.resource_version),
    });
    if let Err(error) =
        timed(Api::<Execution>::namespaced(client, &namespace).delete(&name, &this_one)).await
        && !matches!(client::code(&error), Some(404 | 409))
    {
        warn!(namespace, name, %error, "cannot delete an expired Execution");
    }
}
