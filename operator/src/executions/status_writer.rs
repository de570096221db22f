//! Writes to one Execution's status. Each replaces all of it and is conditional, and none follows a final one.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use http::header::{ACCEPT, HeaderValue};
use kube::api::{DeleteParams, ObjectMeta, PostParams, Preconditions, Request, TypeMeta};
use kube::{Api, Client, ResourceExt};
use sandglass_crds::{Execution, ExecutionStatus};
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::verdict::Verdict;
use crate::client::{self, timed};
use crate::leader::RIVAL_TIME;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// Keeps the API server from sending the code and the output back.
const ONLY_METADATA: HeaderValue =
    HeaderValue::from_static("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");

/// The Execution is no longer this task's to write: it is gone, finished, or claimed by another leader.
#[derive(Debug)]
pub struct Superseded;

/// Proof that this task has claimed a Pod for its Execution. Only [`StatusWriter::claim`] makes one.
#[derive(Debug)]
pub struct Claim(());

#[derive(Clone)]
pub struct StatusWriter {
    api: Api<Execution>,
    name: String,
    /// As last read, with the `resourceVersion` of any write since. That is the next write's condition.
    metadata: ObjectMeta,
    /// The Pods that this task has written, or may have, or found there at the start.
    own_pods: Vec<String>,
    is_cancelled: bool,
    /// The status as last read, if another leader has claimed the Execution.
    rival: Option<Box<ExecutionStatus>>,
}

#[derive(Serialize)]
struct Update<'a> {
    #[serde(flatten)]
    types: TypeMeta,
    metadata: &'a ObjectMeta,
    status: &'a ExecutionStatus,
}

/// All that is needed of the answer to an [`Update`].
#[derive(Deserialize)]
struct Written {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl StatusWriter {
    pub fn new(client: Client, execution: &Execution) -> Self {
        Self {
            api: Api::namespaced(client, &execution.namespace().unwrap_or_default()),
            name: execution.name_any(),
            metadata: to_send(execution.metadata.clone()),
            own_pods: execution
                .status
                .iter()
                .filter_map(|status| status.pod.clone())
                .collect(),
            is_cancelled: execution.spec.cancel,
            rival: None,
        }
    }

    /// Writes the claim in `status`. Gives `None`, and writes nothing, if the run was cancelled first:
    /// whoever cancels an Execution that names no Pod may rely on its code never running.
    pub async fn claim(&mut self, status: &ExecutionStatus) -> Result<Option<Claim>, Superseded> {
        // After a write whose answer was lost, the Pod's name in the status normally proves that it went through.
        // But every leader would name the same Pod for a session that continues. There the name proves nothing,
        // so it is taken for another leader's claim and no code is sent.
        let is_shared = status.session.is_some_and(|session| session.continued);
        self.own_pods
            .extend(status.pod.clone().filter(|_| !is_shared));
        let is_claimed = self.persist(status, true).await?;
        self.own_pods
            .extend(status.pod.clone().filter(|_| is_shared && is_claimed));
        Ok(is_claimed.then_some(Claim(())))
    }

    /// Writes the final status. It retries for as long as the API server fails, since the result exists nowhere else.
    pub async fn finish(&mut self, status: &ExecutionStatus) -> Result<(), Superseded> {
        self.persist(status, false).await.map(drop)
    }

    /// A writer for [`Self::finish_if_abandoned`], if another leader has claimed the Execution.
    pub fn contested(&self) -> Option<Self> {
        self.rival.as_ref().map(|_| self.clone())
    }

    /// Waits until the other leader must have exited. If this replica still runs then, it is the real leader,
    /// and nobody else will finish the Execution.
    pub async fn finish_if_abandoned(mut self, verdict: Verdict) {
        tokio::time::sleep(RIVAL_TIME).await;
        // This brings `rival` up to date, with any output that the other leader went on to record.
        let _ = self.read_again(&ExecutionStatus::default()).await;
        let mut status = self.rival.take().unwrap_or_default();
        self.own_pods.extend(status.pod.clone());
        verdict.finalize(Vec::new(), &mut status);
        let _ = self.finish(&status).await;
    }

    /// Tries once, for progress that a later write would replace anyway. Says whether it was written.
    pub async fn write_once(&mut self, status: &ExecutionStatus) -> bool {
        let is_written = self.write(status).await.is_ok();
        if !is_written {
            let _ = self.read_again(status).await;
        }
        is_written
    }

    async fn persist(
        &mut self,
        status: &ExecutionStatus,
        unless_cancelled: bool,
    ) -> Result<bool, Superseded> {
        let backoff = ExponentialBuilder::new()
            .with_min_delay(FIRST_RETRY)
            .with_max_delay(LAST_RETRY);
        let mut delays = backoff.without_max_times().build();
        while !(unless_cancelled && self.is_cancelled) {
            let Err(error) = self.write(status).await else {
                return Ok(true);
            };
            if is_unwritable(&error) {
                // It could never end, and so never expire.
                warn!(
                    name = self.name,
                    "deleting an Execution that has no room for a status"
                );
                let this_one = Preconditions {
                    uid: self.metadata.uid.clone(),
                    resource_version: None,
                };
                let _ = timed(
                    self.api
                        .delete(&self.name, &DeleteParams::default().preconditions(this_one)),
                )
                .await;
            }
            if !matches!(client::code(&error), Some(404 | 409)) {
                warn!(
                    name = self.name,
                    code = client::code(&error),
                    "cannot write an Execution's status"
                );
                tokio::time::sleep(delays.next().unwrap_or(LAST_RETRY)).await;
            }
            if self.read_again(status).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// An update costs the API server less than a patch. It keeps the stored spec, which can be large and is left out.
    async fn write(&mut self, status: &ExecutionStatus) -> kube::Result<()> {
        let update = Update {
            types: TypeMeta::resource::<Execution>(),
            metadata: &self.metadata,
            status,
        };
        let body = serde_json::to_vec(&update).map_err(kube::Error::SerdeError)?;
        let mut request = Request::new(self.api.resource_url())
            .replace_subresource("status", &self.name, &PostParams::default(), body)
            .map_err(kube::Error::BuildRequest)?;
        request.headers_mut().insert(ACCEPT, ONLY_METADATA);
        let written: Written = timed(Client::from(self.api.clone()).request(request)).await?;
        self.metadata.resource_version = Some(written.metadata.resource_version);
        Ok(())
    }

    /// Catches up with the object. Gives true if it already has the final `status`: the answer to that write was lost.
    async fn read_again(&mut self, status: &ExecutionStatus) -> Result<bool, Superseded> {
        let Ok(found) = timed(self.api.get_opt(&self.name)).await else {
            tokio::time::sleep(FIRST_RETRY).await;
            return Ok(false);
        };
        let found = found
            .filter(|found| found.uid() == self.metadata.uid)
            .ok_or(Superseded)?;
        let theirs = found.status.clone().unwrap_or_default();
        if theirs.outcome.is_some() {
            let is_ours = (theirs.outcome, theirs.queued_ms, theirs.duration_ms)
                == (status.outcome, status.queued_ms, status.duration_ms);
            return if is_ours { Ok(true) } else { Err(Superseded) };
        }
        if (theirs.pod.as_ref()).is_some_and(|pod| !self.own_pods.contains(pod)) {
            self.rival = Some(Box::new(theirs));
            return Err(Superseded);
        }
        (self.metadata, self.is_cancelled) = (to_send(found.metadata), found.spec.cancel);
        Ok(false)
    }
}

/// The API server ignores the `managedFields` of a status update.
fn to_send(metadata: ObjectMeta) -> ObjectMeta {
    ObjectMeta {
        managed_fields: None,
        ..metadata
    }
}

/// etcd's refusal reaches clients as an internal error, known only by its text.
fn is_unwritable(error: &kube::Error) -> bool {
    let reason = client::reason(error);
    client::code(error) == Some(413)
        || reason.contains("request is too large")
        || reason.contains("larger than max")
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::client::Body;
    use kube::core::Status;
    use sandglass_crds::{ExecutionSpec, SessionStatus};
    use serde_json::json;

    use super::*;

    /// Claims with `status`, against a server that fails the first write and then shows that very status.
    async fn claim_after_a_failure(code: u16, status: ExecutionStatus) -> Result<bool, Superseded> {
        let mut execution = Execution::new("run", ExecutionSpec::default());
        execution.metadata.namespace = Some("team".into());
        execution.metadata.resource_version = Some("1".into());
        let stored = json!(Execution {
            status: Some(status.clone()),
            ..execution.clone()
        });
        let mut failure = Some((code, json!(Status::failure("no", "Failed").with_code(code))));
        let server = tower::service_fn(move |_: http::Request<Body>| {
            let (code, body) = failure.take().unwrap_or((200, stored.clone()));
            let response = http::Response::builder()
                .status(code)
                .body(Body::from(body.to_string().into_bytes()));
            std::future::ready(Ok::<_, Infallible>(response.unwrap()))
        });
        StatusWriter::new(Client::new(server, "team"), &execution)
            .claim(&status)
            .await
            .map(|claim| claim.is_some())
    }

    #[tokio::test]
    async fn a_sessions_pod_in_the_status_is_no_proof_of_ones_own_claim() {
        let own = ExecutionStatus {
            pod: Some("pod".into()),
            ..ExecutionStatus::default()
        };
        let session = Some(SessionStatus {
            continued: true,
            alive: false,
        });
        for code in [409, 504] {
            assert!(claim_after_a_failure(code, own.clone()).await.unwrap());
            assert!(
                claim_after_a_failure(
                    code,
                    ExecutionStatus {
                        session,
                        ..own.clone()
                    }
                )
                .await
                .is_err()
            );
        }
    }
}
