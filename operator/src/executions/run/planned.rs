//! The second stage: the job is built and the workspace read, so that a Pod is held no longer than it must be.

use std::collections::BTreeMap;
use std::time::Duration;

use sandglass_crds::{LinkScope, MIB, Mode, Outcome, Plan, names};
use sandglass_protocol::{Job, KeepLimits};
use sandglass_store::{Area, DownloadGrant, Snapshot, WorkspaceId};
use tokio::time::{Instant, timeout_at};
use tracing::{instrument, warn};

use super::admitted::Admitted;
use super::common::{Guards, Run};
use super::job::PendingJob;
use super::{packages, prepared_pod};
use crate::executions::limiter::QueueSlot;
use crate::executions::verdict::Verdict;
use crate::executions::{files_in, secrets};
use crate::pools::pool_keys_for;
use crate::proxy;
use crate::sandbox::PoolKey;

pub struct Planned {
    pub validated: Plan,
    pub job: PendingJob,
    pub workspace: Option<Snapshot>,
    /// The conversation's packages, if the run may have any.
    pub packages: Option<Snapshot>,
    /// The pools that can serve it, best first.
    pub pools: Vec<PoolKey>,
    pub start_deadline: Instant,
    /// Given up with the first sandbox.
    pub queue_slot: Option<QueueSlot>,
    pub guards: Guards,
}

impl Planned {
    #[instrument(skip_all)]
    pub async fn plan(admitted: Admitted, run: &mut Run) -> Result<Self, Verdict> {
        let Admitted {
            runner,
            validated,
            start_deadline,
            queue_slot,
            guards,
        } = admitted;
        let (workspace, packages) = tokio::try_join!(
            read_workspace(run.workspace_id(), run, start_deadline),
            read_workspace(packages::id(&runner, run), run, start_deadline),
        )?;
        let packages =
            packages.and_then(|it| packages::if_they_fit(it, validated.max_memory_mb, run));
        run.notes
            .extend(workspace.as_ref().and_then(Snapshot::expiry_notice));
        let job = Job {
            keep_packages: packages.as_ref().map(|_| packages::keep_limits(run)),
            ..job(run, &validated, workspace.as_ref()).await?
        };

        let memory_mb = files_in::memory_for_both(
            validated.memory_mb,
            validated.max_memory_mb,
            workspace.as_ref(),
            packages.as_ref(),
        )
        .map_err(|cause| Verdict::new(Outcome::Rejected, cause))?;
        let pools = pool_keys_for(
            &runner,
            &run.execution.spec.code,
            memory_mb,
            run.needs_pod_network(),
        );
        run.next_pod = prepared_pod::wish(&runner, &validated, &pools, run);
        Ok(Self {
            validated,
            job: PendingJob::new(job),
            workspace,
            packages,
            pools,
            start_deadline,
            queue_slot: Some(queue_slot),
            guards,
        })
    }
}

async fn read_workspace(
    id: Option<WorkspaceId>,
    run: &Run,
    deadline: Instant,
) -> Result<Option<Snapshot>, Verdict> {
    let (Some(store), Some(id)) = (&run.context.store, id) else {
        return Ok(None);
    };
    if run
        .execution
        .spec
        .workspace
        .as_ref()
        .is_some_and(|workspace| workspace.fresh)
    {
        return Ok(Some(Snapshot::empty(id)));
    }
    let idle = Duration::from_secs(run.context.settings.retention.workspace_idle_seconds.into());
    match timeout_at(deadline, store.visit(id, idle)).await {
        Ok(Ok(snapshot)) => Ok(Some(snapshot)),
        Ok(Err(error)) => {
            warn!(error = error.detail(), "cannot read a workspace");
            Err(Verdict::unavailable(error))
        }
        Err(_) => Err(Verdict::unavailable("the file store did not answer")),
    }
}

async fn job(run: &Run, validated: &Plan, workspace: Option<&Snapshot>) -> Result<Job, Verdict> {
    let (spec, limits) = (&run.execution.spec, &run.context.settings.limits);
    let contents = spec
        .additional_files
        .iter()
        .map(|file| file.content.clone());
    Ok(Job {
        id: run.uid(),
        entrypoint: validated.entrypoint.to_string(),
        code: spec.code.clone(),
        check_only: spec.mode == Mode::Check,
        variables: spec.variables.clone(),
        additional_files: validated
            .additional_files
            .iter()
            .map(ToString::to_string)
            .zip(contents)
            .collect(),
        env: environment(run, workspace).await?,
        timeout_ms: u64::from(validated.timeout_seconds) * 1000,
        output_chars: limits.output_chars,
        keep: workspace.map(|_| KeepLimits {
            files: limits.workspace_files as usize,
            bytes: u64::from(limits.workspace_mb) * MIB,
            saved_output_bytes: (u64::from(limits.saved_output_mb) * MIB) as usize,
        }),
        session: spec.session.is_some(),
        install: proxy::install(&validated.packages, &run.context.settings),
        ..Job::default()
    })
}

async fn environment(
    run: &Run,
    workspace: Option<&Snapshot>,
) -> Result<BTreeMap<String, String>, Verdict> {
    let mut variables = match names::environment_secret(&run.execution) {
        Some(secret) => secrets::read(&run.context.secrets, &secret)
            .await
            .map_err(Verdict::unavailable)?,
        None => BTreeMap::new(),
    };
    variables.extend(file_base_url(run, workspace).map(|url| ("FILE_BASE_URL".into(), url)));
    Ok(variables)
}

/// It opens the whole conversation, so a run whose links each open one file gets none.
fn file_base_url(run: &Run, workspace: Option<&Snapshot>) -> Option<String> {
    let scope = run
        .context
        .settings
        .links
        .scope_for(run.principal.user.is_some());
    let workspace = workspace.filter(|_| scope == LinkScope::Conversation)?;
    let base_url = run.execution.spec.workspace.as_ref()?.base_url.as_ref()?;
    let grant = DownloadGrant {
        id: workspace.id(),
        area: Area::Files,
        epoch: workspace.epoch(),
        expires: None,
    };
    Some(format!(
        "{base_url}/files/{}",
        run.context.store.as_ref()?.links().token(grant, "")
    ))
}
