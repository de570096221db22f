//! First-come, first-served limits, one for each key that is in use.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Leaves the gate when dropped.
pub type Pass = OwnedSemaphorePermit;

pub struct Gates<K>(Mutex<HashMap<K, Weak<Semaphore>>>);

impl<K> Default for Gates<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash> Gates<K> {
    /// Waits until fewer than `width` hold a pass for `key`. Safe to cancel.
    pub async fn enter(&self, key: K, width: u32) -> Pass {
        self.gate(key, width).acquire_owned().await.expect("gates are never closed")
    }

    /// A pass, if there is one to be had at once.
    pub fn try_enter(&self, key: K, width: u32) -> Option<Pass> {
        self.gate(key, width).try_acquire_owned().ok()
    }

    pub fn is_in_use(&self, key: &K) -> bool {
        self.gates().get(key).is_some_and(|gate| gate.strong_count() > 0)
    }

    fn gate(&self, key: K, width: u32) -> Arc<Semaphore> {
        let mut gates = self.gates();
        gates.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            gates.retain(|_, gate| gate.strong_count() > 0);
            let gate = Arc::new(Semaphore::new(width as usize));
            gates.insert(key, Arc::downgrade(&gate));
            gate
        })
    }

    fn gates(&self) -> MutexGuard<'_, HashMap<K, Weak<Semaphore>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
