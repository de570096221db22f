//! Gets a sandbox, claims it, and sends it the code, at most once.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use sandglass_crds::{FileName, MIB, Mode, Outcome, Phase, Plan, Runner, names};
use sandglass_store::{Area, Snapshot};
use sandglass_supervisor::protocol::{Job, KeepLimits, Request};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use super::{Run, Stop, millis};
use crate::executions::admission::{QUEUE_RETRY_SECONDS, Ticket};
use crate::executions::deliver::{self, StageError};
use crate::executions::environment;
use crate::executions::verdict::Verdict;
use crate::pools::{Sandbox, Shortage, kinds_for};
use crate::sandbox::Kind;

/// Until the code is sent another Pod can be tried, but not without end.
const MAX_PODS: usize = 12;
const STAGING_TIME: Duration = Duration::from_secs(120);
/// A run that lasts this long has its Pod marked. A shorter one is over before an autoscaler or a person could look.
const MARK_AFTER: Duration = Duration::from_millis(500);

impl Run {
    /// On success the code may have been delivered, and the run holds the lease on its Pod.
    pub(super) async fn launch(
        &mut self,
        runner: &Runner,
        plan: &Plan,
        deadline: Instant,
        ticket: Ticket,
    ) -> Result<(), Stop> {
        let mut job = self.job(plan).await?;
        let workspace_bytes = self.workspace.as_ref().map_or(0, Snapshot::bytes);
        let memory_mb = deliver::memory_for(plan.memory_mb, plan.max_memory_mb, workspace_bytes)
            .map_err(|cause| Verdict::new(Outcome::Rejected, cause))?;
        let kinds = kinds_for(runner, &self.execution.spec.code, memory_mb, self.execution.spec.network);
        let (mut kept, mut ticket) = (self.open_session().await?, Some(ticket));

        for _ in 0..MAX_PODS {
            let Sandbox { lease, mut link, isolation } = match kept.take() {
                Some(sandbox) => sandbox,
                None => self.acquire(kinds.clone(), plan, deadline).await?,
            };
            ticket.take();
            self.hold = Some(self.context.shutdown.hold().await);
            self.status.isolation = Some(isolation);
            let name = self.lease.insert(lease).name().to_owned();
            let is_claimed = match self.claim(name).await {
                Ok(is_claimed) => is_claimed,
                Err(stop) => {
                    self.spare_session(link);
                    return Err(stop);
                }
            };
            if is_claimed && self.stage(&mut link, &plan.additional_files).await? {
                job.prune = self.session.as_ref().is_some_and(|session| session.files.is_none());
                let stdin = self.execution.spec.stdin.take().unwrap_or_default();
                // Even a failed write may have arrived. Whether it did is for the supervisor to say.
                self.link =
                    link.send(&Request::Job(Box::new(job)), stdin.as_bytes()).await.ok().map(|()| link);
                // The hold stays until it does: so far the job is only in a local buffer.
                return Ok(());
            }
            (self.lease, self.hold) = (None, None);
            self.lose_session("its Pod was gone");
        }
        Err(Verdict::unavailable(format!("{MAX_PODS} sandboxes in a row were gone before they had the code"))
            .into())
    }

    async fn acquire(
        &mut self,
        kinds: Vec<Kind>,
        plan: &Plan,
        deadline: Instant,
    ) -> Result<Sandbox, Verdict> {
        let context = self.context.clone();
        // The pools know the cause, so they get to say that time is up.
        let acquired = self.wait(
            context.pools.acquire(kinds, self.tenant.clone(), self.charge(), deadline),
            deadline + Duration::from_secs(2),
        );
        let pod = match acquired.await?.unwrap_or(Err(Shortage::Late { pod: None })) {
            Ok(sandbox) => return Ok(sandbox),
            Err(Shortage::Trouble(trouble)) => return Err(Verdict::unavailable(trouble.message)),
            Err(Shortage::Allowance(overdraft)) => {
                context.metrics.refusals.get_or_create(&[("limit", "caller_memory".into())]).inc();
                let retry_after_seconds = overdraft.can_pass().then_some(QUEUE_RETRY_SECONDS);
                return Err(Verdict { retry_after_seconds, ..Verdict::unavailable(overdraft) });
            }
            Err(Shortage::Late { pod }) => pod,
        };
        let warning = match pod {
            Some(pod) => context.sandboxes.last_warning(&pod).await,
            None => None,
        };
        let cause = warning.unwrap_or("other runs were ahead, or the Pod was still starting".into());
        Err(Verdict::unavailable(format!(
            "no sandbox was ready within {} s: {cause}",
            plan.start_timeout_seconds
        )))
    }

    /// Names the Pod in the status, on condition that no other leader has named one. Gives whether the Pod is usable.
    async fn claim(&mut self, pod: String) -> Result<bool, Stop> {
        let (queued, claiming) = (self.arrived.elapsed(), Instant::now());
        let mut status = self.status.clone();
        (status.phase, status.pod) = (Some(Phase::Running), Some(pod.clone()));
        (status.start_time, status.queued_ms) = (Some(Time(Timestamp::now())), Some(millis(queued)));
        let marks = self.session_marks(&mut status);

        let uid = self.execution.uid().unwrap_or_default();
        let mark = async { marks.is_none() || self.context.sandboxes.mark_claimed(&pod, &uid, marks).await };
        let (is_recorded, has_pod) = tokio::join!(self.record.claim(&status), mark);
        if !is_recorded? {
            return Err(Verdict::cancelled_early().into());
        }
        self.status = status;
        self.mark_pod_later();
        self.observe("queue", queued);
        self.observe("claim", claiming.elapsed());
        Ok(has_pod && self.lease.as_ref().is_some_and(|lease| !lease.is_deleted()))
    }

    /// Sees to it that a one-shot run which lasts has its Pod marked. A session's is marked by its claims.
    pub(super) fn mark_pod_later(&mut self) {
        let (Some(pod), None) = (self.status.pod.clone(), &self.session) else { return };
        let (uid, context) = (self.execution.uid().unwrap_or_default(), self.context.clone());
        self.marking = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(MARK_AFTER).await;
            context.sandboxes.mark_claimed(&pod, &uid, None).await;
        })));
    }

    /// Gives whether the sandbox took the workspace.
    async fn stage(&mut self, link: &mut crate::sandbox::Link, hidden: &[FileName]) -> Result<bool, Verdict> {
        let (Some(store), Some(workspace)) = (&self.context.store, &self.workspace) else { return Ok(true) };
        let (before, started) =
            (self.session.as_ref().and_then(|session| session.files.as_ref()), Instant::now());
        let staged =
            tokio::time::timeout(STAGING_TIME, deliver::stage(store, workspace, before, hidden, link)).await;
        self.observe("files_in", started.elapsed());
        match staged {
            Ok(Ok(())) => Ok(true),
            Ok(Err(StageError::Link(_))) => Ok(false),
            Ok(Err(StageError::Store(error))) => {
                warn!(error = error.detail(), "cannot read a workspace");
                Err(Verdict::unavailable(error))
            }
            Err(_) => Err(Verdict::unavailable("the workspace took too long to copy")),
        }
    }

    async fn job(&self, plan: &Plan) -> Result<Job, Verdict> {
        let (spec, limits) = (&self.execution.spec, &self.context.settings.limits);
        let mut env = match names::environment_secret(&self.execution) {
            Some(secret) => {
                environment::read(&self.context.secrets, &secret).await.map_err(Verdict::unavailable)?
            }
            None => Default::default(),
        };
        let base_url = spec.workspace.as_ref().and_then(|workspace| workspace.base_url.as_deref());
        if let (Some(store), Some(id), Some(base_url)) = (&self.context.store, self.workspace_id(), base_url)
        {
            env.insert(
                "FILE_BASE_URL".into(),
                format!("{base_url}/files/{}", store.links().token(id, Area::Files)),
            );
        }
        let contents = spec.additional_files.iter().map(|file| file.content.clone());
        Ok(Job {
            id: self.execution.uid().unwrap_or_default(),
            entrypoint: plan.entrypoint.to_string(),
            code: spec.code.clone(),
            check_only: spec.mode == Mode::Check,
            variables: spec.variables.clone(),
            additional_files: plan.additional_files.iter().map(ToString::to_string).zip(contents).collect(),
            env,
            timeout_ms: u64::from(plan.timeout_seconds) * 1000,
            output_chars: limits.output_chars,
            keep: self.workspace.as_ref().map(|_| KeepLimits {
                files: limits.workspace_files as usize,
                bytes: u64::from(limits.workspace_mb) * MIB,
                saved_output_bytes: (u64::from(limits.saved_output_mb) * MIB) as usize,
            }),
            session: spec.session.is_some(),
            prune: false,
        })
    }
}
