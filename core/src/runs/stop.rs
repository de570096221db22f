//! Cancels a run by the id of the call that waits for it, from any replica.
//!
//! The run's Execution carries a hash of that id as a label, so no replica has to remember the call.

use std::time::Duration;

use sandglass_crds::names::sha256_hex;
use serde_json::json;

use super::{
    api::{ApiError, Executions},
    service::Runs,
};
use crate::caller::{Caller, Requester};

const CALL_LABEL: &str = "sandglass.dev/call";
/// The pause before each search. A stop can overtake its call, whose Execution then does not exist yet.
const SEARCH_PAUSES: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_millis(500),
    Duration::from_secs(2),
];

/// Stops that one replica looks for at a time. Each that matches no run costs the API server three listings.
pub(super) const MAX_STOPS: u64 = 64;

/// Names one call of one requester. Another caller or user who gives the same id gets another key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallKey(String);

impl CallKey {
    /// `id` must differ between all of the requester's calls, those of its other clients included.
    pub fn new(requester: &Requester, id: &str) -> Self {
        let fields = json!([
            requester.caller.name,
            requester.user(),
            requester.conversation(),
            id
        ]);
        Self(sha256_hex(fields.to_string().as_bytes())[..32].to_owned())
    }

    pub(super) fn label(&self) -> (String, String) {
        (CALL_LABEL.into(), self.0.clone())
    }
}

impl Runs {
    /// Cancels the call's run, if it has one that a disconnect would cancel. Nobody waits for this, so a failure is
    /// only logged.
    pub async fn stop_call(&self, requester: &Requester, call: &CallKey) {
        let caller = &requester.caller;
        // By caller and not by user, since a caller can name any number of users.
        let Some(_share) = self.stops.try_acquire(&caller.tenant(), 1) else {
            return tracing::warn!(
                caller = caller.name,
                "too many stops at once, so one is ignored"
            );
        };
        let api = Executions::new(&self.submitter.client, &caller.namespace);
        for pause in SEARCH_PAUSES {
            tokio::time::sleep(pause).await;
            match cancel_labelled(&api, caller, call).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => tracing::warn!(%error, "cannot cancel the run of a stopped call"),
            }
        }
    }
}

/// Says whether the call has a run.
async fn cancel_labelled(
    api: &Executions,
    caller: &Caller,
    call: &CallKey,
) -> Result<bool, ApiError> {
    let names = api.names(&format!("{CALL_LABEL}={}", call.0)).await?;
    for name in &names {
        let seen = api.get(name).await?;
        // Anyone with kubectl can copy a label, but only the gateway can set the caller.
        if seen.spec.caller.as_ref() == Some(&caller.name) && seen.status.outcome.is_none() {
            api.cancel(name).await?;
        }
    }
    Ok(!names.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::caller::BaseUrl;

    #[test]
    fn a_key_is_one_requesters_own() {
        let of = |name: &str| {
            let caller = Caller {
                name: name.into(),
                namespace: "namespace".into(),
            };
            Requester::new(caller, BaseUrl(String::new()))
        };
        let keys = [
            CallKey::new(&of("a"), "1"),
            CallKey::new(&of("a"), "2"),
            CallKey::new(&of("b"), "1"),
            CallKey::new(&of("a").for_user("x", "").unwrap(), "1"),
            CallKey::new(&of("a").in_conversation("x", "").unwrap(), "1"),
        ];
        assert_eq!(keys[0], CallKey::new(&of("a"), "1"));
        for (index, key) in keys.iter().enumerate() {
            assert!(!keys[..index].contains(key), "{index}");
        }
    }
}
