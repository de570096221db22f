//! Waiting for, and cancelling, a run that some earlier call started. None of this needs the replica that did.

use std::time::Duration;

use sandglass_crds::{ExecutionStatus, Principal};
use sandglass_store::{Owner, WorkspaceId};
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    api::{ApiError, Executions, Observed},
    cursor::Cursor,
    report::RunReport,
    service::{Runs, Waiter},
    submission::RunResult,
    wait::POLL,
    watch::{News, Subscription},
};
use crate::{
    caller::Requester,
    error::{Error, ErrorKind},
    text::excerpt,
};

/// Within the 30 s after which LibreChat gives up on a tool.
pub const DEFAULT_WAIT_SECONDS: u64 = 25;
pub const MAX_WAIT_SECONDS: u64 = 300;

pub struct WaitRequest<'a> {
    pub execution: &'a str,
    /// A run that has not ended is reported with its output from here on.
    pub cursor: Cursor,
    /// More than [`MAX_WAIT_SECONDS`] counts as that.
    pub seconds: u64,
    /// Answers as soon as there is output past `cursor`.
    pub until_output: bool,
}

/// A run that belongs to the requester.
struct Found {
    api: Executions,
    seen: Observed,
    subscription: Subscription,
}

impl Runs {
    /// The run's result if it ends in time, or else its output so far. A client that leaves cancels nothing.
    pub async fn wait(
        &self,
        requester: &Requester,
        request: WaitRequest<'_>,
        waiter: Waiter,
    ) -> Result<RunReport, Error> {
        let found = self.find(requester, request.execution).await?;
        self.report_when_done(requester, found, request, waiter)
            .await
    }

    /// Stops the run, and waits for its result. Of a run that had ended, it gives the result unchanged.
    pub async fn cancel(
        &self,
        requester: &Requester,
        execution: &str,
        seconds: u64,
        waiter: Waiter,
    ) -> Result<RunReport, Error> {
        let mut found = self.find(requester, execution).await?;
        if found.seen.status.outcome.is_none() {
            found.seen = (found.api.cancel(execution).await)
                .map_err(|error| unreadable(execution, error))?;
        }
        let request = WaitRequest {
            execution,
            cursor: Cursor::default(),
            seconds,
            until_output: false,
        };
        self.report_when_done(requester, found, request, waiter)
            .await
    }

    /// Gives the last status that was seen when the run ended, `is_enough` held, or the waiting had to stop.
    pub(super) async fn follow(
        &self,
        api: &Executions,
        mut subscription: Subscription,
        mut status: ExecutionStatus,
        deadline: Instant,
        is_enough: impl Fn(&ExecutionStatus) -> bool,
        mut waiter: Waiter,
    ) -> Result<ExecutionStatus, Error> {
        let name = subscription.name().to_owned();
        while status.outcome.is_none() && !is_enough(&status) {
            let news = tokio::select! {
                biased;
                () = waiter.disconnected.cancelled() => break,
                () = self.stopping.cancelled() => break,
                () = sleep_until(deadline) => break,
                news = subscription.next() => news,
                () = sleep(POLL) => News::ReadAgain,
            };
            match news {
                News::Status(latest) => status = (*latest).clone(),
                // The read ends at the deadline too, since the caller's client counts on that.
                News::ReadAgain => match tokio::time::timeout_at(deadline, api.get(&name)).await {
                    Ok(Ok(seen)) => status = seen.status,
                    Ok(Err(error)) if error.code() == Some(404) => return Err(no_such_run(&name)),
                    Ok(Err(error)) => {
                        tracing::warn!(execution = name, %error, "cannot read an Execution")
                    }
                    Err(_) => break,
                },
            }
            if let Some(progress) = waiter
                .progress
                .as_mut()
                .filter(|_| status.outcome.is_none())
            {
                progress.report(&status).await;
            }
        }
        Ok(status)
    }

    async fn find(&self, requester: &Requester, name: &str) -> Result<Found, Error> {
        let principal = requester.admitted(&self.catalog.settings.allowances)?;
        if !is_object_name(name) {
            return Err(no_such_run(name));
        }
        let api = Executions::new(&self.submitter.client, &principal.tenant.namespace);
        let subscription = self
            .submitter
            .watches
            .subscribe(&principal.tenant.namespace, name);
        let seen = api
            .get(name)
            .await
            .map_err(|error| unreadable(name, error))?;
        let workspace = seen.workspace(&principal);
        if !seen.belongs_to(requester)
            || self
                .erasures
                .wait_for(Owner::of(&principal), workspace)
                .await
                .is_err()
        {
            return Err(no_such_run(name));
        }
        Ok(Found {
            api,
            seen,
            subscription,
        })
    }

    async fn report_when_done(
        &self,
        requester: &Requester,
        Found {
            api,
            seen,
            subscription,
        }: Found,
        request: WaitRequest<'_>,
        waiter: Waiter,
    ) -> Result<RunReport, Error> {
        let WaitRequest {
            cursor,
            until_output,
            ..
        } = request;
        let deadline = Instant::now() + Duration::from_secs(request.seconds.min(MAX_WAIT_SECONDS));
        let shows_images = waiter.shows_images;
        let has_output = |status: &ExecutionStatus| until_output && cursor.after(status) != cursor;
        let status = self
            .follow(
                &api,
                subscription,
                seen.status,
                deadline,
                has_output,
                waiter,
            )
            .await?;
        let workspace = seen.spec.workspace;
        let report = RunReport {
            language: seen.spec.language,
            created: seen.metadata.creation_timestamp,
            conversation_was_given: workspace.as_ref().is_some_and(|it| !it.fresh),
            is_being_cancelled: seen.spec.cancel,
            cursor,
            ..RunReport::default()
        };
        let result = RunResult {
            execution: Some(seen.metadata.name),
            conversation: workspace.map(|it| it.id),
            status,
        };
        Ok(self
            .with_files(requester, report, result, shows_images)
            .await)
    }
}

impl Observed {
    /// Only the gateway can set the caller, so this holds even for an Execution that was made with kubectl.
    pub(super) fn belongs_to(&self, requester: &Requester) -> bool {
        let conversation = self.spec.workspace.as_ref().map(|it| it.id.as_str());
        self.spec.caller.as_ref() == Some(&requester.caller.name)
            && self.spec.user.as_deref() == requester.user()
            && (requester.conversation().zip(conversation)).is_none_or(|(fixed, own)| fixed == own)
    }

    pub(super) fn workspace(&self, principal: &Principal) -> Option<WorkspaceId> {
        Some(WorkspaceId::of(
            principal,
            &self.spec.workspace.as_ref()?.id,
        ))
    }
}

/// The name goes into the path of a request to the API server.
fn is_object_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    name.len() <= 253
        && name.bytes().next().is_some_and(is_plain)
        && name
            .bytes()
            .all(|byte| is_plain(byte) || b"-.".contains(&byte))
}

/// The same whether the run never existed, has been removed, or is someone else's.
fn no_such_run(name: &str) -> Error {
    Error::not_found(format!(
        "There is no run named {:?}. A background run's result is kept for an hour after it ends.",
        excerpt(name, 80)
    ))
}

fn unreadable(name: &str, error: ApiError) -> Error {
    if error.code() == Some(404) {
        return no_such_run(name);
    }
    let message =
        format!("The Kubernetes API failed: {error}. The run is not affected, so try again.");
    Error::new(ErrorKind::Unavailable, message).caused_by(error)
}
