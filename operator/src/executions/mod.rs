//! Takes every Execution from admission to a final status, and later removes it.

mod admission;
mod audit;
mod budget;
mod controller;
mod deliver;
mod environment;
mod follow;
mod gates;
mod keep;
mod listing;
mod output;
mod record;
mod retention;
mod run;
mod verdict;

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use sandglass_crds::{Settings, Tenant};
use sandglass_store::{Store, WorkspaceId};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

pub use self::controller::control;
pub use self::deliver::Held;
use self::{admission::Admission, gates::Gates};
use crate::{events::Events, metrics::Metrics, pools::Pools, sandbox::Sandboxes, sessions::Sessions};

/// What all runs share.
pub struct Context {
    client: Client,
    settings: Arc<Settings>,
    secrets: Api<Secret>,
    sandboxes: Sandboxes,
    pools: Pools,
    sessions: Sessions,
    store: Option<Store>,
    metrics: Arc<Metrics>,
    events: Events,
    shutdown: Shutdown,
    admission: Admission,
    /// Runs in one workspace take turns.
    turns: Gates<WorkspaceId>,
    /// A tenant has only so many runs at once.
    seats: Gates<Tenant>,
}

impl Context {
    pub fn new(
        client: Client,
        sandboxes: Sandboxes,
        pools: Pools,
        sessions: Sessions,
        store: Option<Store>,
        metrics: Arc<Metrics>,
        shutdown: Shutdown,
    ) -> Self {
        let settings = sandboxes.settings.clone();
        Self {
            secrets: Api::namespaced(client.clone(), &settings.sandbox.namespace),
            admission: Admission::new(metrics.clone()),
            events: Events::new(client.clone()),
            turns: Gates::default(),
            seats: Gates::default(),
            client,
            settings,
            sandboxes,
            pools,
            sessions,
            store,
            metrics,
            shutdown,
        }
    }
}

/// Lets a leader leave at a point where the next can carry on: no run between its claim and its
/// delivery, or between its exit and its status.
#[derive(Clone, Default)]
pub struct Shutdown {
    requested: CancellationToken,
    holds: TaskTracker,
}

impl Shutdown {
    /// Stops runs from starting such a step, and waits for those that are in one.
    pub async fn drain(&self) {
        self.requested.cancel();
        self.holds.close();
        self.holds.wait().await;
    }

    /// Holds the shutdown off until the token is dropped. Never returns once one is under way.
    async fn hold(&self) -> TaskTrackerToken {
        let token = self.holds.token();
        if self.requested.is_cancelled() {
            drop(token);
            return std::future::pending().await;
        }
        token
    }
}
