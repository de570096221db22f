//! Which Pods go to be prepared for a conversation. Runs come first, and then the pools.

use super::stalled::is_left_for_autoscaler;
use super::{Action, BorrowerView, Planner, PodState, Reason};

impl<'a> Planner<'a> {
    /// Lends the ready Pods that can be spared. Gives the borrowers that are left waiting.
    pub(super) fn lend(&mut self) -> Vec<&'a BorrowerView<'a>> {
        let view = self.view;
        let mut without_room = view.failures.iter().filter(|(key, it)| {
            it.reason == Reason::NoCapacity && !is_left_for_autoscaler(view, key)
        });
        let is_full = without_room.clone().next().is_some();
        let is_pool_short = without_room.any(|(key, _)| {
            let ready = view
                .pods
                .iter()
                .filter(|pod| pod.key == *key && pod.state == PodState::Ready);
            view.targets
                .get(*key)
                .is_some_and(|target| ready.count() < *target as usize)
        });
        // The room of one Pod may be enough, so the next waits until that is gone.
        if is_pool_short && !self.any(&[PodState::Spent, PodState::Terminating]) {
            self.evict_oldest();
        }

        let mut waiting = Vec::new();
        for borrower in &view.borrowers {
            let is_kept_warm = view
                .targets
                .get(borrower.key)
                .is_some_and(|target| *target > 0);
            let reserved = usize::from(is_kept_warm && !borrower.may_take_last);
            let pods = self.spare.get(borrower.key).into_iter().flatten();
            let ready = pods.filter(|pod| pod.state == PodState::Ready).count();
            if is_full || view.failures.contains_key(borrower.key) {
                self.actions.push(Action::Decline {
                    borrower: borrower.id,
                });
            } else if ready > reserved
                && let Some(pod) = self.take(borrower.key, PodState::Ready)
            {
                self.actions.push(Action::Lend {
                    borrower: borrower.id,
                    pod: pod.name.into(),
                });
            } else {
                waiting.push(borrower);
            }
        }
        waiting
    }

    /// Starts a Pod for each borrower that none is starting for, with what the refills have left of their limit.
    pub(super) fn provide_for_borrowers(&mut self, borrowers: &[&'a BorrowerView<'a>]) {
        for borrower in borrowers {
            let is_coming = self.take(borrower.key, PodState::Starting).is_some()
                || self.retried.contains(borrower.key);
            if !is_coming && self.starting < self.view.settings.refill_concurrency {
                self.create(borrower.key);
            }
        }
    }

    /// Gives whether there was a prepared Pod to give up.
    pub(super) fn evict_oldest(&mut self) -> bool {
        let prepared = self
            .view
            .pods
            .iter()
            .filter(|pod| pod.state == PodState::Prepared);
        // One that is out of date goes anyway.
        let oldest = prepared
            .filter(|pod| pod.is_current)
            .max_by_key(|pod| pod.in_state);
        self.actions
            .extend(oldest.map(|pod| Action::Delete(pod.name.into())));
        oldest.is_some()
    }
}
