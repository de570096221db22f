//! Kubernetes ServiceAccount tokens: the API server says whose a token is, and whether they may run code.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, TokenReviewStatus, UserInfo},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, Client, Resource, api::PostParams};
use sandglass_crds::{Execution, names::sha256_hex};
use tokio::sync::Semaphore;

use super::{
    denial::{bad_token, cannot_check},
    namespaces::Namespaces,
};
use crate::{
    caller::Caller,
    error::{Error, ErrorKind},
};

/// How long a revoked token or a removed binding may go on working.
const REMEMBER: Duration = Duration::from_secs(30);
const MAX_REMEMBERED: usize = 4096;
/// Anyone can send a made-up token, so this bounds the load that strangers can put on the API server.
const MAX_REVIEWS: usize = 8;
const DEADLINE: Duration = Duration::from_secs(10);

pub struct ServiceAccounts {
    client: Client,
    audience: String,
    namespaces: Namespaces,
    reviews: Semaphore,
    /// By the hash of the token.
    remembered: Mutex<HashMap<String, (Instant, Caller)>>,
}

impl ServiceAccounts {
    pub(super) fn new(client: Client, audience: &str, namespaces: Namespaces) -> Self {
        let reviews = Semaphore::new(MAX_REVIEWS);
        Self {
            client,
            audience: audience.to_owned(),
            namespaces,
            reviews,
            remembered: Mutex::default(),
        }
    }

    pub(super) async fn caller(&self, token: &str) -> Result<Caller, Error> {
        let hash = sha256_hex(token.as_bytes());
        if let Some(caller) = self.recall(&hash) {
            return Ok(caller);
        }
        let in_turn = async {
            let _turn = self.reviews.acquire().await;
            // A burst of calls has one token, which an earlier turn may have reviewed by now.
            if let Some(caller) = self.recall(&hash) {
                return Ok(caller);
            }
            let caller = self.review(token).await?;
            self.remember(hash, caller.clone());
            Ok(caller)
        };
        (tokio::time::timeout(DEADLINE, in_turn).await)
            .map_err(|_| cannot_check("the Kubernetes API did not answer in time"))?
    }

    fn recall(&self, hash: &str) -> Option<Caller> {
        let remembered = (self.remembered.lock()).unwrap_or_else(PoisonError::into_inner);
        let (at, caller) = remembered.get(hash)?;
        (at.elapsed() < REMEMBER).then(|| caller.clone())
    }

    fn remember(&self, hash: String, caller: Caller) {
        let mut remembered = (self.remembered.lock()).unwrap_or_else(PoisonError::into_inner);
        remembered.retain(|_, (at, _)| at.elapsed() < REMEMBER);
        if remembered.len() < MAX_REMEMBERED {
            remembered.insert(hash, (Instant::now(), caller));
        }
    }

    async fn review(&self, token: &str) -> Result<Caller, Error> {
        let spec = TokenReviewSpec {
            audiences: Some(vec![self.audience.clone()]),
            token: Some(token.into()),
        };
        let review = TokenReview {
            spec,
            ..TokenReview::default()
        };
        let review = Api::all(self.client.clone())
            .create(&PostParams::default(), &review)
            .await;
        let (user, own_namespace) = account(review.map_err(not_reviewed)?.status, &self.audience)?;
        let caller = self.namespaces.caller(
            user.username.clone().unwrap_or_default(),
            Some(&own_namespace),
        );

        let spec = SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            resource_attributes: Some(ResourceAttributes {
                verb: Some("create".into()),
                group: Some(Execution::group(&()).into()),
                resource: Some(Execution::plural(&()).into()),
                namespace: Some(caller.namespace.clone()),
                ..ResourceAttributes::default()
            }),
            ..SubjectAccessReviewSpec::default()
        };
        let review = SubjectAccessReview {
            spec,
            ..SubjectAccessReview::default()
        };
        let review = Api::all(self.client.clone())
            .create(&PostParams::default(), &review)
            .await;
        if review
            .map_err(not_reviewed)?
            .status
            .is_some_and(|status| status.allowed)
        {
            return Ok(caller);
        }
        Err(Error::new(
            ErrorKind::Forbidden,
            format!(
                "{} may not create executions.sandglass.dev in the namespace {}. Bind the chart's user role to it \
             there.",
                caller.name, caller.namespace
            ),
        ))
    }
}

fn not_reviewed(error: kube::Error) -> Error {
    tracing::warn!(%error, "cannot review a ServiceAccount token");
    cannot_check("the Kubernetes API did not review it").caused_by(error)
}

/// The ServiceAccount that a review vouches for, and its namespace.
fn account(status: Option<TokenReviewStatus>, audience: &str) -> Result<(UserInfo, String), Error> {
    let status = status.unwrap_or_default();
    // An authenticator that ignores audiences leaves them out of its answer.
    let for_us = status
        .audiences
        .iter()
        .flatten()
        .any(|given| given == audience);
    let user = status
        .user
        .filter(|_| for_us && status.authenticated == Some(true))
        .ok_or_else(|| {
            bad_token(format!(
                "Kubernetes does not accept it for the audience {audience:?}, or it has expired"
            ))
        })?;
    let namespace = (user.username.as_deref())
        .and_then(|name| name.strip_prefix("system:serviceaccount:")?.split_once(':'))
        .map(|(namespace, _)| namespace.to_owned())
        .ok_or_else(|| bad_token("it is not a ServiceAccount's"))?;
    Ok((user, namespace))
}

#[cfg(test)]
mod tests {
    use std::{
        convert::Infallible,
        sync::{
            Arc,
            atomic::{AtomicUsize, Ordering},
        },
    };

    use futures::future::try_join_all;
    use kube::client::Body;
    use serde_json::json;

    use super::*;

    #[tokio::test]
    async fn a_burst_of_calls_with_one_token_shares_its_reviews() {
        let bot = "system:serviceaccount:team:bot";
        let token_reviews = Arc::new(AtomicUsize::new(0));
        let counted = token_reviews.clone();
        let server = tower::service_fn(move |request: http::Request<Body>| {
            let status = if request.uri().path().ends_with("/tokenreviews") {
                counted.fetch_add(1, Ordering::Relaxed);
                json!({"authenticated": true, "audiences": ["sandglass"], "user": {"username": bot}})
            } else {
                json!({"allowed": true})
            };
            let body = json!({"metadata": {}, "spec": {}, "status": status}).to_string();
            let response = http::Response::new(Body::from(body.into_bytes()));
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let namespaces = Namespaces {
            release: "release".into(),
            by_caller: [].into(),
        };
        let accounts = ServiceAccounts::new(Client::new(server, "team"), "sandglass", namespaces);

        // No review starts until every call has looked for the token and is waiting for a turn.
        let turns = accounts.reviews.acquire_many(MAX_REVIEWS as u32).await;
        let mut burst = Box::pin(try_join_all((0..25).map(|_| accounts.caller("token"))));
        assert!(futures::poll!(&mut burst).is_pending());
        drop(turns);

        assert!(burst.await.unwrap().iter().all(|caller| caller.name == bot));
        let token_reviews = token_reviews.load(Ordering::Relaxed);
        assert!(token_reviews <= MAX_REVIEWS, "{token_reviews} reviews");
    }

    #[test]
    fn a_review_must_vouch_for_a_service_account_and_our_audience() {
        let bot = "system:serviceaccount:team:bot";
        for (authenticated, audiences, username, namespace) in [
            (true, json!(["sandglass"]), bot, Some("team")),
            (false, json!(["sandglass"]), bot, None),
            (true, json!(["api"]), bot, None),
            (true, json!(null), bot, None),
            (true, json!(["sandglass"]), "default", None),
        ] {
            let status = json!({"authenticated": authenticated, "audiences": audiences, "user": {"username": username}});
            let found = account(serde_json::from_value(status.clone()).unwrap(), "sandglass");
            assert_eq!(
                found.ok().map(|(_, namespace)| namespace).as_deref(),
                namespace,
                "{status}"
            );
        }
    }
}
