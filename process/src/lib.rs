//! What both servers set up alike: runtime, TLS, logs, traces, and limits that callers share.

mod export;
mod share;
mod traceparent;

use tracing_subscriber::{EnvFilter, prelude::*};

pub use share::{FairSemaphore, Share, is_within_share};
pub use traceparent::{continue_trace, current_traceparent};

/// The work is mostly waiting, and each thread costs memory, which a node with many cores would multiply.
const MAX_THREADS: usize = 4;

/// Runs `main` as the process of `service`. `quiet` holds log directives that `RUST_LOG` may override.
pub fn run(
    service: &'static str,
    quiet: &str,
    main: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    // Fails only when a provider is installed already.
    #[allow(
        deprecated,
        reason = "kube is built on ring, and one cryptography library is enough"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(threads)
        .enable_all()
        .build()?;
    let traces = export::start(service, runtime.handle().clone())?;
    start_logging(quiet);
    let result = runtime.block_on(main);
    // Spans that cannot be sent now are not worth a failed exit.
    let _ = traces.map(|traces| traces.shutdown());
    result
}

/// The log level filters the log alone, so that a quiet server still has its traces.
fn start_logging(quiet: &str) {
    let directives = format!(
        "info,{quiet},{}",
        std::env::var("RUST_LOG").unwrap_or_default()
    );
    let log = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_filter(EnvFilter::new(directives));
    tracing_subscriber::registry()
        .with(log)
        .with(export::layer())
        .init();
}
