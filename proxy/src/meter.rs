//! Counts what one connection carries, and holds it to its run's limit on bytes.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::Instant;

use crate::metrics::Metrics;
use crate::pods::Pod;
use crate::refusal::Refusal;

/// The figures of one connection. "Sent" and "received" are as the sandbox sees them.
pub struct Meter {
    started: Instant,
    last_active_ms: AtomicU64,
    pub sent: AtomicU64,
    pub received: AtomicU64,
    /// The HTTP requests that the proxy has read, and those of them that it did not pass on.
    pub requests: AtomicU64,
    pub refused_requests: AtomicU64,
    /// Set when the stream has failed because of the run's limit.
    pub exceeded: OnceLock<Refusal>,
}

impl Meter {
    pub fn start() -> Self {
        Self {
            started: Instant::now(),
            last_active_ms: AtomicU64::new(0),
            sent: AtomicU64::new(0),
            received: AtomicU64::new(0),
            requests: AtomicU64::new(0),
            refused_requests: AtomicU64::new(0),
            exceeded: OnceLock::new(),
        }
    }

    pub fn elapsed_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    /// Waits until no byte has passed in either direction for `limit`.
    pub async fn idle_for(&self, limit: Duration) {
        loop {
            let last_active = Duration::from_millis(self.last_active_ms.load(Relaxed));
            let deadline = self.started + last_active + limit;
            if deadline <= Instant::now() {
                return;
            }
            tokio::time::sleep_until(deadline).await;
        }
    }

    fn mark_active(&self) {
        self.last_active_ms.store(self.elapsed_ms(), Relaxed);
    }
}

/// The sandbox's side of a connection, after the handshake.
///
/// Dropping it before a shutdown resets the connection, so that a stream that was cut off does not look complete.
pub struct MeteredStream {
    stream: BufReader<TcpStream>,
    meter: Arc<Meter>,
    pod: Arc<Pod>,
    total_sent: Counter,
    total_received: Counter,
    is_shut_down: bool,
}

impl MeteredStream {
    pub fn new(
        stream: BufReader<TcpStream>,
        meter: Arc<Meter>,
        pod: Arc<Pod>,
        metrics: &Metrics,
    ) -> Self {
        meter.mark_active();
        Self {
            stream,
            meter,
            pod,
            total_sent: metrics.sent_bytes.clone(),
            total_received: metrics.received_bytes.clone(),
            is_shut_down: false,
        }
    }

    /// The next byte, which stays to be read.
    pub async fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.stream.fill_buf().await?.first().copied())
    }

    fn check_limit(&self) -> io::Result<()> {
        self.pod
            .check_bytes()
            .map_err(|refusal| io::Error::other(*self.meter.exceeded.get_or_init(|| refusal)))
    }

    fn count(&self, bytes: usize, of_connection: &AtomicU64, of_replica: &Counter) {
        let bytes = bytes as u64;
        of_connection.fetch_add(bytes, Relaxed);
        of_replica.inc_by(bytes);
        self.pod.add_bytes(bytes);
        self.meter.mark_active();
    }
}

impl AsyncRead for MeteredStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.check_limit()?;
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let read = buffer.filled().len() - before;
        self.count(read, &self.meter.sent, &self.total_sent);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for MeteredStream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[io::IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.check_limit()?;
        let written = ready!(Pin::new(&mut self.stream).poll_write_vectored(context, slices))?;
        self.count(written, &self.meter.received, &self.total_received);
        Poll::Ready(Ok(written))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_shut_down = true;
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl Drop for MeteredStream {
    fn drop(&mut self) {
        if !self.is_shut_down {
            // If this fails, the connection still closes.
            let _ = self.stream.get_ref().set_zero_linger();
        }
    }
}
