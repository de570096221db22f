//! Sends spans to an OTLP collector over HTTP, as the standard `OTEL_*` variables say.

use std::time::Duration;

use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tokio::runtime::Handle;
use tracing::{Level, Subscriber};
use tracing_subscriber::{Layer, filter::filter_fn, registry::LookupSpan};

const ENDPOINT_VARIABLES: [&str; 2] = [
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
];
const EXPORT_TIME: Duration = Duration::from_secs(4);

/// Does nothing unless an endpoint is set.
pub fn start(service: &'static str, runtime: Handle) -> anyhow::Result<Option<SdkTracerProvider>> {
    if ENDPOINT_VARIABLES
        .into_iter()
        .all(|name| std::env::var(name).unwrap_or_default().is_empty())
    {
        return Ok(None);
    }
    let client = Client {
        http: reqwest::Client::builder().timeout(EXPORT_TIME).build()?,
        runtime,
    };
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name(service).build())
        .with_batch_exporter(
            SpanExporter::builder()
                .with_http()
                .with_http_client(client)
                .build()?,
        )
        .build();
    opentelemetry::global::set_tracer_provider(provider.clone());
    Ok(Some(provider))
}

/// Hands our own spans to the exporter that [`start`] has set up, if any. Log lines and libraries' spans stay out.
pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>() -> impl Layer<S> {
    let our_spans = filter_fn(|it| it.is_span() && it.target().starts_with("sandglass"));
    tracing_opentelemetry::layer()
        .with_tracer(opentelemetry::global::tracer("sandglass"))
        .with_location(false)
        .with_threads(false)
        .with_tracked_inactivity(false)
        .with_filter(our_spans.with_max_level_hint(Level::INFO))
}

/// The exporter has a thread of its own with no reactor, so its requests run on the server's.
#[derive(Debug)]
struct Client {
    http: reqwest::Client,
    runtime: Handle,
}

#[async_trait::async_trait]
impl HttpClient for Client {
    async fn send_bytes(
        &self,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<Bytes>, HttpError> {
        let (http, request) = (self.http.clone(), request.try_into()?);
        let response = self
            .runtime
            .spawn(async move { http.execute(request).await })
            .await??;
        Ok(http::Response::builder()
            .status(response.status())
            .body(Bytes::new())?)
    }
}
