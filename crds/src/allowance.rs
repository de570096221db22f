//! What each caller may do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Limits, names};

/// The owner of runs, workspaces and quotas. A run made with kubectl has no caller.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tenant {
    /// Where its Executions live.
    pub namespace: String,
    /// Its name, as the gateway established it.
    pub caller: Option<String>,
}

impl Tenant {
    /// Identifies the tenant without naming it. Sessions' Pods carry this across upgrades, so it must not change.
    pub fn id(&self) -> String {
        names::sha256_hex(
            format!(
                "{}/{}",
                self.namespace,
                self.caller.as_deref().unwrap_or_default()
            )
            .as_bytes(),
        )
    }
}

/// The limits on one tenant.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq, Eq)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Allowance {
    /// Runs admitted in a minute, all of which may come at once.
    pub runs_per_minute: u32,
    /// Runs that hold a sandbox at one time. Further ones wait.
    pub concurrent_runs: u32,
    /// Runs that may wait. Further ones are refused.
    pub queued_runs: u32,
    /// Kept sessions at one time.
    pub sessions: u32,
    /// Names of the Runners it may use. Empty means all.
    pub languages: Vec<String>,
    /// Lowers `limits.maxMemoryMb`.
    pub max_memory_mb: Option<u32>,
    /// The memory limits of its runs and sessions, added up. Further runs wait.
    pub total_memory_mb: u32,
    /// Lowers `limits.maxTimeoutSeconds`.
    pub max_timeout_seconds: Option<u32>,
    /// The size of all its workspaces together.
    pub storage_mb: u32,
    /// Whether it may ask for network, where `network.enabled` is set.
    pub network: bool,
    /// Names of egress rule sets. With any, network means their hosts and nothing else.
    pub egress: Vec<String>,
    /// Whether it may install packages, where there is a mirror.
    pub packages: bool,
}

impl Default for Allowance {
    fn default() -> Self {
        Self {
            runs_per_minute: 600,
            concurrent_runs: 32,
            queued_runs: 64,
            sessions: 8,
            languages: Vec::new(),
            max_memory_mb: None,
            total_memory_mb: 65_536,
            max_timeout_seconds: None,
            storage_mb: 5120,
            network: true,
            egress: Vec::new(),
            packages: true,
        }
    }
}

impl Allowance {
    /// The most memory that one of its runs may have.
    pub fn largest_run_mb(&self, limits: &Limits) -> u32 {
        limits
            .max_memory_mb
            .min(self.max_memory_mb.unwrap_or(u32::MAX))
            .min(self.total_memory_mb)
    }

    /// The longest timeout that one of its runs may have.
    pub fn longest_run_seconds(&self, limits: &Limits) -> u32 {
        limits
            .max_timeout_seconds
            .min(self.max_timeout_seconds.unwrap_or(u32::MAX))
    }

    /// The timeout of its runs that name none.
    pub fn default_run_seconds(&self, limits: &Limits) -> u32 {
        limits
            .default_timeout_seconds
            .min(self.longest_run_seconds(limits))
    }

    /// Whether a run that asks for `network` gets a Pod with a network of its own, rather than the proxy.
    pub fn gives_pod_network(&self, network: bool) -> bool {
        network && self.egress.is_empty()
    }

    /// Whether it may use the Runner of this name.
    pub fn allows_language(&self, runner: &str) -> bool {
        self.languages.is_empty() || self.languages.iter().any(|name| name == runner)
    }
}

/// Changes to an [`Allowance`]. What is absent stays as it was.
#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AllowanceOverride {
    pub runs_per_minute: Option<u32>,
    pub concurrent_runs: Option<u32>,
    pub queued_runs: Option<u32>,
    pub sessions: Option<u32>,
    pub languages: Option<Vec<String>>,
    pub max_memory_mb: Option<u32>,
    pub total_memory_mb: Option<u32>,
    pub max_timeout_seconds: Option<u32>,
    pub storage_mb: Option<u32>,
    pub network: Option<bool>,
    pub egress: Option<Vec<String>>,
    pub packages: Option<bool>,
}

/// Everyone's limits: the default, changed by the namespace's entry, changed by the caller's.
#[derive(Serialize, Deserialize, Clone, Debug, Default, PartialEq, Eq)]
#[serde(default, deny_unknown_fields)]
pub struct Allowances {
    pub default: Allowance,
    pub namespaces: BTreeMap<String, AllowanceOverride>,
    pub callers: BTreeMap<String, AllowanceOverride>,
}

impl Allowances {
    /// The limits on `tenant`.
    pub fn of(&self, tenant: &Tenant) -> Allowance {
        let by_namespace = self.namespaces.get(&tenant.namespace);
        let by_caller = tenant
            .caller
            .as_ref()
            .and_then(|caller| self.callers.get(caller));
        self.with(by_namespace, by_caller)
    }

    /// Every allowance that some tenant could have, as any caller could be in any namespace.
    pub fn possible(&self) -> impl Iterator<Item = Allowance> {
        let by_namespace = self.namespaces.values().map(Some).chain([None]);
        by_namespace.flat_map(move |by_namespace| {
            let by_caller = self.callers.values().map(Some).chain([None]);
            by_caller.map(move |by_caller| self.with(by_namespace, by_caller))
        })
    }

    fn with(
        &self,
        by_namespace: Option<&AllowanceOverride>,
        by_caller: Option<&AllowanceOverride>,
    ) -> Allowance {
        [by_namespace, by_caller].into_iter().flatten().fold(
            self.default.clone(),
            |base, change| Allowance {
                runs_per_minute: change.runs_per_minute.unwrap_or(base.runs_per_minute),
                concurrent_runs: change.concurrent_runs.unwrap_or(base.concurrent_runs),
                queued_runs: change.queued_runs.unwrap_or(base.queued_runs),
                sessions: change.sessions.unwrap_or(base.sessions),
                languages: change.languages.clone().unwrap_or(base.languages),
                max_memory_mb: change.max_memory_mb.or(base.max_memory_mb),
                total_memory_mb: change.total_memory_mb.unwrap_or(base.total_memory_mb),
                max_timeout_seconds: change.max_timeout_seconds.or(base.max_timeout_seconds),
                storage_mb: change.storage_mb.unwrap_or(base.storage_mb),
                network: change.network.unwrap_or(base.network),
                egress: change.egress.clone().unwrap_or(base.egress),
                packages: change.packages.unwrap_or(base.packages),
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caller_outranks_the_namespace_which_outranks_the_default() {
        let allowances: Allowances = serde_yaml::from_str(
            "{default: {storageMb: 1}, namespaces: {a: {queuedRuns: 2, network: false}}, \
             callers: {bot: {network: true}}}",
        )
        .unwrap();
        let of = |namespace: &str, caller: Option<&str>| {
            let found = allowances.of(&Tenant {
                namespace: namespace.into(),
                caller: caller.map(Into::into),
            });
            (found.storage_mb, found.queued_runs, found.network)
        };
        assert_eq!(of("a", Some("bot")), (1, 2, true));
        assert_eq!(of("a", None), (1, 2, false));
        assert_eq!(of("b", Some("other")), (1, 64, true));
    }
}
