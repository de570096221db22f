//! What runs and background tasks send to the pool controller, and what it answers.

use std::time::Duration;

use sandglass_crds::{Isolation, Principal};
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::handle::{PodHandle, Sandbox};
use super::lifecycle::PodEvent;
use super::memory::{Charge, Overdraft};
use crate::sandbox::{Connection, PoolKey, StartFailure};

/// An open stream into a Pod, and what the Pod proved on it.
pub type ProvenConnection = (Connection, Isolation);

/// A run's request for a sandbox.
pub struct PodRequest {
    /// Best first. If none has a ready Pod, one is started for the last.
    pub keys: Vec<PoolKey>,
    pub principal: Principal,
    pub charge: Charge,
    pub deadline: Instant,
}

/// A request for a Pod to prepare. It is served only with what no run needs.
pub struct SpareRequest {
    pub key: PoolKey,
    pub principal: Principal,
    /// Whether it may empty the pool, since the runs that prefer this pool have another to fall back on.
    pub may_take_last: bool,
}

/// A sandbox that the controller can take back until a run has it.
pub struct Spare {
    pub sandbox: Sandbox,
    pub evicted: CancellationToken,
}

/// Why a run got no sandbox.
#[derive(Debug)]
pub enum AcquireError {
    StartFailed(StartFailure),
    /// Its tenant holds too much memory already.
    Memory(Overdraft),
    /// At the rate at which Pods are starting, its turn would come after its deadline.
    Backlog {
        expected_wait: Duration,
    },
    /// Its deadline has passed. `starting_pod` might have served it.
    TimedOut {
        starting_pod: Option<String>,
    },
}

/// The content of a condition in a Runner's status, which only this controller writes.
#[derive(Clone)]
pub struct ConditionValue {
    pub is_true: bool,
    pub reason: String,
    pub message: String,
}

pub enum Message {
    Acquire {
        request: PodRequest,
        reply: oneshot::Sender<Result<Sandbox, AcquireError>>,
    },
    Borrow {
        request: SpareRequest,
        reply: oneshot::Sender<Option<Spare>>,
    },
    Keep {
        pod: String,
        charge: Charge,
        reply: oneshot::Sender<bool>,
    },
    Adopt {
        pod: String,
        charge: Charge,
        reply: oneshot::Sender<Option<PodHandle>>,
    },
    AdoptionOver,
    Pod {
        name: String,
        event: PodEvent<ProvenConnection>,
    },
    Canary {
        runner: String,
        value: ConditionValue,
    },
    AdmissionPaused(Option<ConditionValue>),
    Leave(oneshot::Sender<Vec<String>>),
}
