//! One client's part of what all clients share, so that no sandbox can keep the others waiting.
//!
//! A request waits here without a time limit, because only its own client's requests are ahead of it. It takes
//! the client's turn before the shared one, and so holds nothing that others need while it waits.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::failure::Failure;

/// Half of the listings that may be read from the mirror at one time.
const MAX_FETCHES: usize = 4;
/// A quarter of the files that may be read from the mirror at one time.
const MAX_DOWNLOADS: usize = 32;
/// The memory of listings that the client has yet to read. A larger listing is sent alone.
const MAX_REPLY_BYTES: u32 = 16 << 20;

#[derive(Debug)]
pub struct Turns {
    fetches: Arc<Semaphore>,
    downloads: Arc<Semaphore>,
    reply_bytes: Arc<Semaphore>,
}

impl Default for Turns {
    fn default() -> Self {
        Self {
            fetches: Arc::new(Semaphore::new(MAX_FETCHES)),
            downloads: Arc::new(Semaphore::new(MAX_DOWNLOADS)),
            reply_bytes: Arc::new(Semaphore::new(MAX_REPLY_BYTES as usize)),
        }
    }
}

impl Turns {
    pub async fn fetch(&self) -> Result<OwnedSemaphorePermit, Failure> {
        acquire(&self.fetches, 1).await
    }

    pub async fn download(&self) -> Result<OwnedSemaphorePermit, Failure> {
        acquire(&self.downloads, 1).await
    }

    /// Waits for room to send a listing of this weight.
    pub async fn reply(&self, weight: usize) -> Result<OwnedSemaphorePermit, Failure> {
        acquire(&self.reply_bytes, reply_bytes(weight)).await
    }

    /// Room to send a listing of this weight, if that takes no waiting. `held` is room from an earlier wait.
    pub fn try_reply(
        &self,
        weight: usize,
        held: Option<OwnedSemaphorePermit>,
    ) -> Option<OwnedSemaphorePermit> {
        let bytes = reply_bytes(weight);
        held.filter(|held| held.num_permits() >= bytes as usize)
            .or_else(|| self.reply_bytes.clone().try_acquire_many_owned(bytes).ok())
    }
}

fn reply_bytes(weight: usize) -> u32 {
    u32::try_from(weight).map_or(MAX_REPLY_BYTES, |bytes| bytes.min(MAX_REPLY_BYTES))
}

pub async fn acquire(
    semaphore: &Arc<Semaphore>,
    count: u32,
) -> Result<OwnedSemaphorePermit, Failure> {
    semaphore
        .clone()
        .acquire_many_owned(count)
        .await
        .map_err(|_| Failure::Busy)
}
