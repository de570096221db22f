//! A request to forget a conversation or a user.

use kube::{CustomResource, KubeSchema};
use serde::{Deserialize, Serialize};

use crate::{Principal, Tenant};

/// What to erase. It cannot change after creation.
#[derive(CustomResource, KubeSchema, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
#[kube(
    group = "sandglass.dev",
    version = "v1alpha1",
    kind = "Erasure",
    doc = "Erases a conversation or a user: its runs, sessions, links, packages and files. Their calls are held \
           back while it exists. The operator deletes it when the work is done, so that no name is left.",
    category = "sandglass",
    derive = "PartialEq",
    printcolumn = r#"{"name": "Namespace", "type": "string", "jsonPath": ".spec.namespace"}"#,
    printcolumn = r#"{"name": "Caller", "type": "string", "jsonPath": ".spec.caller"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[x_kube(validation = Rule::new("self == oldSelf").message("the spec is immutable"))]
#[x_kube(validation = Rule::new("has(self.user) || has(self.conversation)")
    .message("name a user, a conversation or both"))]
#[serde(rename_all = "camelCase")]
pub struct ErasureSpec {
    /// The namespace of the caller's Executions.
    #[schemars(length(min = 1, max = 63))]
    pub namespace: String,

    /// The caller. Leave it out for what was made with kubectl.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 320))]
    pub caller: Option<String>,

    /// One of the caller's users. Without `conversation`, all that is theirs is erased.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub user: Option<String>,

    /// The one conversation to erase: the user's, or without `user` the caller's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub conversation: Option<String>,
}

impl ErasureSpec {
    /// Whose data it is.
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
