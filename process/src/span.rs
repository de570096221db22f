//! Spans that follow a call from its client, through an Execution, to the operator.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{FutureExt, Span as _, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_sdk::propagation::TraceContextPropagator;

const TRACEPARENT: &str = "traceparent";
const TRACER: &str = "sandglass";

/// Ends when it is dropped. Without a collector it records nothing, and still passes its parent on.
pub struct Span(Context);

impl Span {
    /// `parent` is a W3C `traceparent`. One that is malformed is ignored, as that standard asks.
    pub fn start(name: String, parent: Option<&str>) -> Self {
        let carrier: HashMap<_, _> = parent
            .map(|it| (TRACEPARENT.to_owned(), it.to_owned()))
            .into_iter()
            .collect();
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
        let tracer = global::tracer(TRACER);
        Self(
            parent.with_span(
                tracer
                    .span_builder(name)
                    .with_kind(SpanKind::Server)
                    .start_with_context(&tracer, &parent),
            ),
        )
    }

    /// Makes this the span that [`Self::current_traceparent`] names while `work` runs.
    pub fn around<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        work.with_context(self.0.clone())
    }

    pub fn current_traceparent() -> Option<String> {
        let mut carrier = HashMap::new();
        TraceContextPropagator::new().inject(&mut carrier);
        carrier.remove(TRACEPARENT)
    }

    /// Adds a child for a stage that has just ended.
    pub fn stage(&self, name: &'static str, took: Duration) {
        let tracer = global::tracer(TRACER);
        tracer
            .span_builder(name)
            .with_start_time(SystemTime::now() - took)
            .start_with_context(&tracer, &self.0)
            .end();
    }

    pub fn set(&self, key: &'static str, value: String) {
        self.0.span().set_attribute(KeyValue::new(key, value));
    }

    pub fn fail(&self) {
        self.0.span().set_status(Status::error(""));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_well_formed_parent_is_passed_on() {
        let passed = |parent| {
            Span::start("call".into(), Some(parent)).around(async { Span::current_traceparent() })
        };
        let parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
        assert_eq!(passed(parent).await.as_deref(), Some(parent));
        assert_eq!(passed("00-x\ny: z-1-01").await, None);
    }
}
