//! What the caller and its users have used.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Query, State},
};
use jiff::civil::Date;
use sandglass_core::workspaces::{self, UsageRequest};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{page::Paging, problem::Problem};
use crate::{app::App, http::Admitted, wire::output::without_nulls};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// The first day to count, as YYYY-MM-DD in UTC. The default is the first that is kept.
    #[param(value_type = Option<String>, format = Date)]
    from: Option<Date>,
    /// The last day to count. The default is today.
    #[param(value_type = Option<String>, format = Date)]
    to: Option<Date>,
}

/// The caller's use, which includes that of all its users, erased ones too. With a user named, only that user's.
#[derive(Serialize, ToSchema)]
struct UsageReport {
    total: Figures,
    /// The days with any use, oldest first.
    days: Vec<DayUsage>,
    /// A page of the users, in no particular order.
    users: Vec<UserUsage>,
    /// Present when there are more users.
    next_cursor: Option<String>,
}

/// One user's use.
#[derive(Serialize, ToSchema)]
struct UserUsage {
    /// The user's id.
    user: String,
    total: Figures,
    /// The days with any use, oldest first.
    days: Vec<DayUsage>,
}

/// The use over the whole period.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Figures {
    /// Runs that got a sandbox and have ended.
    runs: u64,
    /// Their CPU time.
    cpu_seconds: f64,
    /// The size of all files and packages now.
    stored_bytes: u64,
}

/// One day's use.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct DayUsage {
    /// The day, in UTC.
    #[schema(value_type = String, format = Date)]
    day: Date,
    /// Runs that got a sandbox, and ended on this day.
    runs: u64,
    /// Their CPU time.
    cpu_seconds: f64,
    /// The size of all files and packages, as last measured on this day or before.
    stored_bytes: u64,
}

/// Get usage
///
/// Runs, CPU time and stored bytes, by day and by user. A run is counted a few seconds after it ends.
#[utoipa::path(
    get,
    path = "/v1/usage",
    params(Period, Paging),
    responses((status = 200, description = "The usage.", body = UsageReport)),
)]
pub async fn get_usage(
    State(app): State<Arc<App>>,
    admitted: Admitted,
    Query(period): Query<Period>,
    Query(paging): Query<Paging>,
) -> Result<Json<Value>, Problem> {
    let request = UsageRequest {
        days: period.from.unwrap_or(Date::MIN)..=period.to.unwrap_or(Date::MAX),
        cursor: paging.cursor(),
        limit: paging.limit()?,
    };
    let report = app
        .workspaces()?
        .usage(&admitted.requester, request)
        .await?;
    let users = report.users.into_iter().map(|(user, usage)| UserUsage {
        user,
        total: total(&usage),
        days: days(&usage),
    });
    Ok(Json(without_nulls(&UsageReport {
        total: total(&report.total),
        days: days(&report.total),
        users: users.collect(),
        next_cursor: report.next_cursor,
    })))
}

fn total(usage: &workspaces::Usage) -> Figures {
    let days = || usage.days.iter().map(|(_, day)| day);
    Figures {
        runs: days().map(|day| day.runs).sum(),
        cpu_seconds: days().map(|day| day.cpu_ms).fold(0, u64::saturating_add) as f64 / 1000.0,
        stored_bytes: usage.stored_bytes,
    }
}

fn days(usage: &workspaces::Usage) -> Vec<DayUsage> {
    let days = usage.days.iter().map(|(date, day)| DayUsage {
        day: *date,
        runs: day.runs,
        cpu_seconds: day.cpu_ms as f64 / 1000.0,
        stored_bytes: day.stored_bytes,
    });
    days.collect()
}
