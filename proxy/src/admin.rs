//! The port for probes, Prometheus and `doctor`. Sandboxes cannot reach it.

use std::sync::Arc;

use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio_util::sync::CancellationToken;

use crate::checks::{Check, Checks};
use crate::proxy::Proxy;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

struct Admin {
    proxy: Arc<Proxy>,
    draining: CancellationToken,
    checks: Checks,
}

pub fn router(proxy: Arc<Proxy>, draining: CancellationToken) -> Router {
    Router::new()
        .route("/healthz", get("ok"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .route("/checks", get(checks))
        .with_state(Arc::new(Admin {
            proxy,
            draining,
            checks: Checks::default(),
        }))
}

/// A mirror or a host that is down does not make the proxy unready, since the others still work.
async fn readiness(State(admin): State<Arc<Admin>>) -> (StatusCode, &'static str) {
    if admin.draining.is_cancelled() {
        (StatusCode::SERVICE_UNAVAILABLE, "draining")
    } else {
        (StatusCode::OK, "ok")
    }
}

async fn metrics(State(admin): State<Arc<Admin>>) -> impl IntoResponse {
    let Proxy { metrics, pods, .. } = &*admin.proxy;
    metrics.pods.set(pods.count() as i64);
    ([(CONTENT_TYPE, OPEN_METRICS)], metrics.encode())
}

async fn checks(State(admin): State<Arc<Admin>>) -> Json<Vec<Check>> {
    Json(admin.checks.get(&admin.proxy).await)
}
