//! Lets all requests for one package share one fetch of its listing.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{Notify, OnceCell, OwnedSemaphorePermit};

use crate::failure::Failure;
use crate::listing_cache::Outcome;
use crate::lock;
use crate::name::Package;
use crate::turns::Turns;

#[derive(Default)]
pub struct Fetches(Mutex<HashMap<Package, Weak<Fetch>>>);

pub struct Fetch {
    pub outcome: OnceCell<Outcome>,
    /// The turns of the client that asked first.
    turns: Arc<Turns>,
    other_client: Notify,
}

impl Fetches {
    /// The package's fetch in progress, or else a new one.
    pub fn join(&self, package: &Package, turns: &Arc<Turns>) -> Arc<Fetch> {
        let mut fetches = lock(&self.0);
        fetches.retain(|_, fetch| {
            fetch
                .upgrade()
                .is_some_and(|fetch| !fetch.outcome.initialized())
        });
        if let Some(fetch) = fetches.get(package).and_then(Weak::upgrade) {
            if !Arc::ptr_eq(&fetch.turns, turns) {
                fetch.other_client.notify_one();
            }
            return fetch;
        }
        let fetch = Arc::new(Fetch {
            outcome: OnceCell::new(),
            turns: turns.clone(),
            other_client: Notify::new(),
        });
        fetches.insert(package.clone(), Arc::downgrade(&fetch));
        fetch
    }
}

impl Fetch {
    /// Waits for the first client's turn. Once another client needs the listing too, the fetch goes ahead
    /// without one, since that client must not wait behind the first one's requests.
    pub async fn turn(&self) -> Result<Option<OwnedSemaphorePermit>, Failure> {
        tokio::select! {
            biased;
            turn = self.turns.fetch() => turn.map(Some),
            () = self.other_client.notified() => {
                // If this request is cancelled, the one that takes over must not wait either.
                self.other_client.notify_one();
                Ok(None)
            }
        }
    }
}
