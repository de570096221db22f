//! Which replica runs the controllers.
//!
//! The lease saves wasted Pods, and no more. A leader that was paused past it still cannot run code
//! twice, because every claim is a conditional write.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::runtime::wait::await_condition;
use kube::{Api, Client};
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder};
use tokio::sync::watch;
use tokio::task::JoinHandle;

const LEASE: &str = "sandglass-operator";
const DURATION_SECONDS: u64 = 15;
/// The lease is renewed this long before it would run out, which is how slow a busy API server may be.
const GRACE_SECONDS: u64 = 12;
/// How long another replica's claim is left alone. If this replica is the one that lost the lease, it
/// finds out and exits well within that time.
pub const RIVAL_TIME: Duration = Duration::from_secs(DURATION_SECONDS + 5);

pub struct Election {
    client: Client,
    identity: String,
    is_leader: watch::Receiver<bool>,
    task: JoinHandle<kube_lease_manager::Result<LeaseManager>>,
}

impl Election {
    pub async fn join(client: Client, identity: String) -> anyhow::Result<Self> {
        let manager = LeaseManagerBuilder::new(client.clone(), LEASE)
            .with_namespace(client.default_namespace())
            .with_identity(&identity)
            .with_duration(DURATION_SECONDS)
            .with_grace(GRACE_SECONDS)
            .build()
            .await?;
        let (is_leader, task) = manager.watch().await;
        Ok(Self {
            client,
            identity,
            is_leader,
            task,
        })
    }

    /// Waits until this replica leads.
    pub async fn win(&mut self) -> anyhow::Result<()> {
        loop {
            tokio::select! {
                biased;
                won = self.is_leader.wait_for(|is_leader| *is_leader) => return Ok(won.map(drop)?),
                () = released(Api::default_namespaced(self.client.clone())) => {}
            }
            // The manager sleeps until the lease would have run out, and runs would wait all that time.
            // A new one looks at once.
            self.task.abort();
            *self = Self::join(self.client.clone(), self.identity.clone()).await?;
        }
    }

    /// Waits until this replica no longer leads.
    pub async fn lost(&mut self) {
        let _ = self.is_leader.wait_for(|is_leader| !is_leader).await;
    }

    /// Gives the lease up, so that the standby need not wait for it to run out.
    pub async fn leave(self) -> anyhow::Result<()> {
        drop(self.is_leader);
        self.task.await??;
        Ok(())
    }
}

/// Waits for a holder to give the lease up. If the watch fails, the manager's own pace has to do.
async fn released(leases: Api<Lease>) {
    for held in [true, false] {
        let is_so = |lease: Option<&Lease>| {
            lease
                .and_then(|lease| lease.spec.as_ref()?.holder_identity.as_ref())
                .is_some()
                == held
        };
        if await_condition(leases.clone(), LEASE, is_so).await.is_err() {
            return std::future::pending().await;
        }
    }
}
