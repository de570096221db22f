//! Who a run, a workspace or a limit belongs to.

use serde_json::json;

use crate::names::sha256_hex;

/// The owner of runs, workspaces and quotas. A run made with kubectl has no caller.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tenant {
    /// Where its Executions live.
    pub namespace: String,
    /// Its name, as the gateway established it.
    pub caller: Option<String>,
}

/// A tenant, or one of the users that it names. Neither can reach the other's runs and files.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Principal {
    pub tenant: Tenant,
    pub user: Option<String>,
}

impl Tenant {
    /// Identifies the tenant without naming it. Sessions' Pods carry this across upgrades, so it must not change.
    pub fn id(&self) -> String {
        let caller = self.caller.as_deref().unwrap_or_default();
        sha256_hex(format!("{}/{caller}", self.namespace).as_bytes())
    }
}

impl Principal {
    /// Identifies the principal without naming it, and fits in a label. Like [`Tenant::id`], it must not change.
    pub fn id(&self) -> String {
        let Tenant { namespace, caller } = &self.tenant;
        sha256_hex(json!([namespace, caller, self.user]).to_string().as_bytes())[..40].to_owned()
    }

    /// Its tenant, with no user.
    pub fn whole_tenant(&self) -> Self {
        Self {
            tenant: self.tenant.clone(),
            user: None,
        }
    }

    /// [`Self::id`], if the principal is a user.
    pub fn user_id(&self) -> Option<String> {
        self.user.as_ref().map(|_| self.id())
    }
}
