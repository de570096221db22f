//! The short-lived Secrets that carry callers' environment variables.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams};
use kube::{Api, ResourceExt};
use sandglass_crds::names;
use tracing::warn;

use crate::client::{self, timed};

pub const SWEEP_INTERVAL: Duration = Duration::from_secs(30);
/// The gateway creates the Secret first, so its Execution may be yet to come.
const ORPHAN_SECONDS: i64 = 60;

/// The variables in a run's Secret, or why they cannot be had.
pub async fn read(secrets: &Api<Secret>, name: &str) -> Result<BTreeMap<String, String>, String> {
    let secret = timed(secrets.get(name))
        .await
        .map_err(|error| client::reason(&error))?;
    if !secret.labels().contains_key(names::ENVIRONMENT_LABEL) {
        return Err(format!(
            "the Secret {name} lacks the label {}",
            names::ENVIRONMENT_LABEL
        ));
    }
    Ok(secret
        .data
        .into_iter()
        .flatten()
        .map(|(key, value)| (key, String::from_utf8_lossy(&value.0).into()))
        .collect())
}

/// A failure is left to [`sweep`].
pub async fn delete(secrets: &Api<Secret>, name: &str) {
    if let Err(error) = timed(secrets.delete(name, &DeleteParams::default())).await
        && client::code(&error) != Some(404)
    {
        warn!(secret = name, %error, "cannot delete a run's environment");
    }
}

/// Deletes the Secrets whose run never came, or ended under another leader.
pub async fn sweep(secrets: Api<Secret>, in_use: HashSet<String>) {
    let found = match timed(
        secrets.list_metadata(
            &ListParams::default()
                .labels(names::ENVIRONMENT_LABEL)
                .limit(500),
        ),
    )
    .await
    {
        Ok(found) => found,
        Err(error) => return warn!(%error, "cannot list environments"),
    };
    for secret in found {
        let age = secret
            .creation_timestamp()
            .map(|created| Timestamp::now().duration_since(created.0).as_secs());
        if age > Some(ORPHAN_SECONDS) && !in_use.contains(&secret.name_any()) {
            delete(&secrets, &secret.name_any()).await;
        }
    }
}
