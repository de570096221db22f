//! What each event does to one Pod, as a pure function.
//!
//! ```text
//!                 ┌─> Prepared ─┐
//! Starting <──> Ready ──────> InUse ──> Spent <──> Terminating
//!    └────> Inherited ──────────┘
//! ```
//!
//! Any state can lead to `Spent`. The steps to `Prepared` and `InUse`, and the deletes that lead to `Terminating`, are
//! decisions rather than events. No step leads back to `Ready`, which is why a Pod serves one run and one conversation.

use crate::sandbox::{Reason, StartFailure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PodState {
    /// A task is creating it, or connecting to it.
    Starting,
    Ready,
    /// It is kept for one conversation, whose files it may have. It has had no code, and can be taken away.
    Prepared,
    /// It is another leader's, which may have sent it code.
    Inherited,
    /// A run or a session holds its handle.
    InUse,
    /// It is of no further use, and is to be deleted.
    Spent,
    Terminating,
}

/// `C` is a connection to the Pod.
#[derive(Clone, Debug)]
pub enum PodEvent<C> {
    /// The watch shows no fault.
    Healthy,
    /// The watch shows a fault, or the Pod failed to prove its isolation.
    Failed(StartFailure),
    /// The watch shows a deletion timestamp.
    Deleting,
    /// A fresh list of Pods does not have it. It may be gone, or newer than the list.
    MissingFromList,
    Gone,
    NotCreated(StartFailure),
    /// It was free, but another leader took it first.
    NotTaken,
    Connected(C),
    Disconnected,
    /// Its handle was dropped.
    Released,
    /// The time for adopting it is over.
    Orphaned,
    /// Runs need the memory that it holds.
    Evicted,
    DeleteFailed,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Effect<C> {
    Enter(PodState),
    /// Enter `Ready` with this connection.
    BecomeReady(C),
    /// Enter `Starting`, with a task that connects again.
    Reconnect,
    SetUnschedulable(Option<StartFailure>),
    /// Count the failure against the Pod's pool.
    RecordFailure(StartFailure),
    Forget,
}

pub fn transition<C>(state: PodState, event: PodEvent<C>) -> Vec<Effect<C>> {
    use PodState::{InUse, Inherited, Prepared, Ready, Spent, Starting, Terminating};
    match (state, event) {
        (_, PodEvent::Gone) => vec![Effect::Forget],
        (InUse, PodEvent::Released) => vec![Effect::Enter(Spent)],
        // The run that holds it reads the Pod's status to explain a failure, so the Pod must stay until then.
        (InUse, _) => Vec::new(),

        (Starting, PodEvent::Connected(connection)) => vec![Effect::BecomeReady(connection)],
        (Starting, PodEvent::Healthy) => vec![Effect::SetUnschedulable(None)],
        // It stays, since a pending Pod is what makes an autoscaler add a node.
        (Starting, PodEvent::Failed(failure)) if failure.reason == Reason::NoCapacity => {
            vec![Effect::SetUnschedulable(Some(failure))]
        }
        (Starting, PodEvent::Failed(failure)) => {
            vec![Effect::RecordFailure(failure), Effect::Enter(Spent)]
        }
        // If the Pod was made after all, the watch shows it and it is removed like another leader's.
        (Starting, PodEvent::NotCreated(failure)) => {
            vec![Effect::RecordFailure(failure), Effect::Forget]
        }
        (Starting, PodEvent::NotTaken) => vec![Effect::Enter(Inherited)],

        // A broken stream says nothing about the Pod: the API server may have restarted.
        (Ready, PodEvent::Disconnected) => vec![Effect::Reconnect],
        (Starting | Ready | Prepared | Spent, PodEvent::Deleting) => {
            vec![Effect::Enter(Terminating)]
        }
        // Deleting a Pod that the list lacks settles whether it exists.
        (_, PodEvent::MissingFromList)
        | (Ready | Prepared, PodEvent::Failed(_))
        | (Prepared, PodEvent::Released | PodEvent::Evicted)
        | (Inherited, PodEvent::Orphaned)
        | (Terminating, PodEvent::DeleteFailed) => vec![Effect::Enter(Spent)],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::PodEvent::*;
    use super::PodState::*;
    use super::*;

    fn every_event() -> Vec<PodEvent<()>> {
        let failures =
            [Reason::NoCapacity, Reason::StartFailed].map(|reason| reason.because("cause"));
        let plain = [
            Healthy,
            Deleting,
            MissingFromList,
            Gone,
            NotTaken,
            Connected(()),
            Disconnected,
            Released,
            Orphaned,
            Evicted,
            DeleteFailed,
        ];
        [
            plain.to_vec(),
            failures.clone().map(Failed).to_vec(),
            failures.map(NotCreated).to_vec(),
        ]
        .concat()
    }

    #[test]
    fn a_pod_that_may_have_had_code_or_files_never_becomes_usable() {
        for state in [Prepared, Inherited, InUse, Spent, Terminating] {
            for event in every_event() {
                let effects = transition(state, event.clone());
                let is_harmless =
                    |effect: &Effect<()>| matches!(effect, Enter(Spent | Terminating) | Forget);
                assert!(
                    effects.iter().all(is_harmless),
                    "{state:?} on {event:?}: {effects:?}"
                );
            }
        }
    }

    #[test]
    fn a_pod_in_use_is_removed_only_once_it_is_released() {
        for event in every_event() {
            let is_spent = transition(InUse, event.clone()).contains(&Enter(Spent));
            assert_eq!(is_spent, matches!(event, Released), "{event:?}");
        }
    }

    #[test]
    fn only_a_pod_that_waits_for_room_outlasts_its_failure() {
        let [no_room, crash] =
            [Reason::NoCapacity, Reason::StartFailed].map(|reason| reason.because("cause"));
        for (state, event, expected) in [
            (
                Starting,
                Failed(no_room.clone()),
                vec![SetUnschedulable(Some(no_room.clone()))],
            ),
            (
                Starting,
                Failed(crash.clone()),
                vec![RecordFailure(crash.clone()), Enter(Spent)],
            ),
            (
                Starting,
                NotCreated(no_room.clone()),
                vec![RecordFailure(no_room), Forget],
            ),
            (Ready, Failed(crash), vec![Enter(Spent)]),
            (Ready, Disconnected, vec![Reconnect]),
            (Starting, Connected(()), vec![BecomeReady(())]),
            (Terminating, DeleteFailed, vec![Enter(Spent)]),
        ] {
            assert_eq!(transition(state, event), expected);
        }
    }
}
