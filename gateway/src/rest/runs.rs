//! Starting, collecting and cancelling a run.

use std::{sync::Arc, time::Instant};

use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State},
    response::{IntoResponse, Response},
};
use http::{HeaderMap, StatusCode, header::LOCATION};
use sandglass_core::{
    Error, ErrorKind,
    runs::{Cursor, DEFAULT_WAIT_SECONDS, RunReport, RunRequest, WaitRequest, Waiter},
};
use sandglass_crds::Outcome;
use sandglass_process::continue_trace;
use serde::Deserialize;
use serde_json::Value;
use tracing::{Instrument, info_span};
use utoipa::IntoParams;

use super::problem::Problem;
use crate::{
    app::App,
    http::{Admitted, status_of},
    wire::{
        arguments::Arguments,
        background,
        call::Call,
        output::without_nulls,
        run_input,
        run_output::{RunOutput, is_ok},
        runners::Listing,
    },
};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WaitQuery {
    /// How long to wait for the run's end, up to 300. The default is not to wait, and 25 suits most clients.
    #[param(maximum = 300)]
    wait_seconds: Option<u64>,
    /// The last reply's `cursor`, to get only the output since then.
    cursor: Option<String>,
}

/// Run code
#[utoipa::path(
    post,
    path = "/v1/runs",
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, description = "The same as `idempotency_key`.")),
    request_body(content = ref("#/components/schemas/RunRequest"), content_type = "application/json"),
    responses(
        (status = 200, description = "The run has ended. A program that failed is a 200 too.", body = ref("#/components/schemas/RunResult"), content_type = "application/json"),
        (status = 202, description = "A background run that has not ended.", headers(("Location" = String, description = "Where to get the run.")), body = ref("#/components/schemas/RunResult"), content_type = "application/json"),
    ),
)]
pub async fn execute_code(
    State(app): State<Arc<App>>,
    Admitted { requester, permit }: Admitted,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Response> {
    let started = Instant::now();
    let body = app
        .requests
        .read(&permit, body)
        .await
        .map_err(IntoResponse::into_response)?;
    let json = body.slice_ref(body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&body));
    let arguments =
        Arguments::parse(&json).map_err(|error| Problem::from(error).into_response())?;
    drop((body, json));

    let span = info_span!(parent: None, "POST /v1/runs", otel.kind = "server", sandglass.caller = requester.caller.name);
    continue_trace(
        &span,
        headers
            .get("traceparent")
            .and_then(|value| value.to_str().ok()),
    );
    let waiter = Waiter::default();
    // This future is dropped if the client leaves. The call goes on in its own task, to cancel its run.
    let _on_leaving = waiter.disconnected.clone().drop_guard();
    let call = Call::new(app.clone(), requester, arguments, waiter);
    let run = run_input::run(call, move |call, request| {
        background::read(call, request)?;
        read_idempotency_key(&headers, request)
    });
    let report = app
        .calls
        .spawn(run.instrument(span))
        .await
        .map_err(|error| {
            Problem::from(Error::new(ErrorKind::Internal, "The call failed.").caused_by(error))
                .into_response()
        })?;
    app.metrics.count_call(
        "POST /v1/runs",
        !is_ok(&report) && !report.is_running(),
        started.elapsed(),
    );
    Ok(refusal(&report).map_or_else(|| result(&report), IntoResponse::into_response))
}

/// Get or wait for a run
///
/// Gives the whole result of a run that has ended. Otherwise the outcome is Running, with the new output. A
/// background run's result is kept for an hour after it ends.
#[utoipa::path(
    get,
    path = "/v1/runs/{execution}",
    params(("execution" = String, Path, description = "The name that execute_code gave."), WaitQuery),
    responses((status = 200, description = "The run.", body = ref("#/components/schemas/RunResult"), content_type = "application/json")),
)]
pub async fn wait_for_run(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Path(execution): Path<String>,
    Query(query): Query<WaitQuery>,
) -> Result<Json<Value>, Problem> {
    let request = WaitRequest {
        execution: &execution,
        cursor: cursor(query.cursor.as_deref())?,
        seconds: query.wait_seconds.unwrap_or(0),
        until_output: false,
    };
    let report = app
        .runs
        .wait(&admitted.requester, request, Waiter::default())
        .await?;
    Ok(Json(without_nulls(&RunOutput::of(&report))))
}

/// Cancel a run
///
/// Stops a run, and gives its final result with the output so far.
#[utoipa::path(
    post,
    path = "/v1/runs/{execution}/cancel",
    params(("execution" = String, Path, description = "The name that execute_code gave.")),
    responses(
        (status = 200, description = "The run has ended.", body = ref("#/components/schemas/RunResult"), content_type = "application/json"),
        (status = 202, description = "It has yet to stop.", body = ref("#/components/schemas/RunResult"), content_type = "application/json"),
    ),
)]
pub async fn cancel_run(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Path(execution): Path<String>,
) -> Result<Response, Problem> {
    let cancelled = app.runs.cancel(
        &admitted.requester,
        &execution,
        DEFAULT_WAIT_SECONDS,
        Waiter::default(),
    );
    Ok(result(&cancelled.await?))
}

/// List languages
///
/// Lists the languages that execute_code can run, with their versions and installed packages, and the limits.
#[utoipa::path(
    get,
    path = "/v1/runners",
    responses((status = 200, description = "The languages.", body = ref("#/components/schemas/Runners"), content_type = "application/json")),
)]
pub async fn list_runners(State(app): State<Arc<App>>, admitted: Admitted) -> Json<Value> {
    Json(without_nulls(&Listing::of(
        &app.catalog.offer(&admitted.requester),
    )))
}

pub fn cursor(given: Option<&str>) -> Result<Cursor, Error> {
    given
        .filter(|text| !text.is_empty())
        .map_or(Ok(Cursor::default()), str::parse)
}

fn read_idempotency_key(headers: &HeaderMap, request: &mut RunRequest) -> Result<(), Error> {
    let Some(value) = headers.get("idempotency-key") else {
        return Ok(());
    };
    // The header's specification puts the key in quotes, and most clients do not.
    let key = str::from_utf8(value.as_bytes())
        .ok()
        .map(|key| key.trim_matches('"'))
        .filter(|key| !key.is_empty());
    let key = key.ok_or_else(|| {
        Error::invalid("The header `Idempotency-Key` must be UTF-8, and not empty.")
    })?;
    if request.idempotency_key.get_or_insert_with(|| key.into()) != key {
        return Err(Error::invalid(
            "`Idempotency-Key` and `idempotency_key` disagree. Send only one.",
        ));
    }
    Ok(())
}

fn result(report: &RunReport) -> Response {
    let body = Json(without_nulls(&RunOutput::of(report)));
    match report.execution.as_ref().filter(|_| report.is_running()) {
        Some(name) => (
            StatusCode::ACCEPTED,
            [(LOCATION, format!("/v1/runs/{name}"))],
            body,
        )
            .into_response(),
        None => body.into_response(),
    }
}

/// The problem, for a run whose code was not run.
fn refusal(report: &RunReport) -> Option<Problem> {
    let retry_after_seconds = report.status.retry_after_seconds;
    let status = match (report.refusal, report.outcome()?) {
        (Some(kind), _) => status_of(kind),
        (None, Outcome::Rejected) => StatusCode::UNPROCESSABLE_ENTITY,
        (None, Outcome::Unavailable) if retry_after_seconds.is_some() => {
            StatusCode::TOO_MANY_REQUESTS
        }
        (None, Outcome::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
        (None, _) => return None,
    };
    let mut problem = Problem::new(status, report.message().unwrap_or_default());
    problem.outcome = Some(report.outcome_name());
    problem.execution.clone_from(&report.execution);
    problem.retry_after_seconds = retry_after_seconds.or(problem.retry_after_seconds);
    Some(problem)
}
