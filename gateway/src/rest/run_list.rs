//! The list of runs.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Query, State},
};
use sandglass_core::runs::{self, RUNNING};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{page::Paging, problem::Problem};
use crate::{app::App, http::Admitted, wire::output::without_nulls};

/// A page of runs.
#[derive(Serialize, ToSchema)]
struct RunList {
    /// The newest first.
    runs: Vec<RunSummary>,
    /// Present when there are more.
    next_cursor: Option<String>,
}

/// A run, without its output.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RunSummary {
    /// Its name.
    execution: String,
    /// The language that it runs in.
    language: String,
    /// How it ended, or Running.
    outcome: String,
    /// Whether it was started with `background`.
    background: bool,
    /// Its conversation.
    #[serde(rename = "conversation_id")]
    conversation_id: Option<String>,
    /// When it was started, in RFC 3339.
    created_at: String,
    /// The program's exit code, if it exited.
    exit_code: Option<i32>,
    /// How long the program ran, once it has ended.
    duration_ms: Option<u64>,
}

/// List runs
///
/// Lists the runs that go on, and those that ended lately.
#[utoipa::path(
    get,
    path = "/v1/runs",
    params(Paging),
    responses((status = 200, description = "A page of runs.", body = RunList)),
)]
pub async fn list_runs(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Query(paging): Query<Paging>,
) -> Result<Json<Value>, Problem> {
    let page = app
        .runs
        .list(&admitted.requester, paging.cursor(), paging.limit()?)
        .await?;
    let runs = page.runs.into_iter().map(RunSummary::from).collect();
    Ok(Json(without_nulls(&RunList {
        runs,
        next_cursor: page.next_cursor,
    })))
}

impl From<runs::RunSummary> for RunSummary {
    fn from(run: runs::RunSummary) -> Self {
        Self {
            execution: run.execution,
            language: run.language,
            outcome: run
                .status
                .outcome
                .map_or(RUNNING.into(), |outcome| outcome.to_string()),
            background: run.is_background,
            conversation_id: run.conversation,
            created_at: run.created.to_string(),
            exit_code: run.status.exit_code,
            duration_ms: run.status.duration_ms,
        }
    }
}
