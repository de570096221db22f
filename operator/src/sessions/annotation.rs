//! What a session's Pod says about it. Pods cross upgrades, so a new field must be optional.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use sandglass_crds::Isolation;
use serde::{Deserialize, Serialize};

use crate::pools::Holder;
use crate::sandbox::SessionLabel;

const NAME: &str = "sandglass.dev/session";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Annotation {
    #[serde(flatten)]
    pub holder: Holder,
    pub started: Timestamp,
    pub last_run: Timestamp,
    pub isolation: Isolation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_memory_mb: Option<u32>,
}

impl Annotation {
    pub fn of(pod: &Pod) -> Option<Self> {
        serde_json::from_str(pod.annotations().get(NAME)?).ok()
    }

    pub fn into_label(self, key: String) -> SessionLabel {
        SessionLabel {
            key,
            annotation: (
                NAME,
                serde_json::to_string(&self).expect("it is plain data"),
            ),
        }
    }
}
