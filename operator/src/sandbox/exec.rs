//! An exec of the relay in a sandbox Pod, as a pair of byte streams.
//!
//! This reads and writes the WebSocket itself, because kube's `exec` cuts standard input into messages of 4 KiB.
//! Each message wakes the API server, the kubelet, containerd and gVisor in turn, which makes files slow to copy in.
//! No pings are sent: the supervisor's heartbeats keep an idle stream open.

use std::io;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::future::ready;
use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::api::AttachParams;
use kube::core::Request;
use kube::{Api, ResourceExt};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::io::{CopyToBytes, SinkWriter, StreamReader};

use super::template::{CONTAINER, relay_command};

/// What kubectl sends, and so what every proxy on the way must take.
const MESSAGE_BYTES: usize = 32 * 1024;

// The first byte of each message names its channel.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
/// Its one message says how the exec ended.
const STATUS: u8 = 3;

/// Dropping both streams ends the exec.
pub struct Exec {
    /// What is written leaves at the next flush.
    pub stdin: Box<dyn AsyncWrite + Send + Sync + Unpin>,
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    /// Why the exec failed, if the API server says so. It is set before `stdout` ends.
    pub failure: Arc<OnceLock<String>>,
}

impl Exec {
    pub async fn open(pods: &Api<Pod>, pod: &Pod) -> kube::Result<Self> {
        let streams = AttachParams::default()
            .container(CONTAINER)
            .stdin(true)
            .stderr(false);
        let request = Request::new(pods.resource_url())
            .exec(&pod.name_any(), relay_command(pod), &streams)
            .map_err(kube::Error::BuildRequest)?;
        let socket = pods.clone().into_client().connect(request).await?;
        let (outgoing, incoming) = socket.into_stream().split();
        Ok(Self::over(
            outgoing
                .sink_map_err(io::Error::other)
                .with(|message: Vec<u8>| ready(Ok(message.into()))),
            incoming
                .map_err(io::Error::other)
                .try_filter(|message| ready(message.is_binary()))
                .map_ok(|message| message.into_data()),
        ))
    }

    fn over(
        outgoing: impl Sink<Vec<u8>, Error = io::Error> + Send + Sync + Unpin + 'static,
        incoming: impl Stream<Item = io::Result<Bytes>> + Send + Unpin + 'static,
    ) -> Self {
        let stdin = outgoing.with_flat_map(|bytes: Bytes| {
            let messages = bytes.chunks(MESSAGE_BYTES);
            let messages: Vec<_> = messages.map(|it| Ok([&[STDIN], it].concat())).collect();
            stream::iter(messages)
        });

        let failure = Arc::new(OnceLock::new());
        let noted = failure.clone();
        let stdout = incoming
            .try_take_while(move |message| {
                let status = message.strip_prefix(&[STATUS]).filter(|it| !it.is_empty());
                if let Some(cause) = status.and_then(cause_of_failure) {
                    noted.get_or_init(|| cause);
                }
                ready(Ok(status.is_none()))
            })
            .try_filter(|message| ready(message.starts_with(&[STDOUT])))
            .map_ok(|message| message.slice(1..));
        Self {
            stdin: Box::new(SinkWriter::new(CopyToBytes::new(stdin))),
            stdout: Box::new(StreamReader::new(stdout)),
            failure,
        }
    }
}

fn cause_of_failure(status: &[u8]) -> Option<String> {
    serde_json::from_slice::<Status>(status).ok()?.message
}

#[cfg(test)]
mod tests {
    use futures::channel::mpsc;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    /// An exec that gets these messages on a socket that stays open, and the messages that it sends.
    fn exec(incoming: &[&'static [u8]]) -> (Exec, mpsc::UnboundedReceiver<Vec<u8>>) {
        let (outgoing, sent) = mpsc::unbounded();
        let incoming: Vec<_> = incoming.iter().map(|it| Ok(Bytes::from(*it))).collect();
        let exec = Exec::over(
            outgoing.sink_map_err(io::Error::other),
            stream::iter(incoming).chain(stream::pending()),
        );
        (exec, sent)
    }

    #[tokio::test]
    async fn a_long_write_leaves_whole_in_messages_of_bounded_size() {
        let (mut exec, sent) = exec(&[]);
        let bytes: Vec<_> = (0..=250).cycle().take(2 * MESSAGE_BYTES + 5).collect();
        exec.stdin.write_all(&bytes).await.unwrap();
        exec.stdin.flush().await.unwrap();
        drop(exec);

        let sent: Vec<_> = sent.collect().await;
        let payloads: Vec<_> = (sent.iter())
            .map(|it| it.strip_prefix(&[STDIN]).unwrap())
            .collect();
        let lengths: Vec<_> = payloads.iter().map(|it| it.len()).collect();
        assert_eq!(lengths, [MESSAGE_BYTES, MESSAGE_BYTES, 5]);
        assert_eq!(payloads.concat(), bytes);
    }

    #[tokio::test]
    async fn output_ends_with_the_status_which_names_a_failure() {
        for (status, failure) in [
            (&b"\x03{\"status\":\"Success\"}"[..], None),
            (b"\x03{\"message\":\"no such file\"}", Some("no such file")),
            (b"\x03not JSON", None),
        ] {
            // A message with no payload only says that the stream is ready.
            let (mut exec, _sent) = exec(&[
                b"\x01",
                b"\x03",
                b"\x01ab",
                b"",
                b"\x02other",
                b"\x01c",
                status,
            ]);
            let mut output = String::new();
            exec.stdout.read_to_string(&mut output).await.unwrap();
            assert_eq!(output, "abc");
            assert_eq!(exec.failure.get().map(String::as_str), failure);
        }
    }
}
