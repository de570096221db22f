//! Carries a trace between processes as a W3C `traceparent`: from a client, through an Execution, to the operator.

use std::collections::HashMap;

use opentelemetry::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

const HEADER: &str = "traceparent";

/// Makes `span`, which has not been entered, a child of `traceparent`. A malformed one is ignored, as the
/// standard asks.
pub fn continue_trace(span: &Span, traceparent: Option<&str>) {
    let Some(traceparent) = traceparent else {
        return;
    };
    let headers = HashMap::from([(HEADER.to_owned(), traceparent.to_owned())]);
    let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    // Fails only where nothing records spans, as in a unit test.
    let _ = span.set_parent(parent);
}

/// Names the current span. Without a collector that is the caller's own `traceparent`, if it sent one.
pub fn current_traceparent() -> Option<String> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut headers);
    headers.remove(HEADER)
}

#[cfg(test)]
mod tests {
    use tracing_subscriber::prelude::*;

    use super::*;

    #[test]
    fn only_a_well_formed_parent_is_passed_on() {
        let _subscriber = tracing_subscriber::registry()
            .with(crate::export::layer())
            .set_default();
        let passed = |parent| {
            let span = tracing::info_span!("call");
            continue_trace(&span, Some(parent));
            span.in_scope(current_traceparent)
        };
        let parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
        assert_eq!(passed(parent).as_deref(), Some(parent));
        assert_eq!(passed("00-x\ny: z-1-01"), None);
    }
}
