//! Prometheus metrics. No label takes a value that a caller chooses.

use std::{sync::Arc, time::Duration};

use axum::{
    extract::{MatchedPath, Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header::CONTENT_TYPE};
use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::app::App;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    calls: Family<Labels<2>, Counter>,
    call_seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    pub runs_waiting: Gauge,
    pub watch_failures: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("sandglass_gateway"),
            requests: Family::default(),
            calls: Family::default(),
            call_seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 2.0, 17))
            }),
            runs_waiting: Gauge::default(),
            watch_failures: Counter::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("http_requests", "Requests by route and status", metrics.requests.clone());
        registry.register("tool_calls", "Tool calls by tool and result", metrics.calls.clone());
        registry.register("tool_call_seconds", "Time to answer a tool call", metrics.call_seconds.clone());
        registry.register("runs_waiting", "Calls that wait for an Execution", metrics.runs_waiting.clone());
        registry.register(
            "watch_failures",
            "Breaks in a watch of Executions",
            metrics.watch_failures.clone(),
        );
        metrics
    }

    pub fn count_call(&self, tool: &'static str, failed: bool, took: Duration) {
        let result = if failed { "error" } else { "ok" };
        self.calls.get_or_create(&[("tool", tool.into()), ("result", result.into())]).inc();
        self.call_seconds.get_or_create(&[("tool", tool.into())]).observe(took.as_secs_f64());
    }
}

pub async fn count_request(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let response = next.run(request).await;
    app.metrics
        .requests
        .get_or_create(&[("route", route), ("status", response.status().as_str().into())])
        .inc();
    response
}

pub async fn serve(State(app): State<Arc<App>>) -> Response {
    let mut text = String::new();
    match prometheus_client::encoding::text::encode(&mut text, &app.metrics.registry) {
        Ok(()) => ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
            .into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}
