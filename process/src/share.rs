//! Capacity that callers share, in such a way that none of them can shut out another.

use std::collections::HashMap;
use std::hash::Hash;

use tokio::sync::watch;

/// An owner may hold at most this many times what would stay free.
const FACTOR: u64 = 4;

/// Whether an owner that holds `own` may take `wanted` more, of which `free` is left.
///
/// This is the "dynamic threshold" by which switches share a buffer among their ports. One owner alone gets four
/// fifths of the capacity, several get equal parts, and some always stays free for an owner that has nothing yet.
pub fn is_within_share(own: u64, wanted: u64, free: u64) -> bool {
    free.checked_sub(wanted)
        .is_some_and(|left| own <= FACTOR.saturating_mul(left))
}

/// A semaphore that gives each owner only its share. A waiter never holds up one that fits.
pub struct FairSemaphore<Owner> {
    capacity: u64,
    held: watch::Sender<HashMap<Owner, u64>>,
}

/// Units of a [`FairSemaphore`], which return to it on drop.
pub struct Share<Owner: Eq + Hash> {
    owner: Owner,
    units: u64,
    held: watch::Sender<HashMap<Owner, u64>>,
}

impl<Owner: Clone + Eq + Hash> FairSemaphore<Owner> {
    pub fn new(capacity: u64) -> Self {
        Self {
            capacity,
            held: watch::Sender::default(),
        }
    }

    /// Takes so many units, or the whole capacity if that is less, if they are to be had at once.
    pub fn try_acquire(&self, owner: &Owner, units: u64) -> Option<Share<Owner>> {
        let units = units.clamp(1, self.capacity);
        let mut is_granted = false;
        self.held.send_if_modified(|held| {
            let free = self.capacity - held.values().sum::<u64>();
            is_granted = is_within_share(held.get(owner).copied().unwrap_or(0), units, free);
            if is_granted {
                *held.entry(owner.clone()).or_default() += units;
            }
            // Taking makes room for nobody, so no waiter is woken.
            false
        });
        is_granted.then(|| Share {
            owner: owner.clone(),
            units,
            held: self.held.clone(),
        })
    }

    /// Waits for the units. Safe to cancel.
    pub async fn acquire(&self, owner: &Owner, units: u64) -> Share<Owner> {
        let mut releases = self.held.subscribe();
        loop {
            if let Some(share) = self.try_acquire(owner, units) {
                return share;
            }
            releases
                .changed()
                .await
                .expect("this semaphore holds a sender");
        }
    }
}

impl<Owner: Eq + Hash> Drop for Share<Owner> {
    fn drop(&mut self) {
        self.held
            .send_modify(|held| match held.get_mut(&self.owner) {
                Some(units) if *units > self.units => *units -= self.units,
                _ => {
                    held.remove(&self.owner);
                }
            });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn take_all(semaphore: &FairSemaphore<char>, owner: char, units: u64) -> Vec<Share<char>> {
        std::iter::from_fn(|| semaphore.try_acquire(&owner, units)).collect()
    }

    #[test]
    fn an_owner_that_takes_all_it_can_leaves_room_for_others() {
        let semaphore = FairSemaphore::new(64);
        let greedy = take_all(&semaphore, 'a', 12);
        let second = take_all(&semaphore, 'b', 12);
        assert_eq!((greedy.len(), second.len()), (4, 1));
        assert!(semaphore.try_acquire(&'c', 1).is_some());
        assert!(semaphore.try_acquire(&'c', 5).is_none());
    }

    #[tokio::test]
    async fn a_waiter_gets_what_is_released() {
        let semaphore = FairSemaphore::new(2);
        let everything = semaphore.try_acquire(&'a', 99).unwrap();
        let (share, ()) =
            tokio::join!(biased; semaphore.acquire(&'b', 2), async { drop(everything) });
        assert!(semaphore.try_acquire(&'a', 1).is_none());
        drop(share);
        assert!(semaphore.held.borrow().is_empty());
    }
}
