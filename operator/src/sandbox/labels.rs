//! The writes that move a Pod's state label: `free` and `pooled` to each other, and on to `prepared` and `claimed`.
//!
//! A leader sends code only to a Pod that it created as `pooled`, or saw itself take from `free`. So a
//! run needs no write to its Pod, and the next leader can trust no Pod that it finds `pooled`.

use std::collections::BTreeMap;

use kube::api::{Patch, PatchParams};
use sandglass_crds::names::{self, CLAIMED, FREE, POOLED, PREPARED, STATE_LABEL};
use serde_json::{Value, json};
use tracing::info;

use super::api::SandboxPods;
use super::template::SAFE_TO_EVICT;
use crate::client::{self, timed};

/// What lets another leader take over the session in a Pod.
pub struct SessionLabel {
    pub key: String,
    pub annotation: (&'static str, String),
}

impl SandboxPods {
    /// Takes a Pod that an earlier leader gave up. Gives whether it is now this one's.
    pub async fn take(&self, pod: &str) -> bool {
        self.patch(pod, transition(FREE, POOLED)).await
    }

    /// Leaves a Pod to the next leader. It must be this one's, and never have had code.
    pub async fn give_up(&self, pod: &str) -> bool {
        self.patch(pod, transition(POOLED, FREE)).await
    }

    /// Shows people that the Pod waits for the conversation and language of `key`, unless a run has it by now.
    pub async fn mark_prepared(&self, pod: &str, key: &str) {
        let operations = json!([
            operation("test", "labels", STATE_LABEL, POOLED),
            operation("add", "labels", STATE_LABEL, PREPARED),
            operation("add", "labels", names::PREPARED_FOR_LABEL, key),
        ]);
        self.patch(pod, operations).await;
    }

    /// Shows people whose Pod it is, and asks autoscalers to leave it. Gives whether the Pod is still there.
    pub async fn mark_claimed(
        &self,
        pod: &str,
        execution_uid: &str,
        session: Option<SessionLabel>,
    ) -> bool {
        self.patch(pod, claimed(execution_uid, session)).await
    }

    /// Anything short of a clear yes is a no.
    async fn patch(&self, pod: &str, operations: Value) -> bool {
        let patch = serde_json::from_value(operations).expect("the operations are well formed");
        match timed(self.pods.patch_metadata(
            pod,
            &PatchParams::default(),
            &Patch::Json::<()>(patch),
        ))
        .await
        {
            Ok(patched) => patched.metadata.deletion_timestamp.is_none(),
            Err(error) => {
                info!(pod, cause = client::reason(&error), "cannot label a Pod");
                false
            }
        }
    }
}

fn transition(from: &str, to: &str) -> Value {
    json!([
        operation("test", "labels", STATE_LABEL, from),
        operation("add", "labels", STATE_LABEL, to)
    ])
}

fn claimed(execution_uid: &str, session: Option<SessionLabel>) -> Value {
    let mut labels = BTreeMap::from([
        (STATE_LABEL, CLAIMED),
        (names::EXECUTION_LABEL, execution_uid),
    ]);
    let mut annotations = BTreeMap::from([
        (SAFE_TO_EVICT, "false"),
        ("karpenter.sh/do-not-disrupt", "true"),
    ]);
    if let Some(SessionLabel {
        key,
        annotation: (name, note),
    }) = &session
    {
        labels.insert(names::SESSION_LABEL, key);
        annotations.insert(name, note);
    }
    let labels = labels
        .into_iter()
        .map(|(key, value)| operation("add", "labels", key, value));
    let annotations = annotations
        .into_iter()
        .map(|(key, value)| operation("add", "annotations", key, value));
    labels.chain(annotations).collect()
}

fn operation(op: &str, map: &str, key: &str, value: &str) -> Value {
    json!({"op": op, "path": format!("/metadata/{map}/{}", key.replace('/', "~1")), "value": value})
}
