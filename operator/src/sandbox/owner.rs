//! The object that owns every sandbox Pod, since `kubectl drain` refuses a Pod that has no controller.
//!
//! It is a ConfigMap of the chart's. If a Runner were the owner, deleting it would end its runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Api, Client, Resource};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tracing::warn;

use crate::client::{self, timed};

const NAME: &str = "sandglass-sandboxes";
/// Kubernetes deletes a Pod whose owner is gone, so a ConfigMap that was made anew must be noticed soon.
const CACHE_TIME: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Owner {
    config_maps: Api<ConfigMap>,
    cached: Arc<Mutex<Cached>>,
}

#[derive(Default)]
struct Cached {
    reference: Option<OwnerReference>,
    read_at: Option<Instant>,
}

impl Owner {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self {
            config_maps: Api::namespaced(client, namespace),
            cached: Arc::default(),
        }
    }

    /// The reference for a new Pod. Without one the Pod works all the same, but a drain needs `--force`.
    pub async fn reference(&self) -> Option<OwnerReference> {
        let mut cached = self.cached.lock().await;
        if cached.read_at.is_none_or(|at| at.elapsed() >= CACHE_TIME) {
            match timed(self.config_maps.get(NAME)).await {
                Ok(owner) => cached.reference = controller_reference(&owner),
                Err(error) => {
                    let cause = client::reason(&error);
                    warn!(cause, "cannot read the ConfigMap that owns the sandboxes");
                    match client::code(&error) {
                        Some(404) => cached.reference = None,
                        Some(403) => {}
                        // The failure may pass, so the next Pod asks again.
                        _ if cached.reference.is_none() => return None,
                        _ => {}
                    }
                }
            }
            cached.read_at = Some(Instant::now());
        }
        cached.reference.clone()
    }

    /// The labels and annotations by which Helm knows an object of the release, or none if they cannot be read.
    /// Helm refuses to install over an object that lacks them.
    pub async fn release_marks(&self) -> ObjectMeta {
        let owner = timed(self.config_maps.get(NAME)).await.unwrap_or_default();
        only_helms(owner.metadata)
    }
}

/// With the release's other labels, Argo CD would take the object for a stray one of its own, and prune it.
fn only_helms(metadata: ObjectMeta) -> ObjectMeta {
    let keep = |marks: Option<BTreeMap<String, String>>| {
        let mut marks = marks?;
        marks.retain(|key, _| key == "app.kubernetes.io/managed-by" || key.contains("helm.sh/"));
        Some(marks)
    };
    ObjectMeta {
        labels: keep(metadata.labels),
        annotations: keep(metadata.annotations),
        ..ObjectMeta::default()
    }
}

/// Without `blockOwnerDeletion`, for which some clusters demand a right to the owner's finalizers.
fn controller_reference(owner: &ConfigMap) -> Option<OwnerReference> {
    Some(OwnerReference {
        controller: Some(true),
        block_owner_deletion: None,
        ..owner.owner_ref(&())?
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn only_helms_marks_are_passed_on() {
        let helms = json!({
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {"meta.helm.sh/release-name": "a", "helm.sh/resource-policy": "keep"},
        });
        let mut all = helms.clone();
        all["labels"]["app.kubernetes.io/instance"] = "a".into();
        all["annotations"]["argocd.argoproj.io/tracking-id"] = "a".into();
        assert_eq!(json!(only_helms(from_value(all).unwrap())), helms);
    }
}
