//! Labels, annotations and derived names that more than one component, or a user, relies on.

use kube::ResourceExt;
use ring::digest;

use crate::Execution;

/// On every sandbox Pod: its Runner.
pub const RUNNER_LABEL: &str = "sandglass.dev/runner";
/// On every sandbox Pod: the pool whose launcher arguments it has.
pub const POOL_LABEL: &str = "sandglass.dev/pool";
/// On every sandbox Pod: a hash of all that went into its spec.
pub const TEMPLATE_LABEL: &str = "sandglass.dev/template";
/// On every sandbox Pod: [`POOLED`], [`FREE`], [`PREPARED`] or [`CLAIMED`].
pub const STATE_LABEL: &str = "sandglass.dev/state";
/// The Pod belongs to the leader that created or took it, and a run may have begun in it.
pub const POOLED: &str = "pooled";
/// The Pod has never been sent code, and its leader has left it to the next.
pub const FREE: &str = "free";
/// Like [`POOLED`], and it has been given one conversation's files.
pub const PREPARED: &str = "prepared";
/// On a Pod that was prepared: a hash of its workspace and language, as in [`SESSION_LABEL`].
pub const PREPARED_FOR_LABEL: &str = "sandglass.dev/prepared-for";
/// The Pod holds a session, or a run that has lasted long enough to be worth a label.
pub const CLAIMED: &str = "claimed";
/// On every sandbox Pod: its memory limit in MiB.
pub const MEMORY_LABEL: &str = "sandglass.dev/memory-mb";
/// On a Pod that holds a kept session: a hash of its workspace and language.
pub const SESSION_LABEL: &str = "sandglass.dev/session";
/// On a claimed Pod: the UID of its Execution, or of one of its session's.
pub const EXECUTION_LABEL: &str = "sandglass.dev/execution";
/// On every sandbox Pod: `true` or `false`. The egress policy selects on it.
pub const NETWORK_LABEL: &str = "sandglass.dev/network";
/// On a sandbox Pod that installs packages before it is ready: `true`.
pub const INSTALLS_LABEL: &str = "sandglass.dev/installs";

/// On a Secret that carries a run's environment: `true`. Each of its keys is a variable.
pub const ENVIRONMENT_LABEL: &str = "sandglass.dev/environment";

/// On an Execution that is a Runner's canary: `true`.
pub const CANARY_LABEL: &str = "sandglass.dev/canary";
/// On an Execution that the gateway made: [`crate::Principal::id`], by which a caller's runs are listed.
pub const OWNER_LABEL: &str = "sandglass.dev/owner";
/// On such an Execution, if it has a workspace: a hash of that.
pub const WORKSPACE_LABEL: &str = "sandglass.dev/workspace";
/// On an Execution that has an idempotency key: a hash of its call's arguments.
pub const ARGUMENTS_ANNOTATION: &str = "sandglass.dev/arguments";
/// On an Execution whose code never ran: when a call with the same idempotency key last began the next attempt.
pub const RETRIED_ANNOTATION: &str = "sandglass.dev/retried-at";
/// On an Execution: the W3C `traceparent` that the operator's spans continue.
pub const TRACEPARENT_ANNOTATION: &str = "sandglass.dev/traceparent";

/// The condition that says whether a Runner's last canary passed.
pub const CANARY: &str = "Canary";
/// The condition that every Runner has while the budget of writes to etcd is overdrawn.
pub const ADMISSION_PAUSED: &str = "AdmissionPaused";
/// The condition that is true once an Execution has ended.
pub const COMPLETE: &str = "Complete";
/// The condition that is true while a Runner's sandboxes start.
pub const READY: &str = "Ready";

/// The Secret, in the sandbox namespace, that holds an Execution's environment, if it has one.
///
/// The name is derived, so an Execution cannot point at another's Secret. Two calls with one idempotency key
/// have the same Execution name, so the hash of the arguments is part of it and keeps their Secrets apart.
pub fn environment_secret(execution: &Execution) -> Option<String> {
    if execution.spec.environment_names.is_empty() {
        return None;
    }
    let arguments = execution
        .annotations()
        .get(ARGUMENTS_ANNOTATION)
        .map_or("", String::as_str);
    let path = format!(
        "{}/{}/{arguments}",
        execution.namespace().unwrap_or_default(),
        execution.name_any()
    );
    Some(format!("env-{}", &sha256_hex(path.as_bytes())[..40]))
}

/// The SHA-256 hash of `data`, in lower-case hexadecimal.
pub fn sha256_hex(data: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, data))
}
