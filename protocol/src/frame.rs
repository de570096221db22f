//! The wire format: a version byte, two big-endian `u32` lengths, a JSON message and a raw payload.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Changes only when an older peer could misread a newer one. New optional fields do not count.
pub const VERSION: u8 = 1;
/// The most that a request may hold. The largest is a job, which etcd's limit on an object bounds.
pub const MAX_REQUEST_BYTES: usize = 8 * 1024 * 1024;
/// The most that a report may hold, and so the most that a hostile sandbox can make the operator buffer.
pub const MAX_REPORT_BYTES: usize = 1024 * 1024;
/// How much of a file goes in one frame.
pub const CHUNK_BYTES: usize = 256 * 1024;

const HEADER_BYTES: usize = 9;

/// A message, and the bytes that go with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame<M> {
    pub message: M,
    pub payload: Vec<u8>,
}

/// Why bytes are not a frame. The text never repeats them, as they may be a caller's.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("a frame has version {0}, and only {VERSION} is understood")]
    Version(u8),
    #[error("a frame has {size} bytes, and the limit is {limit}")]
    TooLarge { size: u64, limit: usize },
    #[error("a frame holds no known message")]
    Malformed,
}

/// Appends one frame to `out`.
pub fn encode(message: &impl Serialize, payload: &[u8], out: &mut Vec<u8>) {
    let json = serde_json::to_vec(message).expect("messages are plain data");
    out.push(VERSION);
    for length in [json.len(), payload.len()] {
        // A length that does not fit is far past any reader's limit, so it is refused there.
        out.extend(u32::try_from(length).unwrap_or(u32::MAX).to_be_bytes());
    }
    out.extend(json);
    out.extend(payload);
}

/// Finds frames in bytes that arrive in pieces of any size.
#[derive(Debug)]
pub struct Decoder {
    buffer: Vec<u8>,
    consumed: usize,
    limit: usize,
}

impl Decoder {
    /// A decoder that refuses a frame of more than `limit` bytes as soon as it sees the header.
    pub fn new(limit: usize) -> Self {
        Self {
            buffer: Vec::new(),
            consumed: 0,
            limit,
        }
    }

    /// Adds bytes. Memory stays bounded if [`Self::take`] is called until it runs dry in between.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.buffer.extend(bytes);
    }

    /// The next whole frame. After an error the stream has no further meaning.
    pub fn take<M: DeserializeOwned>(&mut self) -> Result<Option<Frame<M>>, FrameError> {
        let Some((header, body)) = self.buffer[self.consumed..].split_first_chunk::<HEADER_BYTES>()
        else {
            return Ok(None);
        };
        let [version, j0, j1, j2, j3, p0, p1, p2, p3] = *header;
        if version != VERSION {
            return Err(FrameError::Version(version));
        }
        let json_bytes = u32::from_be_bytes([j0, j1, j2, j3]);
        let size = u64::from(json_bytes) + u64::from(u32::from_be_bytes([p0, p1, p2, p3]));
        if size > self.limit as u64 {
            return Err(FrameError::TooLarge {
                size,
                limit: self.limit,
            });
        }
        let Some(body) = body.get(..size as usize) else {
            return Ok(None);
        };
        let (json, payload) = body.split_at(json_bytes as usize);
        let message = serde_json::from_slice(json).map_err(|_| FrameError::Malformed)?;
        self.consumed += HEADER_BYTES + body.len();
        Ok(Some(Frame {
            message,
            payload: payload.to_vec(),
        }))
    }
}
