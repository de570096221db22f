//! The one log line, the metrics and the span of each finished run. No code, output or secret is in them.

use kube::ResourceExt;
use sandglass_crds::{Execution, ExecutionStatus, Outcome, names};
use sandglass_process::continue_trace;
use tracing::{Span, field, info, info_span};

use super::context::Context;

/// The span that a run's stages are children of. [`record`] fills in the rest.
pub fn span(execution: &Execution) -> Span {
    let span = info_span!(
        parent: None,
        "execution",
        otel.kind = "server",
        otel.status_code = field::Empty,
        sandglass.execution = execution.name_any(),
        sandglass.language = field::Empty,
        sandglass.outcome = field::Empty,
    );
    let parent = execution.annotations().get(names::TRACEPARENT_ANNOTATION);
    continue_trace(&span, parent.map(String::as_str));
    span
}

pub fn record(context: &Context, execution: &Execution, status: &ExecutionStatus, span: &Span) {
    // The Runner's name, not the caller's spelling of the language.
    let language = status.runner.as_deref().unwrap_or_default();
    let outcome = status
        .outcome
        .map(|outcome| outcome.to_string())
        .unwrap_or_default();
    info!(
        target: "audit",
        namespace = execution.namespace(),
        execution = execution.name_any(),
        uid = execution.uid(),
        caller = execution.spec.caller,
        user = execution.spec.user,
        language,
        code_sha256 = names::sha256_hex(execution.spec.code.as_bytes()),
        image_digest = status.image_digest,
        pod = status.pod,
        network = execution.spec.network,
        packages = status.packages.len(),
        session = execution.spec.session.is_some(),
        background = execution.spec.background,
        outcome,
        exit_code = status.exit_code,
        queued_ms = status.queued_ms,
        duration_ms = status.duration_ms,
        cpu_ms = status.cpu_ms,
        memory_bytes = status.memory_bytes,
        "run finished"
    );
    span.record("sandglass.language", language);
    span.record("sandglass.outcome", &outcome);
    // The other failures are the program's or the caller's.
    if matches!(status.outcome, Some(Outcome::Lost | Outcome::Unavailable)) {
        span.record("otel.status_code", "error");
    }
    if status.outcome == Some(Outcome::Lost) {
        context.events.warn(
            execution,
            "Lost",
            "The run's result could not be recovered; its status has the cause",
        );
    }
    context
        .metrics
        .runs
        .get_or_create(&[("runner", language.into()), ("outcome", outcome)])
        .inc();
}
