//! Which replica runs the controllers.
//!
//! The lease saves wasted Pods, and no more. A leader that was paused past it still cannot run code
//! twice, because every claim is a conditional write.

use kube::Client;
use kube_lease_manager::{LeaseManager, LeaseManagerBuilder};
use tokio::sync::watch;
use tokio::task::JoinHandle;

const LEASE: &str = "sandglass-operator";
const DURATION_SECONDS: u64 = 10;
/// The lease is renewed this long before it would run out.
const GRACE_SECONDS: u64 = 5;

pub struct Election {
    is_leader: watch::Receiver<bool>,
    task: JoinHandle<kube_lease_manager::Result<LeaseManager>>,
}

impl Election {
    pub async fn join(client: Client, identity: &str) -> anyhow::Result<Self> {
        let namespace = client.default_namespace().to_owned();
        let manager = LeaseManagerBuilder::new(client, LEASE)
            .with_namespace(namespace)
            .with_identity(identity)
            .with_duration(DURATION_SECONDS)
            .with_grace(GRACE_SECONDS)
            .build()
            .await?;
        let (is_leader, task) = manager.watch().await;
        Ok(Self { is_leader, task })
    }

    /// Waits until this replica is, or is no longer, the leader.
    pub async fn until(&mut self, leading: bool) -> anyhow::Result<()> {
        self.is_leader.wait_for(|is_leader| *is_leader == leading).await?;
        Ok(())
    }

    /// Gives the lease up, so that the standby need not wait for it to run out.
    pub async fn leave(self) -> anyhow::Result<()> {
        drop(self.is_leader);
        self.task.await??;
        Ok(())
    }
}
