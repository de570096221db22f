//! Downloads a listing into memory, within a budget that both indexes share.

use std::io::{self, Write};
use std::sync::Arc;

use flate2::write::GzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use reqwest::Response;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use url::Url;

use crate::failure::Failure;
use crate::turns::acquire;

/// Nearly all listings are smaller than this. The few that are larger are read one at a time.
const SMALL_BYTES: usize = 4 << 20;
const MAX_SMALL_AT_ONCE: usize = 8;

/// Bounds how many documents are in memory. Those that wait for a turn are bounded by the proxy's connections.
pub struct Budget {
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

/// A listing as the mirror wrote it. It holds its share of the budget until it is dropped.
pub struct Document {
    /// Where it came from after redirects, which is what its links are relative to.
    pub url: Url,
    pub is_json: bool,
    pub bytes: Vec<u8>,
    _turn: OwnedSemaphorePermit,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            small: Arc::new(Semaphore::new(MAX_SMALL_AT_ONCE)),
            large: Arc::new(Semaphore::new(1)),
        }
    }
}

impl Budget {
    /// Reads an answer that has begun, so a mirror that never answers takes no turn. The limit counts
    /// bytes after decompression.
    pub async fn read(
        &self,
        mut response: Response,
        limit_bytes: usize,
    ) -> Result<Document, Failure> {
        let header = |name| {
            response
                .headers()
                .get(name)
                .and_then(|value| value.to_str().ok())
                .unwrap_or_default()
        };
        let is_json = header(CONTENT_TYPE).contains("json");
        let mut decoder = Decoder::new(header(CONTENT_ENCODING).eq_ignore_ascii_case("gzip"));

        let mut turn = acquire(&self.small, 1).await?;
        let mut is_large = false;
        while let Some(chunk) = response.chunk().await? {
            let mut rest = &chunk[..];
            while !rest.is_empty() {
                rest = &rest[decoder.write(rest)?..];
                if decoder.len() > limit_bytes {
                    return Err(Failure::TooLarge { limit_bytes });
                }
                if decoder.len() > SMALL_BYTES && !is_large {
                    turn = acquire(&self.large, 1).await?;
                    is_large = true;
                }
            }
        }
        Ok(Document {
            url: response.url().clone(),
            is_json,
            bytes: decoder.finish()?,
            _turn: turn,
        })
    }
}

enum Decoder {
    Identity(Vec<u8>),
    Gzip(Box<GzDecoder<Vec<u8>>>),
}

impl Decoder {
    fn new(gzip: bool) -> Self {
        if gzip {
            Self::Gzip(Box::new(GzDecoder::new(Vec::new())))
        } else {
            Self::Identity(Vec::new())
        }
    }

    /// Takes some of the input, and says how much. One call unpacks only some tens of KiB, however well the
    /// input is compressed.
    fn write(&mut self, input: &[u8]) -> Result<usize, Failure> {
        let taken = match self {
            Self::Identity(bytes) => bytes.write(input),
            Self::Gzip(decoder) => decoder.write(input),
        };
        match taken.map_err(bad_gzip)? {
            0 => Err(Failure::Malformed(
                "bytes follow the end of the gzip stream".into(),
            )),
            taken => Ok(taken),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Identity(bytes) => bytes.len(),
            Self::Gzip(decoder) => decoder.get_ref().len(),
        }
    }

    fn finish(self) -> Result<Vec<u8>, Failure> {
        match self {
            Self::Identity(bytes) => Ok(bytes),
            Self::Gzip(decoder) => decoder.finish().map_err(bad_gzip),
        }
    }
}

fn bad_gzip(error: io::Error) -> Failure {
    Failure::Malformed(error.to_string())
}
