//! How the rest of the operator talks to the pool controller.

use std::sync::Arc;

use kube::runtime::reflector::Store;
use sandglass_crds::Runner;
use tokio::sync::{mpsc, oneshot, watch};

use super::handle::{PodHandle, Sandbox};
use super::memory::Charge;
use super::message::{AcquireError, ConditionValue, Message, PodRequest, Spare, SpareRequest};

#[derive(Clone)]
pub struct Pools {
    /// Unbounded as a type, but each message stands for an admitted run or a Pod, which are bounded.
    pub(super) messages: mpsc::UnboundedSender<Message>,
    pub(super) runners: Store<Runner>,
    pub(super) is_synced: watch::Receiver<bool>,
}

impl Pools {
    /// Waits until all Runners and Pods have been seen.
    pub async fn synced(&self) {
        let _ = self
            .is_synced
            .clone()
            .wait_for(|is_synced| *is_synced)
            .await;
    }

    pub fn runners(&self) -> Vec<Arc<Runner>> {
        self.runners.state()
    }

    /// Waits until the tenant has room for a sandbox, and there is one. Safe to cancel.
    pub async fn acquire(&self, request: PodRequest) -> Result<Sandbox, AcquireError> {
        self.ask(|reply| Message::Acquire { request, reply }).await
    }

    /// Waits for a Pod that no run needs. Gives nothing if there is no room or memory for one. Safe to cancel.
    pub async fn borrow(&self, request: SpareRequest) -> Option<Spare> {
        self.ask(|reply| Message::Borrow { request, reply }).await
    }

    /// Makes a borrowed Pod a run's, unless it has been taken back.
    pub async fn keep(&self, pod: String, charge: Charge) -> bool {
        self.ask(|reply| Message::Keep { pod, charge, reply }).await
    }

    /// Takes over a Pod that an earlier leader claimed, if it is still there.
    pub async fn adopt(&self, pod: String, charge: Charge) -> Option<PodHandle> {
        self.ask(|reply| Message::Adopt { pod, charge, reply })
            .await
    }

    /// Has those of an earlier leader's Pods removed that nobody has adopted by now.
    pub fn end_adoption(&self) {
        self.tell(Message::AdoptionOver);
    }

    /// Ends the controller, and names its ready Pods, none of which has had code.
    pub async fn leave(&self) -> Vec<String> {
        self.ask(Message::Leave).await
    }

    pub fn report_canary(&self, runner: String, value: ConditionValue) {
        self.tell(Message::Canary { runner, value });
    }

    pub fn report_admission_paused(&self, value: Option<ConditionValue>) {
        self.tell(Message::AdmissionPaused(value));
    }

    fn tell(&self, message: Message) {
        // It fails only once the controller has ended, and then the process is about to exit.
        let _ = self.messages.send(message);
    }

    /// Never returns once the controller has ended. The waiting run is then left for the next leader.
    async fn ask<T>(&self, message: impl FnOnce(oneshot::Sender<T>) -> Message) -> T {
        let (reply, answer) = oneshot::channel();
        self.tell(message(reply));
        match answer.await {
            Ok(answer) => answer,
            Err(_) => std::future::pending().await,
        }
    }
}
