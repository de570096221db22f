//! Accepts connections, and shuts down in good order.

use std::sync::Arc;
use std::time::Duration;

use sandglass_process::FairSemaphore;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::audit::{Outcome, Record};
use crate::proxy::Proxy;
use crate::refusal::Refusal;
use crate::{admin, tunnel};

/// How many connections may be waiting for their first line. Each peer gets only a share. They are counted apart
/// from open connections, so that a full replica can still take renewals.
const MAX_HANDSHAKES: u64 = 512;
/// The least time between SIGTERM and the exit, in which the operator learns that this replica is not ready.
const LAME_DUCK_TIME: Duration = Duration::from_secs(5);
/// How often lapsed Pods are forgotten, which is also the window of the audit log's rate limit.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// Accepting fails mostly for lack of descriptors, which trying again at once would not cure.
const ACCEPT_RETRY_TIME: Duration = Duration::from_millis(100);

/// Serves until `stop` has completed and the open connections have drained.
///
/// A draining replica still accepts, because its open connections would lapse without renewals.
pub async fn serve(
    proxy: Proxy,
    tunnel: TcpListener,
    metrics: TcpListener,
    stop: impl Future<Output = ()>,
) -> anyhow::Result<()> {
    let proxy = Arc::new(proxy);
    let connections = TaskTracker::new();
    let (draining, cut_off) = (CancellationToken::new(), CancellationToken::new());
    let drain = async {
        stop.await;
        tracing::info!(connections = connections.len(), "draining");
        draining.cancel();
        connections.close();
        let idle = async {
            sleep(LAME_DUCK_TIME).await;
            connections.wait().await;
        };
        // What is still open at the deadline is cut off below.
        let _ = timeout(proxy.shutdown_time, idle).await;
    };
    tokio::select! {
        () = drain => {}
        () = accept(&proxy, tunnel, &connections, &cut_off) => {}
        () = sweep(&proxy) => {}
        result = axum::serve(metrics, admin::router(proxy.clone(), draining.clone())) => result?,
    }
    cut_off.cancel();
    connections.close();
    connections.wait().await;
    proxy.audit.end_window();
    Ok(())
}

async fn accept(
    proxy: &Arc<Proxy>,
    listener: TcpListener,
    connections: &TaskTracker,
    cut_off: &CancellationToken,
) {
    let handshakes = FairSemaphore::new(MAX_HANDSHAKES);
    loop {
        let (stream, peer) = match listener.accept().await {
            Ok((stream, peer)) => (stream, peer.ip().to_canonical()),
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(ACCEPT_RETRY_TIME).await;
                continue;
            }
        };
        let mut record = Record::new(peer);
        let Some(handshake) = handshakes.try_acquire(&peer, 1) else {
            let outcome = Outcome::Refused(Refusal::Busy);
            proxy.audit.write(&record, outcome, &proxy.metrics);
            continue;
        };
        let (proxy, cut_off) = (proxy.clone(), cut_off.clone());
        connections.spawn(async move {
            let outcome = tunnel::serve(&proxy, stream, handshake, &mut record, &cut_off).await;
            proxy.audit.write(&record, outcome, &proxy.metrics);
        });
    }
}

async fn sweep(proxy: &Proxy) {
    loop {
        sleep(SWEEP_INTERVAL).await;
        proxy.pods.remove_lapsed();
        proxy.audit.end_window();
    }
}
