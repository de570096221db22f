//! Lends Pods that no run needs to be prepared for a conversation, and takes them back.

use sandglass_crds::Principal;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::handle::Sandbox;
use super::lifecycle::{PodEvent, PodState};
use super::memory::{Accounts, Charge};
use super::message::{Spare, SpareRequest};
use super::state::State;

pub struct Borrower {
    pub request: SpareRequest,
    pub reply: oneshot::Sender<Option<Spare>>,
}

/// Dropping it tells the borrower that the Pod is taken back.
pub struct Loan {
    principal: Principal,
    eviction: DropGuard,
}

impl State {
    pub fn add_borrower(&mut self, borrower: Borrower) {
        let id = self.borrowers.last_key_value().map_or(0, |(id, _)| id + 1);
        self.borrowers.insert(id, borrower);
    }

    pub fn lend(&mut self, borrower: u64, pod: &str) {
        if let Some(Borrower { request, reply }) = self.borrowers.remove(&borrower)
            && let Some(slot) = self.slots.get_mut(pod)
            && let Some((connection, isolation)) = slot.connection.take()
        {
            let evicted = CancellationToken::new();
            slot.enter(PodState::Prepared);
            slot.loan = Some(Loan {
                principal: request.principal,
                eviction: evicted.clone().drop_guard(),
            });
            let sandbox = self.handle(pod).map(|pod| Sandbox {
                pod,
                connection,
                isolation,
            });
            let _ = reply.send(sandbox.map(|sandbox| Spare { sandbox, evicted }));
        }
    }

    pub fn decline(&mut self, borrower: u64) {
        if let Some(borrower) = self.borrowers.remove(&borrower) {
            let _ = borrower.reply.send(None);
        }
    }

    /// Makes a prepared Pod a run's. Its memory has been counted all along, so the run needs no more.
    pub fn end_loan(&mut self, pod: &str, charge: Charge) -> bool {
        let is_current = self
            .slots
            .get(pod)
            .is_some_and(|slot| self.is_current(slot));
        let Some(slot) = self.slots.get_mut(pod).filter(|_| is_current) else {
            return false;
        };
        let Some(loan) = slot.loan.take() else {
            return false;
        };
        loan.eviction.disarm();
        slot.enter(PodState::InUse);
        slot.charge = Some(charge);
        self.extend_busy_window();
        true
    }

    /// Prepared Pods, and then those that are asked for, get the memory that runs have left in `accounts`.
    pub fn limit_loans(&mut self, mut accounts: Accounts) {
        let mut lent: Vec<_> = (self.slots.iter())
            .filter_map(|(name, slot)| Some((slot, name, &slot.loan.as_ref()?.principal)))
            .collect();
        lent.sort_by_key(|(slot, ..)| std::cmp::Reverse(slot.changed));
        lent.retain(|(slot, _, principal)| {
            accounts.reserve(principal, slot.key.memory_mb).is_err()
        });
        let evicted: Vec<_> = lent.into_iter().map(|(_, name, _)| name.clone()).collect();
        for pod in evicted {
            self.dispatch(&pod, PodEvent::Evicted);
        }

        let declined = self
            .borrowers
            .extract_if(.., |_, Borrower { request, reply }| {
                reply.is_closed()
                    || accounts
                        .reserve(&request.principal, request.key.memory_mb)
                        .is_err()
            });
        for (_, borrower) in declined {
            let _ = borrower.reply.send(None);
        }
    }
}
