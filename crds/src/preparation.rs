//! A hint that a conversation is about to run code.

use kube::{CustomResource, KubeSchema};
use serde::{Deserialize, Serialize};

use crate::{Principal, Tenant};

/// Files of fewer bytes, and fewer in number, are copied into a sandbox in less time than a short run takes.
const WORTHWHILE_BYTES: u64 = 512 * 1024;
const WORTHWHILE_FILES: usize = 50;

/// The workspace to prepare for.
#[derive(CustomResource, KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[kube(
    group = "sandglass.dev",
    version = "v1alpha1",
    kind = "Preparation",
    doc = "Asks for a Pod that holds a conversation's files ahead of its next run. The gateway makes one after an \
           upload. The operator deletes it at once, and may ignore it.",
    derive = "PartialEq"
)]
#[serde(rename_all = "camelCase")]
pub struct PreparationSpec {
    /// The workspace's id in the file store.
    #[schemars(regex(pattern = "^[0-9a-f]{40,60}$"))]
    pub workspace: String,

    /// Whose workspace it is. An upload link does not say, and then only Pods that are already prepared for it are
    /// brought up to date.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<WorkspaceOwner>,
}

/// Whose allowance a prepared Pod counts against.
#[derive(schemars::JsonSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceOwner {
    /// The namespace of the caller's Executions.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: String,

    /// The caller. Leave it out for a workspace of Executions that are made with kubectl.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 320))]
    pub caller: Option<String>,

    /// One of the caller's users.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub user: Option<String>,

    /// The conversation's id.
    #[schemars(length(min = 1, max = 256))]
    pub conversation: String,
}

impl WorkspaceOwner {
    /// The owner of one of `principal`'s conversations.
    pub fn new(Principal { tenant, user }: Principal, conversation: String) -> Self {
        Self {
            namespace: tenant.namespace,
            caller: tenant.caller,
            user,
            conversation,
        }
    }

    /// The caller and the user.
    pub fn principal(&self) -> Principal {
        Principal {
            tenant: Tenant {
                namespace: self.namespace.clone(),
                caller: self.caller.clone(),
            },
            user: self.user.clone(),
        }
    }
}

/// Whether so many files, of this size in all, are worth copying into a Pod ahead of a run.
pub fn is_worth_preparing(files: usize, bytes: u64) -> bool {
    files >= WORTHWHILE_FILES || bytes >= WORTHWHILE_BYTES
}
