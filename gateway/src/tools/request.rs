//! The one request that every tool that runs code is a mapping onto.

use std::{collections::BTreeMap, sync::Arc};

use kube::ResourceExt;
use sandglass_crds::{ExecutionSpec, Mode, Outcome, Rejection, Runner, WorkspaceRef, validate};
use serde::de::IgnoredAny;

use super::{Arguments, Call, ToolError, advice, environment, program::Program, result::RunResult, session};
use crate::{
    files,
    mounted::Entries,
    runs::{Order, Verdict},
};

const MAX_ID_BYTES: usize = 256;
const FILES_SHAPE: &str = "an array of objects, each with a string `filename` and `content`";

struct Request {
    spec: ExecutionSpec,
    runner: Arc<Runner>,
    environment: BTreeMap<String, String>,
    idempotency_key: Option<String>,
    /// The `timeout` argument, which a model may have meant as seconds.
    timeout_ms: Option<u64>,
    was_fenced: bool,
}

impl From<Rejection> for ToolError {
    fn from(rejection: Rejection) -> Self {
        Self::new(rejection.to_string())
    }
}

/// Reads a call's arguments, lets its tool adjust them, and runs the result. A bad request is a result too.
pub async fn run(call: Call, adjust: fn(&Call, &mut ExecutionSpec) -> Result<(), ToolError>) -> RunResult {
    let prepare = || {
        let mut request =
            Request::read(&call.arguments, &call.app.runners.state(), &call.app.snippets.get())?;
        adjust(&call, &mut request.spec)?;
        request.complete(&call)
    };
    let (order, mut result) = match prepare() {
        Ok(prepared) => prepared,
        Err(error) => {
            return RunResult::default().ended(Verdict(Outcome::Rejected, error.to_string()).into());
        }
    };
    // The arguments hold the request's body, which counts against the gateway's memory until dropped.
    let Call { app, caller, base_url, arguments, progress, disconnected } = call;
    drop(arguments);
    let lists_files = advice::lists_files(&order.spec.code);
    let is_run = order.spec.mode == Mode::Run;
    let finished = app.runs.run(order, progress, &disconnected).await;
    if let (Some(files), Some(conversation)) = (&app.files, &finished.conversation) {
        result.files = files.of_run(&caller, &base_url, conversation, &finished.status).await;
        result.was_new = is_run
            && advice::may_have_missed_files(&finished.status, result.conversation_was_given, lists_files)
            && files.was_new(&caller, conversation, &finished.status).await;
    }
    result.ended(finished)
}

impl Request {
    fn read(arguments: &Arguments, runners: &[Arc<Runner>], snippets: &Entries) -> Result<Self, ToolError> {
        let Program { runner, code, was_fenced } = Program::read(arguments, runners, snippets)?;
        let text = |name| Ok::<_, ToolError>(arguments.text(name)?.map(String::from));
        let (seconds, timeout_ms) = (arguments.count("timeout_seconds")?, arguments.count("timeout")?);
        let from_ms = timeout_ms.map(|ms| ms.div_ceil(1000));
        if seconds.zip(from_ms).is_some_and(|(seconds, from_ms)| seconds != from_ms) {
            return Err(ToolError::new(
                "`timeout_seconds` and `timeout`, which is in milliseconds, disagree. Send only `timeout_seconds`.",
            ));
        }
        let environment = environment::read(arguments)?;
        let spec = ExecutionSpec {
            language: runner.name_any(),
            code,
            stdin: text("stdin")?,
            variables: arguments.raw_json("variables", "an object")?.map(String::from),
            additional_files: arguments.json("additional_files", FILES_SHAPE)?.unwrap_or_default(),
            entrypoint_filename: text("entrypoint_filename")?,
            timeout_seconds: seconds.or(from_ms).map(saturate),
            memory_mb: arguments.count("memory_mb")?.map(saturate),
            network: arguments.flag("network")?,
            environment_names: environment.keys().cloned().collect(),
            workspace: id(arguments, "conversation_id")?.map(|id| WorkspaceRef { id, ..Default::default() }),
            session: session::action(arguments)?,
            ..ExecutionSpec::default()
        };
        let (idempotency_key, timeout_ms) =
            (id(arguments, "idempotency_key")?, timeout_ms.filter(|_| seconds.is_none()));
        Ok(Self { spec, runner, environment, idempotency_key, timeout_ms, was_fenced })
    }

    /// Adds what comes from the connection, and applies the rules that the operator will.
    fn complete(self, call: &Call) -> Result<(Order, RunResult), ToolError> {
        let Self { mut spec, runner, environment, idempotency_key, timeout_ms, was_fenced } = self;
        let conversation_was_given = spec.workspace.is_some();
        if conversation_was_given && call.app.files.is_none() && spec.session.is_none() {
            return Err(ToolError::new(
                "`conversation_id` cannot be used: this installation has no file store, so files are not kept.",
            ));
        }
        if (call.app.files.is_some() || spec.session.is_some()) && spec.mode == Mode::Run {
            let fresh = || WorkspaceRef { id: files::new_conversation_id(), fresh: true, base_url: None };
            spec.workspace.get_or_insert_with(fresh).base_url = Some(call.base_url.0.clone());
        }
        spec.caller = Some(call.caller.name.clone());
        spec.stream_output = call.progress.is_some();
        let plan = validate(&spec, &runner, &call.caller.tenant(), &call.app.settings)?;
        let variables: BTreeMap<String, IgnoredAny> =
            spec.variables.as_deref().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let result = RunResult {
            language: spec.language.clone(),
            variables: variables.into_keys().collect(),
            conversation_was_given,
            timeout_ms,
            was_fenced,
            has_escaped_line_breaks: advice::has_escaped_line_breaks(&spec.code),
            ..RunResult::default()
        };
        Ok((Order { caller: call.caller.clone(), spec, plan, environment, idempotency_key }, result))
    }
}

fn id(arguments: &Arguments, name: &str) -> Result<Option<String>, ToolError> {
    match arguments.text(name)? {
        Some(id) if id.len() > MAX_ID_BYTES => {
            Err(ToolError::new(format!("`{name}` may be at most {MAX_ID_BYTES} bytes long.")))
        }
        id => Ok(id.map(String::from)),
    }
}

/// Whatever does not fit is far past every limit, and is refused as such.
fn saturate(number: u64) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::{super::program::tests::runners, *};

    fn read(options: &str) -> Result<ExecutionSpec, ToolError> {
        let arguments = Arguments::of(&format!(r#"{{"language": "py", "code": "1", {options}}}"#));
        Request::read(&arguments, &runners(), &Entries::new()).map(|request| request.spec)
    }

    #[test]
    fn unused_options_mean_the_defaults() {
        let spec = read(
            r#""timeout": 0, "stdin": null, "variables": "", "conversation_id": "", "additional_files": [],
               "environment": {}, "memory_mb": 0, "network": null, "keep_state": false, "session": "x""#,
        );
        assert_eq!(
            spec.unwrap(),
            ExecutionSpec { language: "python".into(), code: "1".into(), ..Default::default() }
        );
    }

    #[test]
    fn milliseconds_round_up_to_seconds() {
        for (options, seconds) in [
            (r#""timeout": "15""#, 1),
            (r#""timeout": 1000"#, 1),
            (r#""timeout": 1001"#, 2),
            (r#""timeout": 1500, "timeout_seconds": 2"#, 2),
            (r#""timeout_seconds": 4294967297"#, u32::MAX),
        ] {
            assert_eq!(read(options).unwrap().timeout_seconds, Some(seconds), "{options}");
        }
    }

    #[test]
    fn an_error_names_the_argument() {
        for (options, cause) in [
            (r#""timeout": 30, "timeout_seconds": 30"#.to_owned(), "milliseconds"),
            (r#""keep_state": "perhaps""#.to_owned(), "`keep_state`"),
            (r#""memoryLimit": "1GB""#.to_owned(), "`memoryLimit` must be a positive number"),
            (r#""additional_files": [{"name": "a"}]"#.to_owned(), "`additional_files` must be an array"),
            (format!(r#""conversationId": "{}""#, "x".repeat(257)), "256 bytes"),
        ] {
            let error = read(&options).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
