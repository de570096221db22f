//! The Pod's half of a claim. The Execution's half is in `record`.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{Patch, PatchParams};
use sandglass_crds::names;
use serde_json::{Value, json};
use tracing::info;

use crate::client::{self, timed};
use crate::sandbox::SAFE_TO_EVICT;
use crate::sessions::Marks;

/// Marks `pod` as the Execution's, on condition that it is free or, for a run that continues a session,
/// that session's. Anything short of a clear yes is a no.
pub async fn pod(pods: &Api<Pod>, pod: &str, execution_uid: &str, session: Option<Marks>) -> bool {
    let patch =
        serde_json::from_value(operations(execution_uid, session)).expect("the operations are well formed");
    match timed(pods.patch_metadata(pod, &PatchParams::default(), &Patch::Json::<()>(patch))).await {
        Ok(claimed) => claimed.metadata.deletion_timestamp.is_none(),
        Err(error) => {
            info!(pod, cause = client::reason(&error), "a claim failed");
            false
        }
    }
}

fn operations(execution_uid: &str, session: Option<Marks>) -> Value {
    let mut condition = (names::STATE_LABEL, names::FREE.to_owned());
    let mut labels = BTreeMap::from([
        (names::STATE_LABEL, names::CLAIMED.to_owned()),
        (names::EXECUTION_LABEL, execution_uid.into()),
    ]);
    let mut annotations =
        BTreeMap::from([(SAFE_TO_EVICT, "false".to_owned()), ("karpenter.sh/do-not-disrupt", "true".into())]);
    if let Some(Marks { key, is_continued, annotation }) = session {
        if is_continued {
            condition = (names::SESSION_LABEL, key.clone());
        }
        labels.insert(names::SESSION_LABEL, key);
        annotations.extend([annotation]);
    }
    let operation = |op, map, (key, value): (&str, String)| json!({"op": op, "path": format!("/metadata/{map}/{}", key.replace('/', "~1")), "value": value});
    let adds = labels
        .into_iter()
        .map(|it| operation("add", "labels", it))
        .chain(annotations.into_iter().map(|it| operation("add", "annotations", it)));
    std::iter::once(operation("test", "labels", condition)).chain(adds).collect()
}
