//! The proxy's process. It takes no arguments: environment variables say where its files are.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use sandglass_proxy::{Files, Proxy, SystemNetwork, serve, system_clock};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

const TUNNEL_PORT: u16 = 8080;
const METRICS_PORT: u16 = 9090;

fn main() -> anyhow::Result<()> {
    // The audit lines stay on when the log level is raised.
    sandglass_process::run("sandglass-proxy", "audit=info", async {
        // Each connection takes two descriptors, and some container runtimes start a process with only 1,024.
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most, most)?;

        let files = Files {
            settings: path("SANDGLASS_PROXY_SETTINGS")?,
            grant_key: path("SANDGLASS_GRANT_KEY_FILE")?,
            authority: path("SANDGLASS_AUTHORITY_DIR").ok(),
            secrets: path("SANDGLASS_SECRETS_DIR")?,
            cache: path("SANDGLASS_CACHE_DIR")?,
        };
        let proxy = Proxy::new(&files, Arc::new(SystemNetwork::new()), system_clock)?;
        let mut terminate = signal(SignalKind::terminate())?;
        let stop = async move {
            terminate.recv().await;
        };
        let (tunnel, metrics) = (listen(TUNNEL_PORT).await?, listen(METRICS_PORT).await?);
        tracing::info!(port = TUNNEL_PORT, "listening");
        serve(proxy, tunnel, metrics, stop).await
    })
}

fn path(variable: &str) -> anyhow::Result<PathBuf> {
    std::env::var_os(variable)
        .map(PathBuf::from)
        .with_context(|| format!("{variable} is not set"))
}

/// Listens on both address families, or on IPv4 alone where the kernel has no IPv6.
async fn listen(port: u16) -> anyhow::Result<TcpListener> {
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Ok(listener) => Ok(listener),
        Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))
            .await
            .with_context(|| format!("cannot listen on port {port}")),
    }
}
