//! What a conversation's next run will probably need.

use kube::ResourceExt;
use sandglass_crds::{Plan, Principal, Runner, is_worth_preparing};
use sandglass_protocol::{MAX_MODULES, is_module_name};
use sandglass_store::{Snapshot, WorkspaceId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wish {
    pub workspace: WorkspaceId,
    pub principal: Principal,
    pub runner: String,
    /// As asked for. A large workspace gets more, up to `max_memory_mb`.
    pub memory_mb: u32,
    pub max_memory_mb: u32,
    /// Whether the Pod needs a network of its own.
    pub network: bool,
    /// One of the Runner's pools after the first.
    pub special_pool: Option<String>,
    /// For the launcher to load, in order.
    pub modules: Vec<String>,
}

impl Wish {
    pub fn new(workspace: WorkspaceId, principal: Principal, runner: &Runner, plan: &Plan) -> Self {
        Self {
            workspace,
            principal,
            runner: runner.name_any(),
            memory_mb: plan.memory_mb,
            max_memory_mb: plan.max_memory_mb,
            network: false,
            special_pool: None,
            modules: Vec::new(),
        }
    }

    /// A conversation often comes back to a library after a call without it.
    pub fn build_on(&mut self, earlier: &Self) {
        self.special_pool = self
            .special_pool
            .take()
            .or_else(|| earlier.special_pool.clone());
        self.add_modules(&earlier.modules);
    }

    /// The names come from a sandbox. The launcher that gets them loads only those that it knows.
    pub fn add_modules(&mut self, names: &[String]) {
        for name in names.iter().take(MAX_MODULES) {
            if self.modules.len() < MAX_MODULES
                && is_module_name(name)
                && !self.modules.contains(name)
            {
                self.modules.push(name.clone());
            }
        }
    }

    /// Whether a Pod from a pool would keep the run waiting. Pools have the Runner's size, or the caller's largest.
    pub fn is_worthwhile(
        &self,
        runner: &Runner,
        workspace: &Snapshot,
        packages: Option<&Snapshot>,
    ) -> bool {
        self.network
            || self.memory_mb != runner.spec.resources.memory_mb.min(self.max_memory_mb)
            || !self.modules.is_empty()
            || is_much_to_copy(workspace, packages)
    }
}

pub fn is_much_to_copy(workspace: &Snapshot, packages: Option<&Snapshot>) -> bool {
    let both = || std::iter::once(workspace).chain(packages);
    is_worth_preparing(
        both().map(|it| it.files().len()).sum(),
        both().map(Snapshot::bytes).sum(),
    )
}
