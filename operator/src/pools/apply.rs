//! Carries decisions out. Calls to the API server run in tasks, and report back as messages.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{DeleteParams, PostParams};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::decide::Action;
use super::memory::{Account, Overdraft};
use super::state::{Slot, Stage, State};
use super::{Message, Sandbox, Shortage};
use crate::client::{self, timed};
use crate::sandbox::{Kind, Reason, Sandboxes, Trouble, diagnose};

/// No Pod is scheduled and started faster, so an earlier exec would be wasted.
const EARLIEST_START: Duration = Duration::from_millis(400);
const RETRY: Duration = Duration::from_secs(1);

/// A deletion that was accepted needs no message: the watch shows its end.
pub enum Deletion {
    Gone,
    Failed,
}

/// How a Pod comes to be this leader's.
#[derive(Clone, Copy)]
pub enum Origin {
    New,
    /// Left by an earlier leader, for whoever takes it first.
    Free,
    /// It already is.
    Own,
}

impl State {
    pub fn apply(&mut self, action: Action) {
        match action {
            Action::Hand { waiter, pod } => self.hand(waiter, &pod),
            Action::Refuse { waiter } => self.refuse(waiter),
            Action::Create(kind) => self.create(kind),
            Action::Delete(pod) => self.delete(pod),
        }
    }

    /// Holds back the runs whose tenants have no memory left for them, and refuses those that wait in vain.
    pub fn enforce_memory_allowances(&mut self, now: Instant) {
        let mut accounts = BTreeMap::new();
        let mut refused = Vec::new();
        for (id, waiter) in &mut self.waiters {
            let account = accounts.entry(waiter.tenant.clone()).or_insert_with(|| {
                let leased = self.slots.values().filter(|slot| matches!(slot.stage, Stage::Leased));
                let held = leased.filter_map(|slot| Some((slot.charge.as_ref()?, slot.kind.memory_mb)));
                let limit_mb = self.sandboxes.settings.allowances.of(&waiter.tenant).total_memory_mb;
                Account::new(limit_mb, held.filter(|(charge, _)| charge.owner == waiter.charge.owner))
            });
            let overdraft = account.reserve(waiter.kinds.last().map_or(0, |kind| kind.memory_mb)).err();
            waiter.is_held_back = overdraft.is_some();
            let is_final = |overdraft: &Overdraft| !overdraft.can_pass() || now >= waiter.deadline;
            refused.extend(overdraft.filter(is_final).map(|overdraft| (*id, overdraft)));
        }
        for (id, overdraft) in refused {
            if let Some(waiter) = self.waiters.remove(&id) {
                let _ = waiter.reply.send(Err(Shortage::Allowance(overdraft)));
            }
        }
    }

    fn hand(&mut self, waiter: u64, pod: &str) {
        let Some(waiter) = self.waiters.remove(&waiter) else { return };
        let Some((lease, Stage::Ready(link, isolation))) = self.lease(pod) else { return };
        if let Some(slot) = self.slots.get_mut(pod) {
            slot.charge = Some(waiter.charge);
        }
        self.clock += 1;
        self.turns.entry(waiter.tenant).or_default().0 = self.clock;
        // If the run has just given up, the lease is dropped and the Pod removed.
        let _ = waiter.reply.send(Ok(Sandbox { lease, link, isolation }));
    }

    fn refuse(&mut self, waiter: u64) {
        let Some(waiter) = self.waiters.remove(&waiter) else { return };
        let kind = waiter.kinds.last();
        let shortage = match kind.and_then(|kind| self.failures.get(kind)) {
            Some(failures) => Shortage::Trouble(failures.last.clone()),
            None => {
                let starting = self
                    .slots
                    .iter()
                    .filter(|(_, it)| Some(&it.kind) == kind && matches!(it.stage, Stage::Starting { .. }));
                Shortage::Late {
                    pod: starting.min_by_key(|(_, slot)| slot.created).map(|(name, _)| name.clone()),
                }
            }
        };
        let _ = waiter.reply.send(Err(shortage));
    }

    fn create(&mut self, kind: Kind) {
        let Some(template) = self.template(&kind) else {
            return self
                .fail(&kind, Reason::PodRefused.because(format!("the Runner {} was deleted", kind.runner)));
        };
        // Named here, so that it is counted from now on and known when the watch shows it.
        let name = format!("{}-{}", kind.runner.replace('.', "-"), hex::encode(rand::random::<[u8; 5]>()));
        let mut pod = template.pod.clone();
        pod.metadata.name = Some(name.clone());
        let pod = Arc::new(pod);
        let stage = self.start(pod.clone(), &kind, Origin::New);
        self.slots.insert(name, Slot::new(kind, pod, stage, Instant::now()));
    }

    /// Sets a task to make `pod` this leader's and bring it up.
    pub fn start(&self, pod: Arc<Pod>, kind: &Kind, origin: Origin) -> Stage {
        let (sandboxes, messages, network) = (self.sandboxes.clone(), self.messages.clone(), kind.network);
        let task = tokio::spawn(async move {
            let name = pod.name_any();
            let failure = match origin {
                Origin::New => (create(&sandboxes, &pod).await.err())
                    .map(|trouble| Message::NotCreated { pod: name.clone(), trouble }),
                Origin::Free => (!sandboxes.take(&name).await).then(|| Message::NotTaken(name.clone())),
                Origin::Own => None,
            };
            let _ = messages.send(match failure {
                Some(failure) => failure,
                None => Message::Started { pod: name, result: sandboxes.start(&pod, network).await },
            });
        });
        Stage::Starting { _task: AbortOnDropHandle::new(task) }
    }

    fn delete(&mut self, pod: String) {
        let Some(slot) = self.slots.get_mut(&pod) else { return };
        slot.enter(Stage::Terminating);
        let (pods, messages) = (self.sandboxes.pods.clone(), self.messages.clone());
        tokio::spawn(async move {
            let result = match timed(pods.delete(&pod, &DeleteParams::default())).await {
                Ok(_) => return,
                Err(error) if client::code(&error) == Some(404) => Deletion::Gone,
                Err(error) => {
                    warn!(pod, %error, "cannot delete a Pod");
                    sleep(RETRY).await;
                    Deletion::Failed
                }
            };
            let _ = messages.send(Message::Deleted { pod, result });
        });
    }
}

async fn create(sandboxes: &Sandboxes, pod: &Pod) -> Result<(), Trouble> {
    loop {
        match timed(sandboxes.pods.create(&PostParams::default(), pod)).await {
            Ok(_) => break,
            // An earlier try went through after all.
            Err(kube::Error::Api(status)) if status.is_already_exists() => break,
            // Creates that come together conflict on the quota's count.
            Err(kube::Error::Api(status)) if status.is_conflict() => sleep(RETRY / 20).await,
            Err(kube::Error::Api(status)) if status.code < 429 => {
                return Err(diagnose::refusal(&status.message));
            }
            Err(error) => {
                warn!(pod = pod.name_any(), %error, "cannot create a Pod");
                sleep(RETRY).await;
            }
        }
    }
    sleep(EARLIEST_START).await;
    Ok(())
}
