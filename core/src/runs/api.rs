//! The few calls that the gateway makes on Executions, each with a deadline.

use std::{collections::BTreeMap, error::Error as _, io, time::Duration};

use futures::{Stream, StreamExt};
use jiff::Timestamp;
use kube::{
    Api, Client, Resource,
    api::{
        GetParams, ListParams, ObjectMeta, Patch, PatchParams, PostParams, WatchEvent, WatchParams,
    },
    core::Request,
};
use sandglass_crds::{Execution, ExecutionStatus, WorkspaceRef, names};
use serde::Deserialize;
use serde_json::{Value, json};

const DEADLINE: Duration = Duration::from_secs(4);

/// An Execution without its code and input, which are skipped as they are parsed.
#[derive(Deserialize, Clone, Debug, Default)]
#[serde(default)]
pub struct Observed {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: ExecutionStatus,
}

#[derive(Deserialize, Clone, Debug, Default)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub resource_version: String,
    pub creation_timestamp: Option<Timestamp>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize, Clone, Debug, Default)]
#[serde(default)]
pub struct Spec {
    pub language: String,
    pub caller: Option<String>,
    pub user: Option<String>,
    pub background: bool,
    pub workspace: Option<WorkspaceRef>,
    pub cancel: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{}", .0.message)]
    Status(Box<kube::core::Status>),
    #[error("{0}")]
    Transport(Box<kube::Error>),
    #[error("no answer within {} s", DEADLINE.as_secs())]
    Timeout,
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status(status),
            other => Self::Transport(Box::new(other)),
        }
    }
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        kube::Error::BuildRequest(error).into()
    }
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status(status) = self {
            Some(status.code)
        } else {
            None
        }
    }

    /// Whether a write that failed this way is known to have changed nothing.
    pub fn had_no_effect(&self) -> bool {
        match self {
            Self::Status(status) => (400..500).contains(&status.code),
            Self::Transport(error) => {
                std::iter::successors(error.source(), |&cause| cause.source())
                    .filter_map(|cause| cause.downcast_ref::<io::Error>())
                    .any(|cause| cause.kind() == io::ErrorKind::ConnectionRefused)
            }
            Self::Timeout => false,
        }
    }
}

pub async fn in_time<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    Ok(tokio::time::timeout(DEADLINE, call)
        .await
        .map_err(|_| ApiError::Timeout)??)
}

/// The Executions of one namespace.
#[derive(Clone)]
pub struct Executions {
    client: Client,
    requests: Request,
    typed: Api<Execution>,
}

impl Executions {
    pub fn new(client: &Client, namespace: &str) -> Self {
        Self {
            client: client.clone(),
            requests: Request::new(Execution::url_path(&(), Some(namespace))),
            typed: Api::namespaced(client.clone(), namespace),
        }
    }

    pub async fn create(&self, execution: &Execution) -> Result<(), ApiError> {
        in_time(self.typed.create(&Default::default(), execution))
            .await
            .map(drop)
    }

    /// Asks whether a create would be admitted, and stores nothing.
    pub async fn dry_run_create(&self, execution: &Execution) -> Result<(), ApiError> {
        let dry_run = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        in_time(self.typed.create(&dry_run, execution))
            .await
            .map(drop)
    }

    pub async fn get(&self, name: &str) -> Result<Observed, ApiError> {
        in_time(
            self.client
                .request(self.requests.get(name, &GetParams::default())?),
        )
        .await
    }

    /// Gives the Execution as it was at the moment of the cancel.
    pub async fn cancel(&self, name: &str) -> Result<Observed, ApiError> {
        self.patch(name, json!({"spec": {"cancel": true}})).await
    }

    /// Makes the operator keep a finished Execution for another minute.
    pub async fn mark_retried(&self, name: &str) -> Result<Observed, ApiError> {
        let annotations = json!({names::RETRIED_ANNOTATION: Timestamp::now()});
        self.patch(name, json!({"metadata": {"annotations": annotations}}))
            .await
    }

    async fn patch(&self, name: &str, changes: Value) -> Result<Observed, ApiError> {
        let patch = Patch::Merge(changes);
        in_time(
            self.client
                .request(self.requests.patch(name, &PatchParams::default(), &patch)?),
        )
        .await
    }

    pub async fn names(&self, label_selector: &str) -> Result<Vec<String>, ApiError> {
        let found = self.metadata(label_selector).await?;
        Ok(found.into_iter().filter_map(|it| it.name).collect())
    }

    pub async fn metadata(&self, label_selector: &str) -> Result<Vec<ObjectMeta>, ApiError> {
        let selected = ListParams::default().labels(label_selector);
        let list = in_time(self.typed.list_metadata(&selected)).await?;
        Ok(list.into_iter().map(|it| it.metadata).collect())
    }

    /// A resource version for the present, from a list that selects nothing.
    pub async fn now(&self) -> Result<String, ApiError> {
        let list = in_time(
            self.typed
                .list_metadata(&ListParams::default().fields("metadata.name=-")),
        )
        .await?;
        Ok(list.metadata.resource_version.unwrap_or_default())
    }

    pub async fn watch(
        &self,
        version: &str,
        seconds: u32,
    ) -> Result<impl Stream<Item = Result<WatchEvent<Observed>, ApiError>> + use<>, ApiError> {
        let request = self
            .requests
            .watch(&WatchParams::default().timeout(seconds), version)?;
        Ok(in_time(self.client.request_events(request))
            .await?
            .map(|event| Ok(event?)))
    }
}
