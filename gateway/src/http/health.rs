//! Routes for probes and monitors. They need no token, so they give away no more than a state.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Json, Router, extract::State, routing::get};
use http::StatusCode;
use kube::ResourceExt;
use sandglass_crds::{Runner, names};

use super::refusal::Refusal;
use crate::app::App;

const DIRECTIONS: &str = "The MCP endpoint is /mcp, and /openapi.json describes the REST API.\n";
const HEALTHY: &str = "Healthy";

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route(
            "/",
            get(DIRECTIONS).fallback(async || Refusal::new(StatusCode::NOT_FOUND, DIRECTIONS)),
        )
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/healthz/runners", get(runners))
}

/// Says nothing of the Runners' health: a gateway that is taken out of service cannot tell callers what is wrong.
async fn ready(State(app): State<Arc<App>>) -> (StatusCode, &'static str) {
    match app.is_ready() {
        true => (StatusCode::OK, "ok\n"),
        false => (
            StatusCode::SERVICE_UNAVAILABLE,
            "the Runners and the Erasures have not been listed yet\n",
        ),
    }
}

async fn runners(State(app): State<Arc<App>>) -> (StatusCode, Json<BTreeMap<String, String>>) {
    let states: BTreeMap<_, _> = app
        .catalog
        .runners()
        .iter()
        .map(|runner| (runner.name_any(), state(runner)))
        .collect();
    let is_healthy = !states.is_empty() && states.values().all(|state| state == HEALTHY);
    (
        if is_healthy {
            StatusCode::OK
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        },
        Json(states),
    )
}

fn state(runner: &Runner) -> String {
    match (
        runner.condition(names::READY),
        runner.condition(names::CANARY),
    ) {
        (None, _) => "Starting".into(),
        (Some(ready), _) if ready.status != "True" => ready.reason.clone(),
        (_, Some(canary)) if canary.status != "True" => "CanaryFailed".into(),
        _ => HEALTHY.into(),
    }
}
