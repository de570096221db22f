//! Carries out each Erasure, and then deletes it.
//!
//! The gateways hold back all calls in its scope for as long as it exists. So every step can be repeated, and a new
//! leader just starts again.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{DeleteParams, ListParams, Preconditions};
use kube::runtime::controller::{self, Action};
use kube::runtime::{Controller, watcher};
use kube::{Api, ResourceExt};
use sandglass_crds::{Erasure, Execution, names};
use sandglass_store::Scope;
use tokio::sync::{mpsc, oneshot};
use tracing::{info, warn};

use super::context::Context;
use super::retention::Retained;
use crate::client::{self, timed};
use crate::sessions;

const ERASURES_AT_ONCE: u16 = 8;
const DELETES_AT_ONCE: usize = 8;
/// How soon to look again whether the cancelled runs have ended.
const RUNS_ENDING: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(2);

/// Asks the execution controller to cancel the runs in `scope`.
pub struct StopRuns {
    pub scope: Scope,
    /// The UIDs of Executions that exist. The controller's watch may be behind, and it must have seen them.
    pub listed: Vec<String>,
    /// Gets the finished Executions in the scope, or nothing while some have yet to finish.
    pub reply: oneshot::Sender<Option<Vec<Retained>>>,
}

struct Eraser {
    context: Arc<Context>,
    erasures: Api<Erasure>,
    runs: mpsc::Sender<StopRuns>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{}", client::reason(.0))]
    Api(#[from] kube::Error),
    #[error("{}", .0.detail())]
    Store(#[from] sandglass_store::Error),
}

/// Never returns.
pub async fn carry_out_erasures(context: Arc<Context>, runs: mpsc::Sender<StopRuns>) {
    let erasures = Api::all(context.client.clone());
    let eraser = Arc::new(Eraser {
        context,
        erasures: erasures.clone(),
        runs,
    });
    Controller::new(erasures, watcher::Config::default())
        .with_config(controller::Config::default().concurrency(ERASURES_AT_ONCE))
        .run(reconcile, retry, eraser)
        .for_each(async |result| {
            if let Err(controller::Error::QueueError(error)) = result {
                warn!(%error, "cannot watch Erasures");
            }
        })
        .await;
}

async fn reconcile(erasure: Arc<Erasure>, eraser: Arc<Eraser>) -> Result<Action, Error> {
    let (name, spec, context) = (erasure.name_any(), &erasure.spec, &eraser.context);
    // The cache may still show an Erasure that is done, and its ids may be in use again.
    let current = timed(eraser.erasures.get_opt(&name)).await?;
    let (Some(scope), true) = (
        Scope::of(spec),
        current.is_some_and(|it| it.uid() == erasure.uid()),
    ) else {
        return Ok(Action::await_change());
    };
    let listed = eraser.list_executions(&erasure, scope).await?;
    let Some(executions) = eraser.stop_runs(scope, listed).await else {
        return Ok(Action::requeue(RUNS_ENDING));
    };

    let sessions = eraser.end_sessions(&erasure, scope).await?;
    context.meter.erase(scope).await?;
    // Afterwards, so that a Pod which is asked for from now on finds no files.
    if let Some(prepared) = &context.prepared {
        prepared.discard(|id| scope.covers(id.owner(), Some(id)));
    }
    let count = executions.len();
    stream::iter(executions)
        .map(|execution| eraser.delete_execution(execution))
        .buffer_unordered(DELETES_AT_ONCE)
        .try_collect::<()>()
        .await?;

    let this_one = Preconditions {
        uid: erasure.uid(),
        resource_version: None,
    };
    let this_one = DeleteParams::default().preconditions(this_one);
    unless_gone(timed(eraser.erasures.delete(&name, &this_one)).await)?;
    info!(
        target: "audit",
        namespace = spec.namespace,
        caller = spec.caller,
        user = spec.user,
        scope = if spec.conversation.is_some() { "conversation" } else { "user" },
        executions = count,
        sessions,
        "erased"
    );
    Ok(Action::await_change())
}

fn retry(erasure: Arc<Erasure>, error: &Error, eraser: Arc<Eraser>) -> Action {
    warn!(erasure = erasure.name_any(), %error, "cannot finish an Erasure");
    (eraser.context.events).warn(
        &*erasure,
        "Failed",
        "It is tried again; the operator's log has the cause",
    );
    Action::requeue(RETRY)
}

impl Eraser {
    /// The UIDs of the Executions that gateways have made in the scope.
    async fn list_executions(&self, erasure: &Erasure, scope: Scope) -> kube::Result<Vec<String>> {
        let label = match scope {
            Scope::User(_) => format!("{}={}", names::OWNER_LABEL, erasure.spec.principal().id()),
            Scope::Conversation(id) => format!("{}={id}", names::WORKSPACE_LABEL),
        };
        let api =
            Api::<Execution>::namespaced(self.context.client.clone(), &erasure.spec.namespace);
        let listed = timed(api.list_metadata(&ListParams::default().labels(&label))).await?;
        Ok(listed.iter().filter_map(ResourceExt::uid).collect())
    }

    /// Gives the scope's Executions once nothing runs in it any more.
    async fn stop_runs(&self, scope: Scope, listed: Vec<String>) -> Option<Vec<Retained>> {
        let (reply, answer) = oneshot::channel();
        self.runs
            .send(StopRuns {
                scope,
                listed,
                reply,
            })
            .await
            .ok()?;
        let finished = answer.await.ok()??;
        // A run whose Execution was deleted may still be committing.
        let is_in_use =
            (self.context.workspaces_in_use).any(|id| scope.covers(id.owner(), Some(id)));
        (!is_in_use).then_some(finished)
    }

    /// Gives how many there were.
    async fn end_sessions(&self, erasure: &Erasure, scope: Scope) -> kube::Result<usize> {
        let Context {
            sessions,
            sandboxes,
            ..
        } = self.context.as_ref();
        let keys: Vec<_> = match scope {
            Scope::User(_) => sessions.keys_of_user(&erasure.spec.principal().id()),
            Scope::Conversation(id) => (sandboxes.runners().iter())
                .map(|runner| sessions::key(id, &runner.name_any()))
                .collect(),
        };
        let mut ended = 0;
        for key in keys {
            let Some((session, idle)) = sessions.check_out(&key) else {
                continue;
            };
            // The Pod must go before the Erasure does, or the next leader could recover the session.
            if let Err(error) = sandboxes.delete(&idle.pod.name).await {
                session.keep(idle);
                return Err(error);
            }
            idle.discard();
            ended += 1;
        }
        Ok(ended)
    }

    async fn delete_execution(&self, execution: Retained) -> kube::Result<()> {
        let api = Api::<Execution>::namespaced(
            self.context.client.clone(),
            &execution.principal.tenant.namespace,
        );
        unless_gone(timed(api.delete(&execution.name, &DeleteParams::default())).await)
    }
}

fn unless_gone<T>(deleted: kube::Result<T>) -> kube::Result<()> {
    match deleted {
        Err(error) if !matches!(client::code(&error), Some(404 | 409)) => Err(error),
        _ => Ok(()),
    }
}
