//! What a caller asks for.

use kube::{CustomResource, KubeSchema, ResourceExt};
use serde::{Deserialize, Serialize};

use crate::{ExecutionStatus, Outcome, Principal, Tenant, rules};

/// How long a background run's result is kept at the least, from its end.
pub const BACKGROUND_KEEP_SECONDS: u32 = 3600;

/// One run of one program, in a sandbox of its own. Only `cancel` can change after creation.
#[derive(CustomResource, KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[kube(
    group = "sandglass.dev",
    version = "v1alpha1",
    kind = "Execution",
    doc = "One run of one program, in a sandbox of its own.",
    namespaced,
    category = "sandglass",
    status = "ExecutionStatus",
    derive = "PartialEq",
    printcolumn = r#"{"name": "Language", "type": "string", "jsonPath": ".spec.language"}"#,
    printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#,
    printcolumn = r#"{"name": "Outcome", "type": "string", "jsonPath": ".status.outcome"}"#,
    printcolumn = r#"{"name": "Exit", "type": "integer", "jsonPath": ".status.exitCode"}"#,
    printcolumn = r#"{"name": "Duration", "type": "string", "jsonPath": ".status.duration"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name": "Caller", "type": "string", "jsonPath": ".spec.caller", "priority": 1}"#,
    printcolumn = r#"{"name": "Pod", "type": "string", "jsonPath": ".status.pod", "priority": 1}"#,
    validation = rules::immutable_spec(),
    validation = rules::environment_needs_caller()
)]
#[serde(rename_all = "camelCase")]
pub struct ExecutionSpec {
    /// A Runner's name or one of its aliases, in any letter case.
    #[schemars(length(min = 1, max = 63))]
    pub language: String,

    /// The program, which reaches the sandbox byte for byte.
    #[schemars(length(min = 1, max = 1_048_576))]
    pub code: String,

    /// `Run` runs the code. `Check` only parses or compiles it.
    #[serde(default)]
    pub mode: Mode,

    /// Standard input. The program sees end of file after it, or at once without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1_048_576))]
    pub stdin: Option<String>,

    /// A JSON object whose members become variables. It is text, so that no number is rounded on the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1_048_576))]
    pub variables: Option<String>,

    /// Files to put in the working directory for this run only.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub additional_files: Vec<AdditionalFile>,

    /// The name of the file that holds `code`. The Runner has a default.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub entrypoint_filename: Option<String>,

    /// How long the program may run. Waiting for a sandbox does not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_seconds: Option<u32>,

    /// How long to wait for a sandbox before the outcome is `Unavailable`. The default is what
    /// the run leaves of 55 seconds, and at least the chart value `limits.startTimeoutSeconds`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 600))]
    pub start_timeout_seconds: Option<u32>,

    /// The memory limit in MiB. Anything but the Runner's default needs a new Pod, which takes longer.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_048_576))]
    pub memory_mb: Option<u32>,

    /// Packages to install first, such as `polars>=1` or `npm:lodash@4`. They last as long as the workspace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 256)))]
    pub packages: Vec<String>,

    /// Whether the program may reach the network, which an administrator must have allowed. For a caller with
    /// egress rule sets, that is their hosts.
    #[serde(default)]
    pub network: bool,

    /// The names of the caller's environment variables. Their values travel in a short-lived Secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 128)))]
    pub environment_names: Vec<String>,

    /// The workspace that `/data` holds. Without one, `/data` starts empty and is not kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<WorkspaceRef>,

    /// Runs in the interpreter that is kept for this workspace and language. `Keep` continues it or
    /// starts one, `Reset` starts a new one, and `End` ends it without running the code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionAction>,

    /// Whether to write the output so far into the status while the program runs.
    #[serde(default)]
    pub stream_output: bool,

    /// Lets the run take up to `limits.maxBackgroundSeconds`, while the workspace's other runs go on. Its output
    /// is written into the status as it comes, and its result is kept for at least an hour.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub background: bool,

    /// Who asked. Only the gateway may set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 320))]
    pub caller: Option<String>,

    /// Which of the caller's users asked. Each has workspaces, sessions and limits of their own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub user: Option<String>,

    /// Keeps the finished Execution for at least this long, ahead of the usual retention.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 31_536_000))]
    pub keep_seconds: Option<u32>,

    /// Set it to true to stop the run.
    #[serde(default)]
    pub cancel: bool,
}

/// What to do with the code.
#[derive(
    schemars::JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq,
)]
pub enum Mode {
    #[default]
    Run,
    Check,
}

/// What to do with a kept interpreter.
#[derive(schemars::JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionAction {
    Keep,
    Reset,
    End,
}

/// A file beside the program.
#[derive(schemars::JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct AdditionalFile {
    /// A path relative to the working directory.
    #[schemars(length(min = 1, max = 1024))]
    pub filename: String,
    /// The file's text.
    #[schemars(length(max = 1_048_576))]
    pub content: String,
}

/// Names a workspace. The same id in another namespace, or from another caller or user, is another workspace.
#[derive(schemars::JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceRef {
    /// The conversation's id.
    #[schemars(length(min = 1, max = 256))]
    pub id: String,
    /// Says that the id was just made up, so there is nothing to load.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fresh: bool,
    /// The gateway's address as the caller knows it, such as `https://sandglass.example.com`.
    /// `FILE_BASE_URL` starts with it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub base_url: Option<String>,
}

impl ExecutionSpec {
    /// How long the finished Execution stays ahead of the usual retention, or 0.
    pub fn kept_seconds(&self) -> u32 {
        let least = if self.background {
            BACKGROUND_KEEP_SECONDS
        } else {
            0
        };
        self.keep_seconds.unwrap_or(0).max(least)
    }
}

impl Execution {
    /// Whose run it is.
    pub fn principal(&self) -> Principal {
        Principal {
            tenant: Tenant {
                namespace: self.namespace().unwrap_or_default(),
                caller: self.spec.caller.clone(),
            },
            user: self.spec.user.clone(),
        }
    }

    /// How the run ended, once it has.
    pub fn outcome(&self) -> Option<Outcome> {
        self.status.as_ref()?.outcome
    }
}
