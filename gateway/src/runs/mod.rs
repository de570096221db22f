//! Runs code the only way the gateway can: it creates an Execution and waits for the status.

mod api;
mod idempotency;
mod submit;
mod wait;
mod watch;

use std::collections::BTreeMap;

use api::Executions;
use kube::Client;
use sandglass_crds::{ExecutionSpec, ExecutionStatus, Outcome, Plan};
use tokio_util::sync::CancellationToken;
use wait::Wait;
use watch::Watches;

use crate::{auth::Caller, mcp::Progress, metrics::Metrics};

/// A request that has passed validation.
pub struct Order {
    pub caller: Caller,
    pub spec: ExecutionSpec,
    pub plan: Plan,
    pub environment: BTreeMap<String, String>,
    pub idempotency_key: Option<String>,
}

/// How a run ended, by the operator's word or, failing that, the gateway's.
#[derive(Debug)]
pub struct Finished {
    /// Absent when no Execution was made.
    pub execution: Option<String>,
    /// The id of the run's workspace. For a repeated call, it is the first call's.
    pub conversation: Option<String>,
    pub status: ExecutionStatus,
}

/// An end that the gateway itself declares.
#[derive(Debug, PartialEq)]
pub struct Verdict(pub Outcome, pub String);

impl From<Verdict> for Finished {
    fn from(Verdict(outcome, message): Verdict) -> Self {
        let status = ExecutionStatus { outcome: Some(outcome), message: Some(message), ..Default::default() };
        Self { execution: None, conversation: None, status }
    }
}

pub struct Runs {
    client: Client,
    sandbox_namespace: String,
    watches: Watches,
    stopping: CancellationToken,
}

impl Runs {
    pub fn start(client: Client, namespace: &str, sandbox_namespace: &str, metrics: &Metrics) -> Self {
        let watches = Watches::start(client.clone(), namespace, metrics);
        Self {
            client,
            sandbox_namespace: sandbox_namespace.into(),
            watches,
            stopping: CancellationToken::new(),
        }
    }

    pub async fn run(
        &self,
        order: Order,
        progress: Option<Progress>,
        disconnected: &CancellationToken,
    ) -> Finished {
        let api = Executions::new(&self.client, &order.caller.namespace);
        let (plan, detachable) = (order.plan.clone(), order.idempotency_key.is_some());
        let submitted = match self.submit(&api, order).await {
            Ok(submitted) => submitted,
            Err(verdict) => return verdict.into(),
        };
        let wait = Wait {
            api: &api,
            name: &submitted.name,
            plan,
            detachable,
            disconnected,
            stopping: &self.stopping,
        };
        let status = wait.until_finished(submitted.subscription, submitted.status, progress).await;
        Finished { execution: Some(submitted.name), conversation: submitted.conversation, status }
    }

    /// Makes every call that waits, now or later, give up with an answer.
    pub fn stop_waiting(&self) {
        self.stopping.cancel();
    }
}
