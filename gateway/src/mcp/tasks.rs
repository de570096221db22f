//! The tasks extension. A background run's Execution is the task, so any replica answers for it.

use jiff::Timestamp;
use rmcp::{
    ErrorData,
    model::{CreateTaskResult, DetailedTask, GetTaskResult, Task, TaskPayload, TaskStatus},
};
use sandglass_core::{
    Error, ErrorKind, Requester,
    runs::{Cursor, WaitRequest, Waiter},
};
use sandglass_crds::{BACKGROUND_KEEP_SECONDS, Outcome};

use super::tools::reply_to_run;
use crate::app::App;

const POLL_INTERVAL_MS: u64 = 2000;
/// How much of the newest output a working task shows.
const STATUS_BYTES: usize = 500;

pub fn created(execution: String) -> CreateTaskResult {
    let now = Timestamp::now();
    CreateTaskResult::new(task(execution, now, now))
}

pub async fn get(
    app: &App,
    requester: &Requester,
    execution: &str,
    is_structured: bool,
) -> Result<GetTaskResult, ErrorData> {
    let request = WaitRequest {
        execution,
        cursor: Cursor::default(),
        seconds: 0,
        until_output: false,
    };
    let waiter = Waiter {
        shows_images: true,
        ..Waiter::default()
    };
    let report = (app.runs.wait(requester, request, waiter).await).map_err(protocol_error)?;
    let (created, ended) = (
        report.created.unwrap_or_default(),
        report.status.completion_time.as_ref(),
    );
    let mut task = task(
        execution.to_owned(),
        created,
        ended.map_or_else(Timestamp::now, |time| time.0),
    );
    // It counts from the task's creation, so it is known only once the run has ended.
    task.ttl_ms = ended.map(|ended| {
        let took = ended.0.duration_since(created).as_secs().unsigned_abs();
        (took + u64::from(BACKGROUND_KEEP_SECONDS)) * 1000
    });
    let payload = match report.outcome() {
        None => {
            let output = report.stdout().trim_end();
            let newest =
                &output[output.ceil_char_boundary(output.len().saturating_sub(STATUS_BYTES))..];
            task.status_message = Some(newest.to_owned())
                .filter(|text| !text.is_empty())
                .or(report.message());
            TaskPayload::Working
        }
        Some(Outcome::Cancelled) => {
            task.status_message = report.message();
            TaskPayload::Cancelled
        }
        // A program that failed is a tool error, and so a completed task.
        Some(_) => {
            let result = reply_to_run(report, app.settings().gateway.list_all_tools)
                .into_result(is_structured);
            let result = serde_json::to_value(result).and_then(serde_json::from_value);
            TaskPayload::Completed {
                result: result.expect("a tool's result is a JSON object"),
            }
        }
    };
    Ok(GetTaskResult::new(DetailedTask::new(task, payload)))
}

pub async fn cancel(app: &App, requester: &Requester, execution: &str) -> Result<(), ErrorData> {
    let cancelled = app
        .runs
        .cancel(requester, execution, 0, Waiter::default())
        .await;
    cancelled.map(drop).map_err(protocol_error)
}

pub fn protocol_error(error: Error) -> ErrorData {
    match error.kind {
        ErrorKind::Unavailable | ErrorKind::Internal => {
            ErrorData::internal_error(error.message, None)
        }
        _ => ErrorData::invalid_params(error.message, None),
    }
}

fn task(execution: String, created: Timestamp, updated: Timestamp) -> Task {
    let [created, updated] = [created, updated].map(|time| format!("{time:.0}"));
    Task::new(execution, TaskStatus::Working, created, updated)
        .with_poll_interval_ms(POLL_INTERVAL_MS)
}
