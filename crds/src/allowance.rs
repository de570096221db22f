//! What each caller may do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Limits, Principal, Tenant};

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
    /// Background runs at one time. Further ones are refused.
    pub background_runs: u32,
    /// Lowers `limits.maxBackgroundSeconds`.
    pub max_background_seconds: Option<u32>,
    /// Whether each of its calls must name a user.
    pub require_user: bool,
    /// Narrows all this for each of its users. See [`Self::for_user`].
    pub per_user: AllowanceOverride,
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
            background_runs: 16,
            max_background_seconds: None,
            require_user: false,
            per_user: AllowanceOverride::default(),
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

    /// The longest timeout of its background runs, which is also their default.
    pub fn longest_background_seconds(&self, limits: &Limits) -> u32 {
        let own = [self.max_background_seconds, self.max_timeout_seconds];
        (own.into_iter().flatten()).fold(limits.max_background_seconds, u32::min)
    }

    /// [`Self::longest_background_seconds`], if it may have background runs and they can outlast `seconds`.
    pub fn background_seconds_beyond(&self, seconds: u32, limits: &Limits) -> Option<u32> {
        Some(self.longest_background_seconds(limits))
            .filter(|longest| self.background_runs > 0 && *longest > seconds)
    }

    /// The limits on one of its users. No number or switch goes beyond the tenant's own.
    pub fn for_user(&self) -> Self {
        let user = self.clone().changed_by(&self.per_user);
        let lower = |user: Option<u32>, own: Option<u32>| user.into_iter().chain(own).min();
        // Without egress rules, `network` would mean the whole internet.
        let loses_its_rules = user.egress.is_empty() && !self.egress.is_empty();
        Self {
            runs_per_minute: user.runs_per_minute.min(self.runs_per_minute),
            concurrent_runs: user.concurrent_runs.min(self.concurrent_runs),
            queued_runs: user.queued_runs.min(self.queued_runs),
            sessions: user.sessions.min(self.sessions),
            max_memory_mb: lower(user.max_memory_mb, self.max_memory_mb),
            total_memory_mb: user.total_memory_mb.min(self.total_memory_mb),
            max_timeout_seconds: lower(user.max_timeout_seconds, self.max_timeout_seconds),
            storage_mb: user.storage_mb.min(self.storage_mb),
            network: user.network && self.network && !loses_its_rules,
            packages: user.packages && self.packages,
            background_runs: user.background_runs.min(self.background_runs),
            max_background_seconds: lower(user.max_background_seconds, self.max_background_seconds),
            languages: if user.languages.is_empty() {
                self.languages.clone()
            } else {
                user.languages
            },
            ..user
        }
    }

    fn changed_by(self, change: &AllowanceOverride) -> Self {
        Self {
            runs_per_minute: change.runs_per_minute.unwrap_or(self.runs_per_minute),
            concurrent_runs: change.concurrent_runs.unwrap_or(self.concurrent_runs),
            queued_runs: change.queued_runs.unwrap_or(self.queued_runs),
            sessions: change.sessions.unwrap_or(self.sessions),
            languages: change.languages.clone().unwrap_or(self.languages),
            max_memory_mb: change.max_memory_mb.or(self.max_memory_mb),
            total_memory_mb: change.total_memory_mb.unwrap_or(self.total_memory_mb),
            max_timeout_seconds: change.max_timeout_seconds.or(self.max_timeout_seconds),
            storage_mb: change.storage_mb.unwrap_or(self.storage_mb),
            network: change.network.unwrap_or(self.network),
            egress: change.egress.clone().unwrap_or(self.egress),
            packages: change.packages.unwrap_or(self.packages),
            background_runs: change.background_runs.unwrap_or(self.background_runs),
            max_background_seconds: change
                .max_background_seconds
                .or(self.max_background_seconds),
            require_user: change.require_user.unwrap_or(self.require_user),
            per_user: match change.per_user.clone() {
                Some(per_user) => per_user.or(self.per_user),
                None => self.per_user,
            },
        }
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
    pub background_runs: Option<u32>,
    pub max_background_seconds: Option<u32>,
    pub require_user: Option<bool>,
    pub per_user: Option<Box<AllowanceOverride>>,
}

impl AllowanceOverride {
    /// Each of its fields, or else that of `base`.
    fn or(self, base: Self) -> Self {
        Self {
            runs_per_minute: self.runs_per_minute.or(base.runs_per_minute),
            concurrent_runs: self.concurrent_runs.or(base.concurrent_runs),
            queued_runs: self.queued_runs.or(base.queued_runs),
            sessions: self.sessions.or(base.sessions),
            languages: self.languages.or(base.languages),
            max_memory_mb: self.max_memory_mb.or(base.max_memory_mb),
            total_memory_mb: self.total_memory_mb.or(base.total_memory_mb),
            max_timeout_seconds: self.max_timeout_seconds.or(base.max_timeout_seconds),
            storage_mb: self.storage_mb.or(base.storage_mb),
            network: self.network.or(base.network),
            egress: self.egress.or(base.egress),
            packages: self.packages.or(base.packages),
            background_runs: self.background_runs.or(base.background_runs),
            max_background_seconds: self.max_background_seconds.or(base.max_background_seconds),
            require_user: self.require_user.or(base.require_user),
            per_user: self.per_user.or(base.per_user),
        }
    }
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

    /// The limits on `principal` alone. A user's runs and files also count against its tenant's.
    pub fn of_principal(&self, principal: &Principal) -> Allowance {
        let of_tenant = self.of(&principal.tenant);
        match principal.user {
            Some(_) => of_tenant.for_user(),
            None => of_tenant,
        }
    }

    /// Every allowance that some tenant or user could have, as any caller could be in any namespace.
    pub fn possible(&self) -> impl Iterator<Item = Allowance> {
        let by_namespace = self.namespaces.values().map(Some).chain([None]);
        by_namespace.flat_map(move |by_namespace| {
            let by_caller = self.callers.values().map(Some).chain([None]);
            by_caller
                .map(move |by_caller| self.with(by_namespace, by_caller))
                .flat_map(|allowance| [allowance.for_user(), allowance])
        })
    }

    fn with(
        &self,
        by_namespace: Option<&AllowanceOverride>,
        by_caller: Option<&AllowanceOverride>,
    ) -> Allowance {
        let changes = [by_namespace, by_caller].into_iter().flatten();
        changes.fold(self.default.clone(), Allowance::changed_by)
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

    fn of_a_user(allowances: &str) -> Allowance {
        let allowances: Allowances = serde_yaml::from_str(allowances).unwrap();
        allowances.of_principal(&Principal {
            tenant: Tenant {
                namespace: "a".into(),
                caller: Some("bot".into()),
            },
            user: Some("ana".into()),
        })
    }

    #[test]
    fn per_user_is_merged_field_by_field_and_never_passes_the_callers_limits() {
        let user = of_a_user(
            "{default: {perUser: {sessions: 1, storageMb: 10}}, \
             callers: {bot: {maxMemoryMb: 256, perUser: {storageMb: 20, maxMemoryMb: 512, queuedRuns: 999}}}}",
        );
        assert_eq!((user.sessions, user.storage_mb), (1, 20));
        assert_eq!((user.max_memory_mb, user.queued_runs), (Some(256), 64));
    }

    #[test]
    fn an_empty_list_never_gives_a_user_more_than_its_caller_has() {
        let user = of_a_user(
            "{default: {egress: [apis], languages: [bash], perUser: {egress: [], languages: []}}}",
        );
        assert!(!user.network && !user.allows_language("python"));
    }

    #[test]
    fn max_timeout_seconds_binds_background_runs_too() {
        let longest =
            |allowances| of_a_user(allowances).longest_background_seconds(&Limits::default());
        assert_eq!(longest("{}"), 3600);
        assert_eq!(longest("{default: {maxBackgroundSeconds: 900}}"), 900);
        assert_eq!(longest("{default: {perUser: {maxTimeoutSeconds: 60}}}"), 60);
    }
}
