//! Bounding work that holds a whole file in memory, and keeping it off the async threads.

use std::{sync::Arc, time::Duration};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Error, ErrorKind};

/// Capacity that calls share, in units that its user chooses.
pub struct Budget {
    /// What the work is, in the plural, for the error when there is too much of it.
    work: &'static str,
    capacity: u32,
    free: Arc<Semaphore>,
}

/// A part of a [`Budget`], which returns to it on drop.
pub struct Reservation(Arc<OwnedSemaphorePermit>);

impl Budget {
    pub fn new(work: &'static str, capacity: u32) -> Self {
        Self {
            work,
            capacity,
            free: Arc::new(Semaphore::new(capacity as usize)),
        }
    }

    /// Waits for so many units, or for all if there are fewer.
    pub async fn reserve(&self, units: u64, wait: Duration) -> Result<Reservation, Error> {
        let units = units.clamp(1, self.capacity.into()) as u32;
        match tokio::time::timeout(wait, self.free.clone().acquire_many_owned(units)).await {
            Ok(Ok(permit)) => Ok(Reservation(Arc::new(permit))),
            _ => Err(Error::busy(self.work)),
        }
    }
}

impl Reservation {
    /// Does `work` on a blocking thread. That cannot be cancelled, so it holds the reservation too.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Error> {
        let permit = self.0.clone();
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        task.await.map_err(|error| {
            tracing::warn!(%error, "work on a file failed");
            Error::new(ErrorKind::Internal, "The file could not be processed.").caused_by(error)
        })
    }
}
