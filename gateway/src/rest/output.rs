//! A run's output as server-sent events.

use std::{convert::Infallible, sync::Arc};

use axum::{
    extract::{Path, Query, State},
    response::sse::{Event, KeepAlive, Sse},
};
use futures::{Stream, StreamExt, stream};
use http::HeaderMap;
use sandglass_core::{
    Error,
    runs::{Cursor, RunReport, WaitRequest, Waiter},
};
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;

use super::{problem::Problem, runs::cursor};
use crate::{
    app::App,
    http::Admitted,
    wire::{output::without_nulls, run_output::RunOutput},
};

/// How soon a quiet stream notices that the gateway is stopping.
const WAIT_SECONDS: u64 = 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OutputQuery {
    /// Where to start: a reply's `cursor`, or an event's id. The `Last-Event-ID` header does the same.
    cursor: Option<String>,
}

struct Follower {
    app: Arc<App>,
    admitted: Admitted,
    execution: String,
    cursor: Cursor,
}

/// Stream a run's output
///
/// Server-sent events. Each `output` event has `stdout` and `stderr`, and the last event is `result`. If the stream
/// ends before that, connect again with the last event's id. A model should use wait_for_run instead.
#[utoipa::path(
    get,
    path = "/v1/runs/{execution}/output",
    params(("execution" = String, Path, description = "The name that execute_code gave."), OutputQuery),
    responses((status = 200, description = "The events.", content(("text/event-stream")))),
)]
pub async fn stream_output(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Path(execution): Path<String>,
    Query(query): Query<OutputQuery>,
    headers: HeaderMap,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>, Problem> {
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok());
    let cursor = cursor(resumed.or(query.cursor.as_deref()))?;
    let mut follower = Follower {
        app,
        admitted,
        execution,
        cursor,
    };
    // Before the reply begins, so that a run which does not exist is a 404.
    let (first, goes_on) = follower.next(0).await?;
    let rest = stream::unfold(goes_on.then_some(follower), async |follower| {
        let mut follower = follower.filter(|it| !it.app.calls.is_closed())?;
        let (events, goes_on) = follower.next(WAIT_SECONDS).await.ok()?;
        Some((stream::iter(events), goes_on.then_some(follower)))
    });
    let events = stream::iter(first).chain(rest.flatten());
    Ok(Sse::new(events.map(Ok)).keep_alive(KeepAlive::default()))
}

impl Follower {
    /// Waits for news. Gives its events, and whether the run goes on.
    async fn next(&mut self, seconds: u64) -> Result<(Vec<Event>, bool), Error> {
        let request = WaitRequest {
            execution: &self.execution,
            cursor: self.cursor,
            seconds,
            until_output: true,
        };
        let report = self
            .app
            .runs
            .wait(&self.admitted.requester, request, Waiter::default())
            .await?;
        let events = events(&report, self.cursor);
        self.cursor = report.cursor;
        Ok((events, report.is_running()))
    }
}

fn events(report: &RunReport, seen: Cursor) -> Vec<Event> {
    let [stdout, stderr] = match report.is_running() {
        true => [report.stdout(), report.stderr()].map(str::to_owned),
        // A final report has all of the output.
        false => seen.unseen(&report.status),
    };
    let output =
        (report.cursor != seen).then(|| ("output", json!({"stdout": stdout, "stderr": stderr})));
    let result = (!report.is_running()).then(|| ("result", without_nulls(&RunOutput::of(report))));
    let event = |(kind, data): (&str, serde_json::Value)| {
        Event::default()
            .event(kind)
            .id(report.cursor.to_string())
            .data(data.to_string())
    };
    output.into_iter().chain(result).map(event).collect()
}
