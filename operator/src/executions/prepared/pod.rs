//! A prepared Pod, and the steps on the way to one.

use sandglass_store::Snapshot;

use crate::pools::Sandbox;
use crate::sandbox::PoolKey;

pub struct PreparedPod {
    pub sandbox: Sandbox,
    pub contents: Contents,
}

/// What a Pod was given.
pub struct Contents {
    pub workspace: Snapshot,
    /// Absent if it was given none.
    pub packages: Option<Snapshot>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    NoPod,
    LoadingModules(PoolKey),
    /// It has its files, or is getting them.
    Loaded(PoolKey),
}

impl PreparedPod {
    /// Whether sending the differences makes it the Pod that a run with these would otherwise get.
    pub fn suits(
        &self,
        pools: &[PoolKey],
        workspace: &Snapshot,
        packages: Option<&Snapshot>,
    ) -> bool {
        let Contents {
            workspace: held,
            packages: held_packages,
        } = &self.contents;
        pools
            .iter()
            .all(|wanted| has_same_limits(wanted, &self.sandbox.pod.key))
            && (held.id(), held.epoch()) == (workspace.id(), workspace.epoch())
            && (held_packages.is_none() || packages.is_some())
    }
}

/// Pods that differ only in their pool can run the same code with the same result.
pub fn has_same_limits(a: &PoolKey, b: &PoolKey) -> bool {
    (&a.runner, a.memory_mb, a.network) == (&b.runner, b.memory_mb, b.network)
}
