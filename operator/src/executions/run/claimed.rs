//! The fourth stage: the status names the Pod, so this task and no other may send the code.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use sandglass_crds::deadlines::TRANSFER_TIME;
use sandglass_crds::{ExecutionStatus, Phase, RunPlan, SessionStatus, Transfer};
use sandglass_store::{MAX_BUFFER_BYTES, Snapshot};
use tokio::time::{Instant, timeout};
use tracing::{instrument, warn};

use super::acquired::Acquired;
use super::common::{Run, millis};
use super::delivered::{DelayedLabel, Delivered, Supervision};
use super::finished::{Disposal, Finished};
use super::prepared::Prepared;
use super::{access, packages};
use crate::executions::files_in::{self, CopyError};
use crate::executions::files_out::SMALL_TRANSFER_BYTES;
use crate::executions::shutdown::CriticalSection;
use crate::executions::status_writer::{Claim, Superseded};
use crate::executions::verdict::Verdict;
use crate::pools::Sandbox;
use crate::sessions::IdleSandbox;

pub struct Claimed {
    claim: Claim,
    prepared: Prepared,
    sandbox: Sandbox,
    plan: RunPlan,
    label: DelayedLabel,
    critical_section: CriticalSection,
}

/// Why the code was not sent.
pub enum NotDelivered {
    /// Another Pod can be tried.
    PodGone(Box<Prepared>),
    Finished(Box<Finished>),
}

/// Why the sandbox is not ready for the job.
enum NotCopied {
    PodGone,
    Stopped(Verdict),
}

impl Claimed {
    /// Writes the Pod's name and the run's plan into the status, on condition that no other leader has.
    #[instrument(skip_all)]
    pub async fn claim(acquired: Acquired, run: &mut Run) -> Result<Self, NotDelivered> {
        let Acquired {
            mut prepared,
            sandbox,
        } = acquired;
        let critical_section = run.context.shutdown.enter_critical_section().await;
        let (queued, began) = (run.arrived.elapsed(), Instant::now());
        let plan = RunPlan {
            timeout_seconds: prepared.validated.timeout_seconds,
            memory_mb: sandbox.pod.key.memory_mb,
            output_chars: prepared.job.output_chars(),
            workspace_version: prepared.workspace.as_ref().map(Snapshot::version),
            workspace_epoch: (prepared.workspace.as_ref().map(Snapshot::epoch))
                .filter(|epoch| *epoch > 0),
            packages_version: prepared.packages.as_ref().map(Snapshot::version),
            install_seconds: prepared.job.install_seconds(),
        };
        let session = prepared.guards.session.as_mut();
        let status = ExecutionStatus {
            phase: Some(Phase::Running),
            pod: Some(sandbox.pod.name.clone()),
            plan: Some(plan),
            isolation: Some(sandbox.isolation.clone()),
            start_time: Some(Time(Timestamp::now())),
            queued_ms: Some(millis(queued)),
            session: session.as_ref().map(|session| SessionStatus {
                continued: session.is_continued,
                alive: false,
            }),
            ..run.status.clone()
        };
        let session_label = session.and_then(|session| {
            session
                .interpreter
                .requested_memory_mb
                .get_or_insert(prepared.validated.memory_mb);
            session.label_update(sandbox.isolation.clone())
        });

        let (source, uid) = (run.context.sandboxes.clone(), run.uid());
        let label_pod = async {
            session_label.is_none()
                || source
                    .label_claimed(&sandbox.pod.name, &uid, session_label)
                    .await
        };
        let (claim, has_pod) = tokio::join!(run.writer.claim(&status), label_pod);
        let claim = match claim {
            Err(Superseded) => {
                return Err(NotDelivered::Finished(Finished::superseded(
                    prepared.guards,
                )));
            }
            Ok(None) => {
                return Err(stop(
                    Verdict::cancelled_early(),
                    prepared,
                    sandbox.into(),
                    critical_section,
                ));
            }
            Ok(Some(claim)) => claim,
        };
        run.status = status;
        run.observe("queue", queued);
        run.observe("claim", began.elapsed());
        if !has_pod || sandbox.pod.is_deleted() {
            return Err(pod_gone(prepared));
        }
        Ok(Self {
            claim,
            prepared,
            sandbox,
            plan,
            label: DelayedLabel::start(run),
            critical_section,
        })
    }

    /// Sends the workspace, and then the job.
    #[instrument(skip_all)]
    pub async fn deliver(mut self, run: &mut Run) -> Result<Delivered, NotDelivered> {
        let copied = self.copy_files_in(run).await.and_then(|()| {
            // After the copying, which may take longer than a grant lasts.
            let installs = self.plan.install_seconds.is_some();
            access::for_job(installs, &self.sandbox.connection, run).map_err(NotCopied::Stopped)
        });
        let Self {
            claim,
            mut prepared,
            sandbox,
            plan,
            label,
            critical_section,
        } = self;
        match copied {
            Ok(access) => prepared.job.set_access(access),
            Err(NotCopied::PodGone) => return Err(pod_gone(prepared)),
            Err(NotCopied::Stopped(verdict)) => {
                // The transfer may have ended in the middle of a frame, and of a file.
                if let Some(session) = &mut prepared.guards.session {
                    session.interpreter.forget_files();
                }
                return Err(stop(
                    verdict,
                    prepared,
                    IdleSandbox {
                        connection: None,
                        ..sandbox.into()
                    },
                    critical_section,
                ));
            }
        }

        let Prepared {
            mut job,
            workspace,
            packages,
            guards,
            ..
        } = prepared;
        let Sandbox {
            pod,
            mut connection,
            ..
        } = sandbox;
        if let Some(session) = &guards.session
            && session.interpreter.files.is_none()
        {
            job.prune();
        }
        let stdin = run.execution.spec.stdin.take().unwrap_or_default();
        // Even a failed write may have arrived. The supervisor says whether it did, on the next stream.
        let is_sent = job.send(claim, &mut connection, &stdin).await.is_ok();
        // The job may still be in a local buffer, so the critical section lasts until the supervisor accepts it.
        let supervision = Supervision {
            connection: is_sent.then_some(connection),
            critical_section: Some(critical_section),
        };
        Ok(Delivered {
            plan,
            workspace,
            packages,
            pod,
            guards,
            label,
            supervision,
        })
    }

    #[instrument(name = "files_in", skip_all)]
    async fn copy_files_in(&mut self, run: &mut Run) -> Result<(), NotCopied> {
        let (context, cancel, tenant) = (
            run.context.clone(),
            run.cancel.clone(),
            run.principal.tenant.clone(),
        );
        let Prepared {
            workspace,
            packages,
            guards,
            validated,
            ..
        } = &self.prepared;
        let interpreter = guards.session.as_ref().map(|session| &session.interpreter);
        // Even an empty set goes to a session, which may hold packages that were not kept.
        let packages = packages.as_ref().filter(|packages| {
            self.sandbox.connection.supervisor.packages
                && (interpreter.is_some() || !packages.files().is_empty())
        });
        let began = Instant::now();
        let copy = async {
            let Some((store, workspace)) = context.store.as_ref().zip(workspace.as_ref()) else {
                return Ok(());
            };
            let before = interpreter.and_then(|it| it.files.as_ref());
            let packages_before = interpreter.and_then(|it| it.packages.as_ref());
            let package_bytes =
                packages.map_or(0, |it| files_in::bytes_to_send(it, packages_before));
            let _buffer = match files_in::bytes_to_send(workspace, before) + package_bytes {
                ..=SMALL_TRANSFER_BYTES => None,
                bytes => Some(
                    context
                        .buffers
                        .acquire(&tenant, bytes.min(MAX_BUFFER_BYTES))
                        .await,
                ),
            };
            let connection = &mut self.sandbox.connection;
            files_in::copy(
                store,
                workspace,
                before,
                &validated.additional_files,
                connection,
            )
            .await?;
            match packages {
                Some(packages) => {
                    packages::copy_in(store, packages, packages_before, connection).await
                }
                None => Ok(()),
            }
        };
        let copied = run
            .during_transfer(
                Transfer::FilesIn,
                began,
                cancel.run_until_cancelled(timeout(TRANSFER_TIME, copy)),
            )
            .await;
        if workspace.is_some() {
            run.observe("files_in", began.elapsed());
        }
        let verdict = match copied.filter(|_| !cancel.is_cancelled()) {
            Some(Ok(Ok(()))) => return Ok(()),
            Some(Ok(Err(CopyError::Connection(_)))) => return Err(NotCopied::PodGone),
            Some(Ok(Err(CopyError::Store(error)))) => {
                warn!(error = error.detail(), "cannot read a workspace");
                Verdict::unavailable(error)
            }
            Some(Err(_)) => {
                let cause = format!(
                    "copying the workspace into the sandbox took over {} s",
                    TRANSFER_TIME.as_secs()
                );
                Verdict::overloaded(cause, 30)
            }
            None => Verdict::cancelled_early(),
        };
        Err(NotCopied::Stopped(verdict))
    }
}

fn pod_gone(mut prepared: Prepared) -> NotDelivered {
    if let Some(session) = &mut prepared.guards.session {
        session.start_over("its Pod was gone");
    }
    NotDelivered::PodGone(Box::new(prepared))
}

/// Ends the run before its code was sent. A session that had variables keeps them.
fn stop(
    verdict: Verdict,
    prepared: Prepared,
    sandbox: IdleSandbox,
    section: CriticalSection,
) -> NotDelivered {
    let has_state = prepared
        .guards
        .session
        .as_ref()
        .is_some_and(|session| session.is_continued);
    let disposal = if has_state {
        Disposal::Keep(sandbox)
    } else {
        Disposal::Delete {
            pod: sandbox.pod,
            connection: None,
        }
    };
    NotDelivered::Finished(Finished::new(
        verdict,
        prepared.guards,
        disposal,
        Some(section),
    ))
}
