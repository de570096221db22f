//! A language, as data.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::PackageIndex;

/// A language: its image, how to run it, its limits and its pools. The Runner's name is the language's.
#[derive(CustomResource, KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[kube(
    group = "sandglass.dev",
    version = "v1alpha1",
    kind = "Runner",
    doc = "A language that Executions can ask for.",
    category = "sandglass",
    status = "RunnerStatus",
    derive = "PartialEq",
    validation = Rule::new("size(self.metadata.name) <= 40").message("a Runner's name is at most 40 characters"),
    printcolumn = r#"{"name": "Image", "type": "string", "jsonPath": ".spec.image"}"#,
    printcolumn = r#"{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].status"}"#,
    printcolumn = r#"{"name": "Warm", "type": "integer", "jsonPath": ".status.warm"}"#,
    printcolumn = r#"{"name": "Target", "type": "integer", "jsonPath": ".status.target"}"#,
    printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type=='Ready')].reason"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[x_kube(validation = Rule::new("has(self.run) != has(self.launcher)").message("set either run or launcher"))]
#[x_kube(validation = Rule::new("has(self.run) || !(has(self.check) || has(self.compile))")
    .message("check and compile go with run: a launcher does both itself"))]
#[x_kube(validation = Rule::new("has(self.installer) || !has(self.install) || size(self.install) == 0")
    .message("install needs an installer"))]
#[serde(rename_all = "camelCase")]
pub struct RunnerSpec {
    /// The image. It must work as user 1000 on a read-only root.
    #[schemars(length(min = 1, max = 512))]
    pub image: String,
    /// As in a Pod.
    #[schemars(regex(pattern = "^(Always|IfNotPresent|Never)$"))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<String>,
    /// Says that the image has `/usr/local/bin/sandglass-supervisor`. If not, an init container supplies it.
    #[serde(default)]
    pub has_supervisor: bool,

    /// The language's version, for callers to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// What a model should know to write for this Runner. `list_runners` shows it.
    #[schemars(length(max = 2048))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// One line for the description of `execute_code`, which has room for little: what is installed, and the
    /// one or two things that a model must know.
    #[schemars(length(max = 512))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// Other names for the language.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub aliases: Vec<String>,
    /// File extensions, without the dot, that tell a snippet's or a file's language.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub extensions: Vec<String>,
    /// What is installed, for callers to read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub packages: Vec<Package>,

    /// The default name of the file that holds the code, such as `main.py`.
    #[schemars(regex(pattern = "^[A-Za-z0-9_][A-Za-z0-9_.-]*$"), length(max = 255))]
    pub entrypoint: String,
    /// Parses the code without running it, ahead of every run. If it fails, the outcome is `CompileError`.
    /// In this and the next two commands, `{file}` stands for the entry point's path.
    #[schemars(length(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Vec<String>>,
    /// Compiles the code, into `/tmp`. If it fails, the outcome is `CompileError`.
    #[schemars(length(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile: Option<Vec<String>>,
    /// Runs the code.
    #[schemars(length(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Vec<String>>,
    /// In place of the three above: a command that starts ahead of the call and speaks the launcher protocol.
    #[schemars(length(min = 1, max = 64))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher: Option<Vec<String>>,
    /// Says that the launcher can keep its interpreter between runs.
    #[serde(default)]
    pub sessions: bool,
    /// Environment variables for the program.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// How programs get their variables, for callers to read: `Native` ones of the language, or
    /// `Json` in the file that `SANDGLASS_VARIABLES` names.
    #[serde(default)]
    pub variables: VariableStyle,
    /// Advice for failures that are known by their output. The first that matches is given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub hints: Vec<Hint>,

    /// How packages are installed, where there is a mirror. Without it, this language cannot install any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installer: Option<Installer>,
    /// Packages that each Pod installs before it is ready, written as in an Execution's `packages`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(max = 256)))]
    pub install: Vec<String>,

    /// A program that prints `42`. It is run at an interval, and the `Canary` condition has the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub canary: Option<String>,

    /// Each sandbox's limits.
    #[serde(default)]
    pub resources: Resources,
    /// Started Pods to keep. The first pool is the default. With none, every run waits for a new Pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub pools: Vec<Pool>,
}

/// A program that installs packages from the mirrors.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
pub struct Installer {
    /// Installs what the file `$SANDGLASS_INSTALL` lists.
    #[schemars(length(min = 1, max = 64))]
    pub command: Vec<String>,
    /// The indexes that it can install from. A package without `pypi:` or `npm:` before it is from the first.
    #[schemars(length(min = 1, max = 2))]
    pub indexes: Vec<PackageIndex>,
    /// Environment variables with which programs find what is installed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Advice for callers who may install. It is tried before the Runner's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub hints: Vec<Hint>,
}

/// An installed library or program.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
pub struct Package {
    /// Its name.
    pub name: String,
    /// Its version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// How programs get their variables.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum VariableStyle {
    Native,
    #[default]
    Json,
}

/// Advice for a failed run.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[serde(rename_all = "camelCase")]
pub struct Hint {
    /// The hint applies if standard error contains any of these.
    #[schemars(length(min = 1, max = 16))]
    pub stderr_contains: Vec<String>,
    /// Limits the hint to runs without network.
    #[serde(default)]
    pub without_network: bool,
    /// The advice. `{packages}` stands for the names of the Runner's packages.
    #[schemars(length(max = 1024))]
    pub message: String,
}

/// The limits of one sandbox.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[serde(rename_all = "camelCase", default)]
pub struct Resources {
    /// CPU, in thousandths of a core.
    #[schemars(range(min = 100, max = 64_000))]
    pub cpu_millis: u32,
    /// Memory in MiB, unless the run asks for another amount.
    #[schemars(range(min = 64, max = 1_048_576))]
    pub memory_mb: u32,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            cpu_millis: 500,
            memory_mb: 256,
        }
    }
}

/// Started, unused Pods. Its size follows recent demand, between `min` and `max`.
#[derive(KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
#[x_kube(validation = Rule::new("self.min <= self.max").message("min is larger than max"))]
pub struct Pool {
    /// Unique within the Runner.
    #[schemars(regex(pattern = "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"), length(max = 16))]
    pub name: String,
    /// The size when nothing is running.
    #[schemars(range(max = 1000))]
    pub min: u32,
    /// The largest size.
    #[schemars(range(max = 1000))]
    pub max: u32,
    /// Added to the launcher's command.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Code that imports one of these modules prefers this pool. When it is empty, the default one serves.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub imports: Vec<String>,
}

/// How the Runner's pools are doing.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase", default)]
pub struct RunnerStatus {
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// Pods that are ready for a run, over all pools.
    pub warm: u32,
    /// How many there should be.
    pub target: u32,
    /// The same, for each pool.
    pub pools: Vec<PoolStatus>,
    /// `Ready` says whether sandboxes start. Its reason is `Available`, `Starting`, `NoCapacity`,
    /// `PodRefused`, `ImageUnavailable`, `StartFailed` or `IsolationFailed`. `Canary` has the result of
    /// the last canary. `AdmissionPaused` is there while new Executions are refused to protect etcd.
    pub conditions: Vec<Condition>,
}

impl Runner {
    /// The status's condition of this type.
    pub fn condition(&self, name: &str) -> Option<&Condition> {
        self.status
            .as_ref()?
            .conditions
            .iter()
            .find(|it| it.type_ == name)
    }
}

/// How one pool is doing.
#[derive(JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolStatus {
    /// The pool's name.
    pub name: String,
    /// Pods that are ready for a run.
    pub warm: u32,
    /// How many there should be.
    pub target: u32,
}
