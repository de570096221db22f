//! First-come, first-served semaphores, one for each key that is in use.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub struct KeyedSemaphore<K>(Mutex<HashMap<K, Weak<Semaphore>>>);

impl<K> Default for KeyedSemaphore<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash> KeyedSemaphore<K> {
    /// Waits until fewer than `limit` permits for `key` are held. Safe to cancel.
    pub async fn acquire(&self, key: K, limit: u32) -> OwnedSemaphorePermit {
        self.semaphore(key, limit)
            .acquire_owned()
            .await
            .expect("the semaphores are never closed")
    }

    pub fn try_acquire(&self, key: K, limit: u32) -> Option<OwnedSemaphorePermit> {
        self.semaphore(key, limit).try_acquire_owned().ok()
    }

    fn semaphore(&self, key: K, limit: u32) -> Arc<Semaphore> {
        let mut all = self.lock();
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            all.retain(|_, semaphore| semaphore.strong_count() > 0);
            let semaphore = Arc::new(Semaphore::new(limit as usize));
            all.insert(key, Arc::downgrade(&semaphore));
            semaphore
        })
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<K, Weak<Semaphore>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
