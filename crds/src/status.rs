//! What became of a run.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Outcome, Package, Phase};

/// What became of the run. It never changes once `outcome` is set.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct ExecutionStatus {
    /// `Running` means that a Pod was claimed, so the code may have been delivered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// How the run ended. The code did not run after `CompileError`, `Rejected` or `Unavailable`,
    /// and may have after `Cancelled` or `Lost`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// The cause of the outcome, or anything else that the caller should know.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// With `Unavailable` from overload, when another try is likely to be admitted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u32>,
    /// The program's exit code, if it exited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The signal that ended the program, such as `SIGSEGV`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// Why the code did not parse or compile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnostics: Vec<Diagnostic>,

    /// Standard output as UTF-8. Past the limit: its head, a marker and its tail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout: Option<String>,
    /// Standard error, cut in the same way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr: Option<String>,
    /// How many bytes the program wrote to standard output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_bytes: Option<u64>,
    /// How many bytes the program wrote to standard error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_bytes: Option<u64>,
    /// Whether either stream was cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
    /// The workspace's saved copy of standard output, when that was cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdout_file: Option<OutputFile>,
    /// The workspace's saved copy of standard error, when that was cut.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_file: Option<OutputFile>,
    /// Workspace files that the run added or changed, but for symbolic links and those in `folders`: the 100
    /// nearest to the top, or fewer if their names are long.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<OutputFile>,
    /// Up to 20 folders whose changed files are not listed, as they are too many or a tool's own, like `.git`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub folders: Vec<OutputFolder>,
    /// How many files the run added or changed in all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_count: Option<u32>,

    /// The packages that the run installed, or asked for and found: the first 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Package>,

    /// What became of the kept interpreter, for a run that asked for one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionStatus>,

    /// The limits and the workspace version that the run was started with. Written with the claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<RunPlan>,
    /// The last copying of files that took more than 5 seconds. It is set while that is still going on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slow_transfer: Option<Transfer>,
    /// When a Pod was claimed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// When the run ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
    /// How long the run waited for a sandbox, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued_ms: Option<u64>,
    /// How long the program ran, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// The same for people to read, such as `1.2s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    /// CPU time of the program, in milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_ms: Option<u64>,
    /// Peak resident memory of the program's largest process, in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,

    /// The Runner that served the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runner: Option<String>,
    /// The Pod, in the sandbox namespace. It is removed after the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
    /// The image that ran, as the node identifies it. Absent if the node had not reported it yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_digest: Option<String>,
    /// What was proven about the Pod before it was given the code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// `Complete` is true once the run has ended in any way. Its reason is the outcome.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// What a run was started with. A new leader finishes the run by this, whatever the settings have become.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct RunPlan {
    /// The program's time limit.
    pub timeout_seconds: u32,
    /// The Pod's memory limit, in MiB.
    pub memory_mb: u32,
    /// How many characters of each stream the status holds.
    pub output_chars: usize,
    /// The version of the workspace that the run was given, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_version: Option<u64>,
    /// The version at which that workspace had last been erased, if it ever was. Links to the run's files carry it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace_epoch: Option<u64>,
    /// The version of the conversation's packages that the run was given, if it can install any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packages_version: Option<u64>,
    /// The time limit of installing, for a run that asked for packages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub install_seconds: Option<u32>,
}

/// A copying of files between the file store and a sandbox.
#[derive(
    JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord,
)]
pub enum Transfer {
    FilesIn,
    FilesOut,
}

/// One complaint of a parser or compiler.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// Counted from 1, or 0 if unknown.
    pub line: u32,
    /// Counted from 1, or 0 if unknown.
    pub column: u32,
    /// What is wrong.
    pub message: String,
}

/// Something that the run left in the file store.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct OutputFile {
    /// Its name within the workspace.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
}

/// A folder in which the run added or changed files.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct OutputFolder {
    /// Its name within the workspace.
    pub name: String,
    /// How many files the run added or changed in it, at any depth.
    pub file_count: u32,
    /// Their size in bytes.
    pub size: u64,
}

/// The kept interpreter before and after a run.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SessionStatus {
    /// The run had the state of earlier runs.
    pub continued: bool,
    /// The next run will have the state of this one.
    pub alive: bool,
}

/// The checks that a sandbox passed.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Isolation {
    /// The Pod's RuntimeClass, or `unsafe: none` if the installation runs without one.
    pub runtime_class: String,
    /// The kernel was gVisor.
    pub gvisor: bool,
    /// The user was not root.
    pub non_root: bool,
    /// The root file system was read-only.
    pub read_only_root: bool,
    /// The program had a network namespace of its own, with only loopback in it.
    pub network_namespace: bool,
    /// A probe showed the NetworkPolicy in force. It is tried only without `networkNamespace`.
    pub network_policy: bool,
}
