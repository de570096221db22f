//! Keeps started Pods, hands each out once, and removes every Pod in the end.
//!
//! A run that finds its pool empty waits here for the next Pod to come up. That is all that a cold start is.

mod apply;
mod choice;
mod controller;
mod decide;
mod demand;
mod gauges;
mod memory;
mod observe;
mod sizes;
mod state;
mod status;

use std::sync::{Arc, OnceLock, Weak};

use k8s_openapi::api::core::v1::Pod;
use kube::runtime::reflector::Store;
use sandglass_crds::{Isolation, Runner, Tenant};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

pub use self::choice::kinds_for;
pub use self::controller::controller;
pub use self::memory::Charge;
use self::memory::Overdraft;
use crate::sandbox::{Kind, Link, Trouble};

/// A handle on the pool controller.
#[derive(Clone)]
pub struct Pools {
    /// Unbounded as a type, but each message stands for an admitted run or a Pod, which are bounded.
    messages: mpsc::UnboundedSender<Message>,
    runners: Store<Runner>,
    is_synced: watch::Receiver<bool>,
}

/// The sole right to a Pod. Dropping it has the Pod removed.
pub struct Lease {
    pub kind: Kind,
    /// The Pod, without its status.
    pub pod: Arc<Pod>,
    /// Filled in when the node reports it, which may be after the run has started.
    pub image_digest: Arc<OnceLock<String>>,
    /// Has no owner once the watch has shown that the Pod is being deleted.
    presence: Weak<()>,
    messages: mpsc::UnboundedSender<Message>,
}

/// A Pod that has proven its isolation, and the open stream into it.
pub struct Sandbox {
    pub lease: Lease,
    pub link: Link,
    pub isolation: Isolation,
}

/// Why a run got no sandbox.
#[derive(Debug)]
pub enum Shortage {
    Trouble(Trouble),
    /// Its tenant holds too much memory already.
    Allowance(Overdraft),
    /// Time ran out. `pod` is one that was still starting.
    Late {
        pod: Option<String>,
    },
}

/// A condition for a Runner's status, which only this controller writes.
#[derive(Clone)]
pub struct Finding {
    pub holds: bool,
    pub reason: String,
    pub message: String,
}

struct Waiter {
    /// Best first. The last is the one to start if none is ready.
    kinds: Vec<Kind>,
    tenant: Tenant,
    charge: Charge,
    /// Its tenant has no room for it yet, so no Pod is handed to it or started for it.
    is_held_back: bool,
    since: Instant,
    deadline: Instant,
    reply: oneshot::Sender<Result<Sandbox, Shortage>>,
}

enum Message {
    Acquire(Waiter),
    Adopt { pod: String, reply: oneshot::Sender<Option<Lease>> },
    Charge { pod: String, charge: Charge },
    AdoptionOver,
    Canary { runner: String, finding: Finding },
    AdmissionPaused(Option<Finding>),
    Release(String),
    Started { pod: String, result: Result<(Link, Isolation), Trouble> },
    NotCreated { pod: String, trouble: Trouble },
    NotTaken(String),
    Leave(oneshot::Sender<Vec<String>>),
    Deleted { pod: String, result: apply::Deletion },
}

impl Pools {
    /// Waits until all Runners and Pods have been seen.
    pub async fn synced(&self) {
        let _ = self.is_synced.clone().wait_for(|is_synced| *is_synced).await;
    }

    pub fn runners(&self) -> Vec<Arc<Runner>> {
        self.runners.state()
    }

    /// Waits until the tenant has room for a sandbox of one of `kinds`, and there is one. Safe to cancel.
    pub async fn acquire(
        &self,
        kinds: Vec<Kind>,
        tenant: Tenant,
        charge: Charge,
        deadline: Instant,
    ) -> Result<Sandbox, Shortage> {
        let since = Instant::now();
        self.ask(|reply| {
            Message::Acquire(Waiter { kinds, tenant, charge, is_held_back: false, since, deadline, reply })
        })
        .await
    }

    /// Says whose memory a Pod that an earlier leader claimed is. It counts once the Pod is adopted.
    pub fn charge(&self, pod: String, charge: Charge) {
        let _ = self.messages.send(Message::Charge { pod, charge });
    }

    /// Takes over a Pod that an earlier leader claimed, if it is still there.
    pub async fn adopt(&self, pod: String) -> Option<Lease> {
        self.ask(|reply| Message::Adopt { pod, reply }).await
    }

    /// Says that an earlier leader's Pod which nobody has adopted by now belongs to nobody.
    pub fn end_adoption(&self) {
        let _ = self.messages.send(Message::AdoptionOver);
    }

    /// Ends the controller, and names its ready Pods, none of which has had code.
    pub async fn leave(&self) -> Vec<String> {
        self.ask(Message::Leave).await
    }

    pub fn report_canary(&self, runner: String, finding: Finding) {
        let _ = self.messages.send(Message::Canary { runner, finding });
    }

    pub fn report_admission_paused(&self, finding: Option<Finding>) {
        let _ = self.messages.send(Message::AdmissionPaused(finding));
    }

    /// Once the controller has ended, no answer is better than a wrong one.
    async fn ask<T>(&self, message: impl FnOnce(oneshot::Sender<T>) -> Message) -> T {
        let (reply, answer) = oneshot::channel();
        let _ = self.messages.send(message(reply));
        match answer.await {
            Ok(answer) => answer,
            Err(_) => std::future::pending().await,
        }
    }
}

impl Lease {
    pub fn name(&self) -> &str {
        self.pod.metadata.name.as_deref().unwrap_or_default()
    }

    /// Whether the Pod is gone or going. Its stream may yet work, but not for long.
    pub fn is_deleted(&self) -> bool {
        self.presence.strong_count() == 0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = self.messages.send(Message::Release(self.name().into()));
    }
}
