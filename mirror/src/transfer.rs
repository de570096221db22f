//! Streams a file to a sandbox and checks its hash on the way, from the mirror and from the cache alike.
//!
//! The file's end is held back until the hash has matched, so a bad file never arrives whole. A small file is
//! checked before the reply begins, and so fails with a proper error.

use std::io;
use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use sandglass_protocol::tunnel::Index;
use tokio::io::AsyncReadExt;
use tokio::sync::OwnedSemaphorePermit;

use crate::Body;
use crate::client::Client;
use crate::digest::{Digest, Verifier};
use crate::failure::Failure;
use crate::file_cache::{CachedFile, FileCache, Key, Writer};
use crate::metrics::Metrics;
use crate::name::Package;
use crate::refusal::Refusal;

/// How much is read ahead of the sandbox.
const BUFFER_BYTES: usize = 64 << 10;

/// Where the bytes come from.
pub enum Origin {
    Mirror {
        response: reqwest::Response,
        writer: Option<Box<Writer>>,
        /// The client's turn, and the shared one.
        _turns: [OwnedSemaphorePermit; 2],
    },
    Cache {
        cache: Arc<FileCache>,
        key: Key,
        file: Arc<CachedFile>,
        handle: tokio::fs::File,
    },
}

pub struct Transfer {
    /// It is `None` once the whole file has been read and found good.
    origin: Option<Origin>,
    index: Index,
    length: Option<u64>,
    verifier: Option<Verifier>,
    buffer: BytesMut,
    metrics: Metrics,
}

impl Transfer {
    pub async fn start(
        origin: Origin,
        index: Index,
        digest: Option<&Digest>,
        metrics: Metrics,
    ) -> Result<Self, Failure> {
        let mut transfer = Self {
            length: origin.length(),
            origin: Some(origin),
            index,
            verifier: digest.map(Digest::verifier),
            buffer: BytesMut::new(),
            metrics,
        };
        transfer.fill().await?;
        Ok(transfer)
    }

    pub fn length(&self) -> Option<u64> {
        self.length
    }

    /// A failure from here on can only break the connection, so its cause is left with the client.
    pub fn into_body(self, package: Package, client: Client) -> Body {
        let frames = futures::stream::try_unfold(
            (self, package, client),
            async |(mut transfer, package, client)| match transfer.next().await {
                Ok(bytes) => {
                    Ok(bytes.map(|bytes| (Frame::data(bytes), (transfer, package, client))))
                }
                Err(failure) => {
                    tracing::warn!(%package, %failure, "a file was cut off");
                    let refusal = Refusal::failed(&package, &failure);
                    client.record(&refusal);
                    Err(io::Error::other(refusal.message))
                }
            },
        );
        StreamBody::new(frames).boxed_unsync()
    }

    async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        self.fill().await?;
        let held_back = usize::from(self.origin.is_some());
        let bytes = self.buffer.split_to(self.buffer.len() - held_back).freeze();
        Ok((!bytes.is_empty()).then_some(bytes))
    }

    /// Reads until the buffer is full, or the file has ended and been checked.
    async fn fill(&mut self) -> Result<(), Failure> {
        while self.buffer.len() <= BUFFER_BYTES
            && let Some(origin) = &mut self.origin
        {
            match origin.read().await? {
                Some(bytes) => {
                    if let Some(verifier) = &mut self.verifier {
                        verifier.update(&bytes);
                    }
                    self.buffer.extend_from_slice(&bytes);
                }
                None if self.verifier.take().is_none_or(Verifier::matches) => {
                    if let Some(Origin::Mirror {
                        writer: Some(writer),
                        ..
                    }) = self.origin.take()
                    {
                        writer.commit().await;
                    }
                }
                None => {
                    self.metrics.hash_mismatch(self.index, origin.label());
                    return Err(origin.reject());
                }
            }
        }
        Ok(())
    }
}

impl Origin {
    fn length(&self) -> Option<u64> {
        match self {
            Self::Mirror { response, .. } => response.content_length(),
            Self::Cache { file, .. } => Some(file.length()),
        }
    }

    async fn read(&mut self) -> Result<Option<Bytes>, Failure> {
        match self {
            Self::Mirror {
                response, writer, ..
            } => {
                let chunk = response.chunk().await?;
                if let Some(bytes) = &chunk
                    && let Some(open) = writer.take()
                {
                    *writer = open.write(bytes).await.map(Box::new);
                }
                Ok(chunk)
            }
            Self::Cache { handle, .. } => {
                let mut bytes = BytesMut::with_capacity(BUFFER_BYTES);
                match handle.read_buf(&mut bytes).await {
                    Ok(0) => Ok(None),
                    Ok(_) => Ok(Some(bytes.freeze())),
                    Err(error) => {
                        tracing::warn!(%error, "cannot read from the package cache");
                        Err(self.reject())
                    }
                }
            }
        }
    }

    /// Gives up on a bad file. A cached one is forgotten, so the next request downloads it again.
    fn reject(&self) -> Failure {
        match self {
            Self::Mirror { .. } => Failure::HashMismatch,
            Self::Cache { cache, key, .. } => {
                cache.remove(key);
                Failure::DamagedCopy
            }
        }
    }

    fn label(&self) -> &'static str {
        match self {
            Self::Mirror { .. } => "mirror",
            Self::Cache { .. } => "cache",
        }
    }
}
