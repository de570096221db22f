//! From a caller's request to the report of its run.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use kube::{Client, ResourceExt};
use sandglass_crds::{ExecutionSpec, Mode, Outcome, SessionAction, Tenant, WorkspaceRef, validate};
use sandglass_process::FairSemaphore;
use sandglass_store::{Owner, WorkspaceId};
use serde::de::IgnoredAny;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    advice,
    api::Executions,
    program::{Program, Source},
    report::RunReport,
    stop::{CallKey, MAX_STOPS},
    submission::{RunResult, Submission, Verdict},
    submit::{Submitted, Submitter},
    wait::{Progress, Wait},
    watch::{WatchMetrics, Watches},
};
use crate::{
    caller::{MAX_ID_BYTES, Requester},
    catalog::Catalog,
    erasures::Erasures,
    error::Error,
    workspaces::{Workspaces, new_conversation_id},
};

/// How long the call that starts a background run waits for its end. Clients give up after as little as 30 s.
const BACKGROUND_WAIT: Duration = Duration::from_secs(8);
/// A placeholder for `spec.code`, which is required even of an Execution that only ends a session.
const NO_CODE: &str = "(end of session)";

#[derive(Debug, Default)]
pub struct RunRequest {
    pub source: Source,
    /// The options of the run. Its language, code, caller, user, workspace and environment are filled in here.
    pub spec: ExecutionSpec,
    pub conversation: Option<String>,
    pub environment: BTreeMap<String, String>,
    pub idempotency_key: Option<String>,
}

/// Whoever waits for a run.
#[derive(Default)]
pub struct Waiter {
    pub progress: Option<Box<dyn Progress>>,
    /// Fires when it goes away. That cancels its run, unless that is a background one or has an idempotency key.
    pub disconnected: CancellationToken,
    /// Lets [`Runs::stop_call`] cancel the run wherever a disconnect would.
    pub call: Option<CallKey>,
    /// It polls for background runs, so it is answered as soon as one is recorded.
    pub polls: bool,
    /// It shows images, so the report carries them beside their links.
    pub shows_images: bool,
}

pub struct Runs {
    pub(super) catalog: Arc<Catalog>,
    workspaces: Option<Arc<Workspaces>>,
    pub(super) erasures: Arc<Erasures>,
    pub(super) submitter: Submitter,
    pub(super) stopping: CancellationToken,
    pub(super) stops: FairSemaphore<Tenant>,
}

impl Runs {
    /// `namespace` is the one that most Executions go to.
    pub fn start(
        client: Client,
        namespace: &str,
        catalog: Arc<Catalog>,
        workspaces: Option<Arc<Workspaces>>,
        erasures: Arc<Erasures>,
        metrics: WatchMetrics,
    ) -> Self {
        let submitter = Submitter {
            watches: Watches::start(client.clone(), namespace, metrics),
            sandbox_namespace: catalog.settings.sandbox.namespace.clone(),
            client,
        };
        Self {
            catalog,
            workspaces,
            erasures,
            submitter,
            stopping: CancellationToken::new(),
            stops: FairSemaphore::new(MAX_STOPS),
        }
    }

    /// Runs the code and waits for its end, or for a background run only a few seconds.
    pub async fn run(
        &self,
        requester: &Requester,
        request: RunRequest,
        waiter: Waiter,
    ) -> RunReport {
        let began = Instant::now();
        let (mut submission, mut report) = match self.admit(requester, request).await {
            Ok(checked) => checked,
            Err(error) => return error.into(),
        };
        submission.spec.stream_output = waiter.progress.is_some();
        let outlives_call = submission.spec.background || submission.idempotency_key.is_some();
        submission.call = waiter.call.clone().filter(|_| !outlives_call);
        let (is_run, lists_files) = (
            submission.spec.mode == Mode::Run,
            advice::lists_files(&submission.spec.code),
        );

        let shows_images = waiter.shows_images;
        let result = self.submit_and_wait(submission, began, waiter).await;
        if let (Some(workspaces), Some(conversation)) = (&self.workspaces, &result.conversation) {
            report.expected_missing_files = is_run
                && advice::may_have_missed_files(
                    &result.status,
                    report.conversation_was_given,
                    lists_files,
                )
                && workspaces
                    .was_empty_before(requester, conversation, &result.status)
                    .await;
        }
        self.with_files(requester, report, result, shows_images)
            .await
    }

    /// Completes the report, with links to the run's files and, if they are shown, its images.
    pub(super) async fn with_files(
        &self,
        requester: &Requester,
        mut report: RunReport,
        result: RunResult,
        shows_images: bool,
    ) -> RunReport {
        if let (Some(workspaces), Some(conversation)) = (&self.workspaces, &result.conversation) {
            report.files = workspaces
                .of_run(requester, conversation, &result.status, shows_images)
                .await;
        }
        report.ended(result)
    }

    /// Ends a conversation's session in one language. It takes its turn after the conversation's earlier runs.
    pub async fn end_session(
        &self,
        requester: &Requester,
        language: String,
        conversation: String,
        waiter: Waiter,
    ) -> RunReport {
        let request = RunRequest {
            source: Source {
                language: Some(language),
                code: Some(NO_CODE.into()),
                snippet_name: None,
            },
            spec: ExecutionSpec {
                session: Some(SessionAction::End),
                ..ExecutionSpec::default()
            },
            conversation: Some(conversation),
            ..RunRequest::default()
        };
        self.run(requester, request, waiter).await
    }

    /// Makes every call that waits, now or later, give up with an answer.
    pub fn stop_waiting(&self) {
        self.stopping.cancel();
    }

    async fn admit(
        &self,
        requester: &Requester,
        request: RunRequest,
    ) -> Result<(Submission, RunReport), Error> {
        let principal = requester.admitted(&self.catalog.settings.allowances)?;
        let (submission, report) = self.check(requester, request)?;
        let workspace =
            (submission.spec.workspace.as_ref()).map(|it| WorkspaceId::of(&principal, &it.id));
        self.erasures
            .wait_for(Owner::of(&principal), workspace)
            .await?;
        Ok((submission, report))
    }

    /// Completes the spec, and applies the rules that the operator will. Also begins the report.
    fn check(
        &self,
        requester: &Requester,
        request: RunRequest,
    ) -> Result<(Submission, RunReport), Error> {
        let RunRequest {
            source,
            mut spec,
            conversation,
            environment,
            idempotency_key,
        } = request;
        let Program {
            runner,
            code,
            was_fenced,
        } = Program::resolve(source, &self.catalog.runners(), &self.catalog.snippets())?;
        for (name, id) in [
            ("conversation_id", &conversation),
            ("idempotency_key", &idempotency_key),
        ] {
            if id.as_ref().is_some_and(|id| id.len() > MAX_ID_BYTES) {
                return Err(Error::invalid(format!(
                    "`{name}` may be at most {MAX_ID_BYTES} bytes long."
                )));
            }
        }
        let can_keep = self.workspaces.is_some() || spec.session.is_some();
        let conversation = match requester.conversation() {
            Some(fixed) => can_keep.then(|| fixed.to_owned()),
            None => conversation,
        };
        let conversation_was_given = conversation.is_some();
        spec.workspace = self.workspace(requester, conversation, &spec)?;
        spec.language = runner.name_any();
        spec.code = code;
        spec.caller = Some(requester.caller.name.clone());
        spec.user = requester.user().map(str::to_owned);
        spec.environment_names = environment.keys().cloned().collect();
        let plan = validate(
            &spec,
            &runner,
            &requester.caller.tenant(),
            &self.catalog.settings,
        )?;

        let variables: BTreeMap<String, IgnoredAny> = spec
            .variables
            .as_deref()
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        let report = RunReport {
            language: spec.language.clone(),
            variables: variables.into_keys().collect(),
            conversation_was_given,
            was_fenced,
            has_escaped_line_breaks: advice::has_escaped_line_breaks(&spec.code),
            ..RunReport::default()
        };
        Ok((
            Submission {
                caller: requester.caller.clone(),
                spec,
                plan,
                environment,
                idempotency_key,
                call: None,
            },
            report,
        ))
    }

    /// A run that could leave files or a session gets a conversation, even if its caller named none.
    fn workspace(
        &self,
        requester: &Requester,
        conversation: Option<String>,
        spec: &ExecutionSpec,
    ) -> Result<Option<WorkspaceRef>, Error> {
        let can_keep = self.workspaces.is_some() || spec.session.is_some();
        if conversation.is_some() && !can_keep {
            return Err(Error::invalid(
                "`conversation_id` cannot be used: this installation has no file store, so files are not kept.",
            ));
        }
        let base_url = (can_keep && spec.mode == Mode::Run).then(|| requester.base_url.0.clone());
        Ok(match conversation {
            Some(id) => Some(WorkspaceRef {
                id,
                fresh: false,
                base_url,
            }),
            None if base_url.is_some() => Some(WorkspaceRef {
                id: new_conversation_id(),
                fresh: true,
                base_url,
            }),
            None => None,
        })
    }

    async fn submit_and_wait(
        &self,
        submission: Submission,
        began: Instant,
        waiter: Waiter,
    ) -> RunResult {
        let api = Executions::new(&self.submitter.client, &submission.caller.namespace);
        let (plan, detachable) = (
            submission.plan.clone(),
            submission.idempotency_key.is_some(),
        );
        let is_background = submission.spec.background;
        let submitted = match self.submitter.submit(&api, submission).await {
            Ok(submitted) => submitted,
            Err(verdict) => return verdict.into(),
        };
        if is_background {
            let deadline = if waiter.polls {
                began
            } else {
                began + BACKGROUND_WAIT
            };
            return self.wait_briefly(&api, submitted, deadline, waiter).await;
        }
        let wait = Wait {
            api: &api,
            name: &submitted.name,
            plan,
            detachable,
            disconnected: &waiter.disconnected,
            stopping: &self.stopping,
        };
        let status = wait
            .until_finished(submitted.subscription, submitted.status, waiter.progress)
            .await;
        RunResult {
            execution: Some(submitted.name),
            conversation: submitted.conversation,
            status,
        }
    }

    async fn wait_briefly(
        &self,
        api: &Executions,
        submitted: Submitted,
        deadline: Instant,
        waiter: Waiter,
    ) -> RunResult {
        let Submitted {
            name,
            conversation,
            status,
            subscription,
        } = submitted;
        match self
            .follow(api, subscription, status, deadline, |_| false, waiter)
            .await
        {
            Ok(status) => RunResult {
                execution: Some(name),
                conversation,
                status,
            },
            Err(_) => {
                let message = "The Execution was deleted before it ended. The code may have run.";
                Verdict(Outcome::Lost, message.into()).into()
            }
        }
    }
}
