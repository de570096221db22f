//! Frames over an exec stream.

use std::net::IpAddr;
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use sandglass_protocol::frame::{self, Decoder, Frame, FrameError, MAX_REPORT_BYTES};
use sandglass_protocol::{Capabilities, HEARTBEAT, Report, Request};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::exec::Exec;
use crate::client::{self, timed};
use crate::text::clip;

const READ_BYTES: usize = 64 * 1024;
/// How long a released sandbox gets to close its stream.
const RELEASE_TIME: Duration = Duration::from_millis(900);
const MAX_CAUSE_CHARS: usize = 500;
const SILENCE: Duration = HEARTBEAT.saturating_mul(3);

#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    /// Another stream to the same Pod may work.
    #[error("the stream to the sandbox ended")]
    Closed,
    #[error("cannot exec into the Pod: {}", client::reason(.0))]
    Exec(#[source] Box<kube::Error>),
    /// The API server took the request, and then could not reach the kubelet or start the relay.
    #[error("cannot exec into the Pod: {0}")]
    Relay(String),
    #[error("the sandbox broke the protocol: {0}")]
    Frame(#[from] FrameError),
}

impl ConnectionError {
    /// Whether the API server denied the exec, which no later try will change. 422 is an admission policy's.
    /// 401 is not among these, as an API server that has just started can answer so.
    pub fn is_forbidden(&self) -> bool {
        let Self::Exec(error) = self else {
            return false;
        };
        matches!(client::code(error), Some(403 | 422))
    }
}

/// One connection to a supervisor. Dropping it closes the stream and leaves the Pod running.
pub struct Connection {
    /// What the supervisor said that it understands.
    pub supervisor: Capabilities,
    /// The Pod's addresses, as the supervisor gave them. That is good only for a Pod that has had no code.
    pub addresses: Vec<IpAddr>,
    requests: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    reports: mpsc::Receiver<Result<Frame<Report>, ConnectionError>>,
    reader: AbortOnDropHandle<()>,
}

impl Connection {
    /// Connects, and gives the id of the last job that the supervisor says it was sent.
    pub async fn open(
        pods: &Api<Pod>,
        pod: &Pod,
    ) -> Result<(Self, Option<String>), ConnectionError> {
        let exec = timed(Exec::open(pods, pod))
            .await
            .map_err(|error| ConnectionError::Exec(error.into()))?;
        let mut connection = Self::over(exec.stdin, exec.stdout);
        let first = match (connection.next().await, exec.failure.get()) {
            (Err(ConnectionError::Closed), Some(cause)) => {
                return Err(ConnectionError::Relay(clip(cause, MAX_CAUSE_CHARS)));
            }
            (first, _) => first?,
        };
        let Report::Hello {
            job,
            capabilities,
            addresses,
        } = first.message
        else {
            return Err(FrameError::Malformed.into());
        };
        connection.addresses = addresses;
        if let Some(capabilities) = capabilities {
            connection.supervisor = capabilities;
            connection
                .send(
                    &Request::Hello {
                        capabilities: Capabilities::CURRENT,
                    },
                    &[],
                )
                .await?;
        }
        Ok((connection, job))
    }

    /// A connection over any pair of pipes.
    pub fn over(
        requests: impl AsyncWrite + Send + Sync + Unpin + 'static,
        from: impl AsyncRead + Send + Unpin + 'static,
    ) -> Self {
        let (sender, reports) = mpsc::channel(1);
        let reader = tokio::spawn(async move {
            let error = read(from, &sender).await;
            let _ = sender.send(Err(error)).await;
        });
        Self {
            supervisor: Capabilities::default(),
            addresses: Vec::new(),
            requests: Box::new(requests),
            reports,
            reader: AbortOnDropHandle::new(reader),
        }
    }

    /// Success means only that the request is on its way.
    pub async fn send(&mut self, request: &Request, payload: &[u8]) -> Result<(), ConnectionError> {
        let mut bytes = Vec::new();
        frame::encode(request, payload, &mut bytes);
        let write = async {
            self.requests.write_all(&bytes).await?;
            self.requests.flush().await
        };
        // A write to a stream that has ended can block for ever, and only the reader knows of the end.
        tokio::select! {
            biased;
            written = timeout(SILENCE, write) => written.ok().and_then(Result::ok).ok_or(ConnectionError::Closed),
            _ = &mut self.reader, if !self.reader.is_finished() => Err(ConnectionError::Closed),
        }
    }

    /// Closes the stream into a sandbox that is of no more use, so that its Pod ends as soon as it is deleted.
    pub async fn release(mut self) {
        let send = async {
            if self.supervisor.release {
                let _ = self.send(&Request::Release, &[]).await;
            }
            while self.next().await.is_ok() {}
        };
        let _ = timeout(RELEASE_TIME, send).await;
    }

    /// The next report that is not a heartbeat. Safe to cancel.
    pub async fn next(&mut self) -> Result<Frame<Report>, ConnectionError> {
        self.reports
            .recv()
            .await
            .unwrap_or(Err(ConnectionError::Closed))
    }

    /// Whether an idle connection is still good. Anything that an idle supervisor says is bad news.
    pub fn is_quiet(&self) -> bool {
        self.reports.is_empty() && !self.reports.is_closed()
    }
}

async fn read(
    mut from: impl AsyncRead + Unpin,
    reports: &mpsc::Sender<Result<Frame<Report>, ConnectionError>>,
) -> ConnectionError {
    let (mut decoder, mut buffer) = (Decoder::new(MAX_REPORT_BYTES), vec![0; READ_BYTES]);
    let mut next_heartbeat = Instant::now();
    loop {
        match decoder.take::<Report>() {
            Ok(Some(Frame {
                message: Report::Heartbeat,
                ..
            })) => {
                // Paced, so that a flood of them costs no CPU.
                if Instant::now() < next_heartbeat {
                    tokio::time::sleep_until(next_heartbeat).await;
                }
                next_heartbeat = Instant::now() + Duration::from_millis(100);
            }
            Ok(Some(frame)) => {
                if reports.send(Ok(frame)).await.is_err() {
                    return ConnectionError::Closed;
                }
            }
            Ok(None) => match timeout(SILENCE, from.read(&mut buffer)).await {
                Ok(Ok(length @ 1..)) => decoder.push(&buffer[..length]),
                _ => return ConnectionError::Closed,
            },
            Err(error) => return error.into(),
        }
    }
}
