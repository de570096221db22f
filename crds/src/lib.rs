//! The `sandglass.dev` resources, and the rules that the gateway and the operator must agree on.
//!
//! Nothing here talks to a cluster.

mod allowance;
pub mod deadlines;
mod erasure;
mod execution;
mod file_name;
mod limits;
pub mod names;
mod outcome;
mod packages;
mod preparation;
mod principal;
mod requirement;
mod rules;
mod runner;
mod script_metadata;
mod settings;
mod status;
mod validate;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

pub use allowance::{Allowance, AllowanceOverride, Allowances};
pub use erasure::{Erasure, ErasureSpec};
pub use execution::{
    AdditionalFile, BACKGROUND_KEEP_SECONDS, Execution, ExecutionSpec, Mode, SessionAction,
    WorkspaceRef,
};
pub use file_name::{FileName, FileNameError};
pub use limits::{Limits, MIB, Retention, is_memory_limited};
pub use outcome::{Outcome, Phase};
pub use packages::{PackageRejection, runner_packages};
pub use preparation::{Preparation, PreparationSpec, WorkspaceOwner, is_worth_preparing};
pub use principal::{Principal, Tenant};
pub use requirement::{PackageIndex, Requirement, RequirementError};
pub use runner::{
    Hint, Installer, Package, Pool, PoolStatus, Resources, Runner, RunnerSpec, RunnerStatus,
    VariableStyle,
};
pub use settings::{
    CanarySettings, EgressRule, EgressSettings, Kernel, LinkScope, LinkSettings, NetworkSettings,
    PackageSettings, PoolSettings, PreparedSettings, SandboxSettings, SessionSettings, Settings,
    SettingsError,
};
pub use status::{
    Diagnostic, ExecutionStatus, Isolation, OutputFile, OutputFolder, RunPlan, SessionStatus,
    Transfer,
};
pub use validate::{Plan, Rejection, find_runner, find_shared_runner, validate};

/// The definitions of `Execution` and `Runner`.
pub fn definitions() -> [CustomResourceDefinition; 2] {
    [Execution::crd(), Runner::crd()]
}

/// Every definition that a cluster needs.
pub fn all_definitions() -> Vec<CustomResourceDefinition> {
    definitions()
        .into_iter()
        .chain([Erasure::crd(), Preparation::crd()])
        .collect()
}
