//! A run that an earlier leader claimed a Pod for. It can only be followed, since the code may have been sent.

use futures::future::try_join;
use sandglass_crds::deadlines::TAKEOVER_TIME;
use sandglass_crds::{Outcome, RunPlan};
use sandglass_store::Snapshot;
use tokio::time::timeout;
use tracing::{instrument, warn};

use super::common::{Guards, Run};
use super::delivered::{DelayedLabel, Delivered, Supervision};
use super::finished::{Disposal, Finished};
use crate::executions::concurrency::Concurrency;
use crate::executions::verdict::Verdict;
use crate::pools::PodHandle;

pub struct Adopted {
    pod: PodHandle,
    guards: Guards,
}

impl Adopted {
    /// Takes back what the run was holding. Gives nothing if it has no claim, or its Pod is gone.
    pub async fn take_over(run: &Run) -> Option<Self> {
        let (context, name) = (&run.context, run.status.pod.as_ref()?);
        let (allowances, is_background) =
            (&context.settings.allowances, run.execution.spec.background);
        run.workspace_use
            .iter()
            .for_each(|it| it.assume_concurrent());
        let permit = |count: &Concurrency| count.try_acquire(&run.principal, allowances).ok();
        let mut guards = Guards {
            workspace_lock: (run.workspace_id().filter(|_| !is_background))
                .and_then(|id| context.workspace_locks.try_acquire(id, 1)),
            concurrency_permit: permit(&context.concurrent_runs),
            background_permit: is_background
                .then(|| permit(&context.background_runs))
                .flatten(),
            session: None,
        };
        if let Some((session, idle)) = run
            .session_key()
            .and_then(|key| context.sessions.check_out(&key))
        {
            if idle.pod.name == *name {
                guards.session = Some(session);
                guards.give_up_turn_if_background(run);
                return Some(Self {
                    pod: idle.pod,
                    guards,
                });
            }
            session.keep(idle);
        }
        let pod = context.sandboxes.adopt(name, run.charge()).await?;
        Some(Self { pod, guards })
    }

    #[instrument(skip_all)]
    pub async fn resume(self, run: &mut Run) -> Result<Delivered, Box<Finished>> {
        let Self { pod, guards } = self;
        let plan = run.status.plan.unwrap_or_else(|| guess_plan(run, &pod));
        let given = try_join(given_workspace(run, &plan), given_packages(run, &plan));
        let cause = match timeout(TAKEOVER_TIME, given).await {
            Ok(Ok((workspace, packages))) => {
                let (label, supervision) = (DelayedLabel::start(run), Supervision::default());
                return Ok(Delivered {
                    plan,
                    workspace,
                    packages,
                    pod,
                    guards,
                    label,
                    supervision,
                });
            }
            Ok(Err(error)) => {
                warn!(error = error.detail(), "cannot read a workspace");
                error.to_string()
            }
            Err(_) => "it did not answer".into(),
        };
        let message = format!(
            "The code ran, but the file store failed while its result was collected: {cause}"
        );
        Err(Finished::new(
            Verdict::new(Outcome::Lost, message),
            guards,
            Disposal::Delete {
                pod,
                connection: None,
            },
            None,
        ))
    }
}

/// For a claim by an operator of the first release, which records no plan.
fn guess_plan(run: &Run, pod: &PodHandle) -> RunPlan {
    let limits = &run.context.settings.limits;
    RunPlan {
        timeout_seconds: run
            .execution
            .spec
            .timeout_seconds
            .unwrap_or(run.allowance.default_run_seconds(limits)),
        memory_mb: pod.key.memory_mb,
        output_chars: limits.output_chars,
        workspace_version: None,
        workspace_epoch: None,
        packages_version: None,
        install_seconds: None,
    }
}

/// The version that the run's changes are relative to. With a newer one, a file that was uploaded meanwhile
/// would count as one that the run saw, and could be deleted.
async fn given_workspace(run: &Run, plan: &RunPlan) -> sandglass_store::Result<Option<Snapshot>> {
    let (Some(store), Some(id)) = (&run.context.store, run.workspace_id()) else {
        return Ok(None);
    };
    match plan.workspace_version {
        Some(version) => store.snapshot_at(id, version).await.map(Some),
        None => store.snapshot(id).await.map(Some),
    }
}

async fn given_packages(run: &Run, plan: &RunPlan) -> sandglass_store::Result<Option<Snapshot>> {
    match (
        &run.context.store,
        run.workspace_id(),
        plan.packages_version,
    ) {
        (Some(store), Some(id), Some(version)) => {
            store.snapshot_at(id.packages(), version).await.map(Some)
        }
        _ => Ok(None),
    }
}
