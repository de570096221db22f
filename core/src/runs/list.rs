//! Lists the requester's runs, for as long as their Executions are kept.

use std::{cmp::Reverse, collections::BTreeMap};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use kube::{Client, api::ObjectMeta};
use sandglass_crds::{
    ExecutionStatus, Principal,
    names::{OWNER_LABEL, WORKSPACE_LABEL},
};
use sandglass_store::{Owner, WorkspaceId};

use super::{
    api::{ApiError, Executions},
    service::Runs,
};
use crate::{
    caller::Requester,
    error::{Error, ErrorKind},
};

const READS_AT_ONCE: usize = 4;

pub struct RunPage {
    /// The newest first.
    pub runs: Vec<RunSummary>,
    pub next_cursor: Option<String>,
}

pub struct RunSummary {
    pub execution: String,
    pub language: String,
    pub conversation: Option<String>,
    pub is_background: bool,
    pub created: Timestamp,
    pub status: ExecutionStatus,
}

/// The labels that a run is found by. They hold hashes, as an id may be any text.
pub(super) fn labels(
    principal: &Principal,
    conversation: Option<&str>,
) -> BTreeMap<String, String> {
    let workspace = conversation.map(|id| {
        (
            WORKSPACE_LABEL.into(),
            WorkspaceId::of(principal, id).to_string(),
        )
    });
    [(OWNER_LABEL.into(), principal.id())]
        .into_iter()
        .chain(workspace)
        .collect()
}

/// The Executions that have those labels.
pub(crate) async fn find_runs(
    client: &Client,
    principal: &Principal,
    conversation: Option<&str>,
) -> Result<Vec<ObjectMeta>, Error> {
    let labels = labels(principal, conversation);
    let selector: Vec<_> = labels
        .iter()
        .map(|(label, value)| format!("{label}={value}"))
        .collect();
    let api = Executions::new(client, &principal.tenant.namespace);
    api.metadata(&selector.join(",")).await.map_err(unlisted)
}

impl Runs {
    pub async fn list(
        &self,
        requester: &Requester,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<RunPage, Error> {
        let principal = requester.admitted(&self.catalog.settings.allowances)?;
        let api = Executions::new(&self.submitter.client, &principal.tenant.namespace);
        let found = find_runs(&self.submitter.client, &principal, requester.conversation()).await?;

        // A run's place is its time and then its name, as one text that sorts in that order.
        let places = found.into_iter().filter_map(|it| {
            let name = it.name?;
            Some((
                format!("{:012}-{name}", it.creation_timestamp?.0.as_second()),
                name,
            ))
        });
        let mut page: Vec<_> = places
            .filter(|(place, _)| cursor.is_none_or(|last| place.as_str() < last))
            .collect();
        page.sort_unstable_by_key(|(place, _)| Reverse(place.clone()));
        let has_more = page.len() > limit;
        page.truncate(limit);
        let next_cursor = page
            .last()
            .filter(|_| has_more)
            .map(|(place, _)| place.clone());

        let (api, principal) = (&api, &principal);
        let summary = |(_, name): (String, String)| async move {
            let seen = match api.get(&name).await {
                Err(error) if error.code() == Some(404) => return Ok(None),
                other => other.map_err(unlisted)?,
            };
            // Anyone with kubectl can copy a label.
            let is_own = seen.belongs_to(requester)
                && !self
                    .erasures
                    .is_pending(Owner::of(principal), seen.workspace(principal));
            Ok::<_, Error>(is_own.then(|| RunSummary {
                execution: name,
                language: seen.spec.language,
                conversation: seen.spec.workspace.map(|it| it.id),
                is_background: seen.spec.background,
                created: seen.metadata.creation_timestamp.unwrap_or_default(),
                status: seen.status,
            }))
        };
        let runs: Vec<_> = stream::iter(page)
            .map(summary)
            .buffered(READS_AT_ONCE)
            .try_collect()
            .await?;
        Ok(RunPage {
            runs: runs.into_iter().flatten().collect(),
            next_cursor,
        })
    }
}

fn unlisted(error: ApiError) -> Error {
    Error::new(
        ErrorKind::Unavailable,
        format!("The runs could not be listed: {error}."),
    )
    .caused_by(error)
}
