//! The two listeners, and an orderly end.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use axum::{Router, middleware, routing::get};
use http::StatusCode;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::{
    app::{App, Sources},
    http::{Refusal, connections, health, hosts, metrics, oauth},
    librechat, links, mcp, rest,
};

/// Time for calls that were cut short to cancel their runs and say so.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    sources: Sources,
    /// Where to serve MCP and files. The default takes IPv4 and IPv6.
    #[arg(long, env = "SANDGLASS_LISTEN", default_value = "[::]:8080")]
    listen: SocketAddr,
    /// Where to serve metrics.
    #[arg(long, env = "SANDGLASS_METRICS_LISTEN", default_value = "[::]:9090")]
    metrics_listen: SocketAddr,
}

pub async fn serve(options: Options) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    let app = App::start(options.sources).await?;
    let (public, internal) = (
        bind(options.listen).await?,
        bind(options.metrics_listen).await?,
    );
    tracing::info!(address = %public.local_addr()?, metrics = %internal.local_addr()?, "listening");

    let internal_routes = health::routes()
        .route("/metrics", get(metrics::serve))
        .with_state(app.clone());
    tokio::spawn(connections::serve(
        internal,
        internal_routes,
        CancellationToken::new(),
    ));
    let closing = CancellationToken::new();
    let server = tokio::spawn(connections::serve(public, routes(&app), closing.clone()));

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!(calls = app.calls.len(), "stopping");
    closing.cancel();
    app.calls.close();
    let mut drained = std::pin::pin!(async {
        let _ = server.await;
        app.calls.wait().await;
    });
    if timeout(
        Duration::from_secs(app.settings().gateway.shutdown_seconds),
        &mut drained,
    )
    .await
    .is_err()
    {
        app.runs.stop_waiting();
        if timeout(GRACE_PERIOD, drained).await.is_err() {
            tracing::warn!("stopped with requests unanswered");
        }
    }
    Ok(())
}

fn routes(app: &Arc<App>) -> Router {
    mcp::routes(app)
        .merge(oauth::routes())
        .merge(links::routes())
        .merge(rest::routes(app))
        .merge(librechat::routes(app))
        .fallback(async || {
            Refusal::new(
                StatusCode::NOT_FOUND,
                "No such route. The MCP endpoint is /mcp, and /openapi.json describes the REST API.",
            )
        })
        .layer(middleware::from_fn_with_state(
            app.clone(),
            hosts::check_host,
        ))
        .layer(middleware::from_fn(rest::errors_as_problems))
        .layer(middleware::from_fn_with_state(
            app.clone(),
            metrics::count_request,
        ))
        .merge(health::routes())
        .with_state(app.clone())
}

async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    match TcpListener::bind(address).await {
        // A node may have IPv6 turned off.
        Err(_) if address.is_ipv6() && address.ip().is_unspecified() => {
            TcpListener::bind(("0.0.0.0", address.port())).await
        }
        other => other,
    }
    .with_context(|| format!("cannot listen on {address}"))
}
