//! The one log line, and the metrics, for each finished run. No code, output or secret is in them.

use kube::ResourceExt;
use sandglass_crds::{Execution, ExecutionStatus, names};
use tracing::info;

use crate::metrics::Metrics;

pub fn record(execution: &Execution, status: &ExecutionStatus, metrics: &Metrics) {
    // The Runner's name, not the caller's spelling of the language.
    let language = status.runner.as_deref().unwrap_or_default();
    let outcome = status.outcome.map(|outcome| outcome.to_string()).unwrap_or_default();
    info!(
        target: "audit",
        namespace = execution.namespace(),
        execution = execution.name_any(),
        uid = execution.uid(),
        caller = execution.spec.caller,
        language,
        code_sha256 = names::sha256_hex(execution.spec.code.as_bytes()),
        image_digest = status.image_digest,
        pod = status.pod,
        network = execution.spec.network,
        session = execution.spec.session.is_some(),
        outcome,
        exit_code = status.exit_code,
        queued_ms = status.queued_ms,
        duration_ms = status.duration_ms,
        cpu_ms = status.cpu_ms,
        memory_bytes = status.memory_bytes,
        "run finished"
    );
    metrics.runs.get_or_create(&[("runner", language.into()), ("outcome", outcome)]).inc();
}
