//! Bounds what requests can hold of this process: how many are in flight, and their bytes in memory.
//!
//! Limits on runs are the operator's, since they must hold over all replicas. These only protect a replica.
//! A caller may have half of each, so that its flood leaves room for the others.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures::StreamExt;
use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use sandglass_core::Caller;
use sandglass_crds::{Limits, MIB};

use super::refusal::Refusal;

const MAX_IN_FLIGHT: usize = 1024;
const MAX_IN_FLIGHT_PER_CALLER: usize = 512;
/// Bodies up to this size draw on no shared budget, so uploads cannot hold up ordinary calls.
const SMALL_BODY_BYTES: usize = 32 * 1024;
/// How many largest bodies may be in memory at once.
const LARGE_BODIES: usize = 4;
const LARGE_BODIES_PER_CALLER: usize = 2;
const BODY_DEADLINE: Duration = Duration::from_secs(120);

type Shares = Arc<Mutex<HashMap<Caller, Share>>>;

/// What a caller with requests in flight holds.
struct Share {
    requests: usize,
    memory: Arc<Semaphore>,
}

pub struct RequestLimits {
    in_flight: Shares,
    max_body_bytes: usize,
    memory: Arc<Semaphore>,
}

/// A place among the requests in flight, given back when dropped.
pub struct RequestPermit {
    in_flight: Shares,
    caller: Caller,
    memory: Arc<Semaphore>,
}

/// A body that gives its bytes back to the budget when the last slice of it is dropped.
struct Charged {
    bytes: Vec<u8>,
    /// From the caller's share, and from the whole.
    permits: [Option<OwnedSemaphorePermit>; 2],
}

impl RequestLimits {
    /// Has room for the largest upload in base64 with line breaks, or the largest request with every byte escaped.
    pub fn within(limits: &Limits) -> Self {
        let upload = u64::from(limits.tool_upload_mb) * MIB * 3 / 2;
        Self::new(
            usize::try_from(upload)
                .unwrap_or(usize::MAX)
                .max(limits.request_bytes * 8),
        )
    }

    fn new(max_body_bytes: usize) -> Self {
        let memory = Arc::new(Semaphore::new(max_body_bytes * LARGE_BODIES));
        Self {
            in_flight: Shares::default(),
            max_body_bytes,
            memory,
        }
    }

    pub fn enter(&self, caller: &Caller) -> Result<RequestPermit, Refusal> {
        let mut shares = self
            .in_flight
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if shares
            .get(caller)
            .is_some_and(|share| share.requests >= MAX_IN_FLIGHT_PER_CALLER)
        {
            let cause =
                format!("A caller may have at most {MAX_IN_FLIGHT_PER_CALLER} requests in flight.");
            return Err(Refusal::busy(StatusCode::TOO_MANY_REQUESTS, &cause));
        }
        if shares.values().map(|share| share.requests).sum::<usize>() >= MAX_IN_FLIGHT {
            let cause = format!("This gateway has {MAX_IN_FLIGHT} requests in flight.");
            return Err(Refusal::busy(StatusCode::SERVICE_UNAVAILABLE, &cause));
        }
        let share = shares.entry(caller.clone()).or_insert_with(|| Share {
            requests: 0,
            memory: Arc::new(Semaphore::new(
                self.max_body_bytes * LARGE_BODIES_PER_CALLER,
            )),
        });
        share.requests += 1;
        Ok(RequestPermit {
            in_flight: self.in_flight.clone(),
            caller: caller.clone(),
            memory: share.memory.clone(),
        })
    }

    pub async fn read(&self, permit: &RequestPermit, body: Body) -> Result<Bytes, Refusal> {
        tokio::time::timeout(BODY_DEADLINE, self.collect(permit, body))
            .await
            .unwrap_or_else(|_| {
                let message = format!(
                    "The request body did not arrive within {} s.",
                    BODY_DEADLINE.as_secs()
                );
                Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, message))
            })
    }

    async fn collect(&self, permit: &RequestPermit, body: Body) -> Result<Bytes, Refusal> {
        let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
        let mut kept = if declared > self.max_body_bytes {
            Err(self.too_large())
        } else {
            Ok(Charged {
                bytes: Vec::with_capacity(declared),
                permits: [None, None],
            })
        };
        // A client that is still sending when the connection closes sees a reset and not the reason, so a
        // refused body is read and dropped, within reason.
        let patience = self.max_body_bytes * 4;
        let (mut chunks, mut seen) = (body.into_data_stream(), 0);
        while declared.max(seen) <= patience
            && let Some(chunk) = chunks.next().await
        {
            let chunk = chunk.map_err(|error| {
                Refusal::new(
                    StatusCode::BAD_REQUEST,
                    format!("The request body was cut short: {error}."),
                )
            })?;
            seen += chunk.len();
            kept = kept.and_then(|body| self.append(permit, body, &chunk));
        }
        kept.map(Bytes::from_owner)
    }

    fn append(
        &self,
        permit: &RequestPermit,
        mut body: Charged,
        chunk: &[u8],
    ) -> Result<Charged, Refusal> {
        let size = body.bytes.len() + chunk.len();
        if size > self.max_body_bytes {
            return Err(self.too_large());
        }
        if size > SMALL_BODY_BYTES {
            let wanted = u32::try_from(chunk.len()).unwrap_or(u32::MAX);
            for (budget, held) in [&permit.memory, &self.memory]
                .into_iter()
                .zip(&mut body.permits)
            {
                let more = budget.clone().try_acquire_many_owned(wanted).map_err(|_| {
                    Refusal::busy(
                        StatusCode::SERVICE_UNAVAILABLE,
                        "Too many large requests are in flight.",
                    )
                })?;
                match held {
                    Some(held) => held.merge(more),
                    None => *held = Some(more),
                }
            }
        }
        body.bytes.extend_from_slice(chunk);
        Ok(body)
    }

    fn too_large(&self) -> Refusal {
        let message = format!(
            "The request is larger than the limit of {} MiB. Send a large file with \
             PUT /conversations/{{id}}/files/{{name}}.",
            self.max_body_bytes >> 20
        );
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for RequestPermit {
    fn drop(&mut self) {
        let mut shares = self
            .in_flight
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        match shares.get_mut(&self.caller) {
            Some(share) if share.requests > 1 => share.requests -= 1,
            _ => drop(shares.remove(&self.caller)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn caller(name: &str) -> Caller {
        Caller {
            name: name.to_owned(),
            namespace: "team".to_owned(),
        }
    }

    #[test]
    fn one_callers_flood_leaves_room_for_another() {
        let request_limits = RequestLimits::new(MIB);
        let fill = |name| {
            std::iter::from_fn(|| request_limits.enter(&caller(name)).ok()).collect::<Vec<_>>()
        };
        let flood = fill("flood");
        assert_eq!(flood.len(), MAX_IN_FLIGHT_PER_CALLER);
        let others = fill("other");
        assert_eq!(flood.len() + others.len(), MAX_IN_FLIGHT);
        assert!(request_limits.enter(&caller("third")).is_err());
        drop((flood, others));
        assert!(request_limits.in_flight.lock().unwrap().is_empty());
    }

    #[tokio::test]
    async fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
        let request_limits = RequestLimits::new(MIB);
        let [a, b, c] = ["a", "b", "c"].map(|name| request_limits.enter(&caller(name)).unwrap());
        let read = |permit, size| request_limits.read(permit, Body::from(vec![b' '; size]));
        let first = [read(&a, MIB).await.unwrap(), read(&a, MIB).await.unwrap()];
        assert!(
            read(&a, MIB)
                .await
                .unwrap_err()
                .body()
                .to_string()
                .contains("Retry")
        );
        let _second = [read(&b, MIB).await.unwrap(), read(&b, MIB).await.unwrap()];
        assert!(read(&c, MIB).await.is_err());
        assert!(read(&a, SMALL_BODY_BYTES).await.is_ok());
        drop(first);
        assert!(read(&a, MIB).await.is_ok());
    }

    #[tokio::test]
    async fn an_endless_body_is_refused_with_the_limit() {
        let endless = futures::stream::repeat_with(|| Ok::<_, std::io::Error>(vec![b' '; 65_536]));
        let request_limits = RequestLimits::new(MIB);
        let permit = request_limits.enter(&caller("a")).unwrap();
        let refusal = request_limits
            .read(&permit, Body::from_stream(endless))
            .await
            .unwrap_err();
        assert!(refusal.body().to_string().contains("limit of 1 MiB"));
    }
}
