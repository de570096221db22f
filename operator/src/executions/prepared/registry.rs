//! The wishes that are being worked on: at most one for each conversation and language, and a bounded number in all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sandglass_store::WorkspaceId;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::need::Need;
use super::pod::PreparedPod;
use super::services::Services;
use super::wish::Wish;
use super::worker::Controls;

/// At the bound, a younger entry is not replaced. Many busy conversations would otherwise take each other's Pods
/// just before these were used.
const PROTECTED_TIME: Duration = Duration::from_secs(15);

type Entries = HashMap<(WorkspaceId, String), Entry>;

pub struct PreparedPods {
    pub(super) services: Arc<Services>,
    entries: Mutex<Entries>,
}

struct Entry {
    wish: Wish,
    since: Instant,
    worker: Controls,
}

impl PreparedPods {
    pub fn new(services: Services) -> Self {
        Self {
            services: Arc::new(services),
            entries: Mutex::default(),
        }
    }

    /// Has a Pod prepared, if that is worth it and within the bounds.
    pub async fn prepare(&self, wish: Wish) {
        let settings = &self.services.settings.prepared;
        if !settings.covers(&wish.principal.tenant) {
            return;
        }
        let is_worthwhile = self.services.target(&wish).await.is_some();
        let (key, mut entries) = ((wish.workspace, wish.runner.clone()), self.lock());
        let half_life = Duration::from_secs(settings.idle_seconds.into()) / 2;
        if entries
            .get(&key)
            .is_some_and(|it| it.wish == wish && it.since.elapsed() < half_life)
            || !is_worthwhile
        {
            return;
        }
        entries.remove(&key);
        let is_own = |entry: &Entry| entry.wish.principal.tenant == wish.principal.tenant;
        if make_room(&mut entries, settings.per_caller, is_own)
            && make_room(&mut entries, settings.total, |_| true)
        {
            let worker = Controls::spawn(self.services.clone(), wish.clone());
            entries.insert(
                key,
                Entry {
                    wish,
                    since: Instant::now(),
                    worker,
                },
            );
        }
    }

    /// Gives the wish for the run's conversation and language, if there is one. If the run should wait for its Pod,
    /// also gives that Pod's handover, which nobody else can then get.
    pub fn ask_for(
        &self,
        need: &Need<'_>,
    ) -> (Option<Wish>, Option<oneshot::Receiver<PreparedPod>>) {
        let runner = need
            .pools
            .first()
            .map(|key| key.runner.clone())
            .unwrap_or_default();
        let (key, mut entries) = ((need.workspace.id(), runner), self.lock());
        let Some(entry) = entries.remove(&key) else {
            return (None, None);
        };
        let wish = entry.wish.clone();
        if !need.is_met_by(&entry.worker.progress.borrow(), &wish.modules) {
            entries.insert(key, entry);
            return (Some(wish), None);
        }
        (Some(wish), Some(entry.worker.take()))
    }

    /// Brings the Pods of the workspaces that pass `test` up to date. Gives whether there are any.
    pub fn refresh(&self, test: impl Fn(WorkspaceId) -> bool) -> bool {
        let entries = self.lock();
        let found = entries.values().filter(|entry| test(entry.wish.workspace));
        found
            .inspect(|entry| entry.worker.changed.notify_one())
            .count()
            > 0
    }

    /// Destroys the Pods of the workspaces that pass `test`.
    pub fn discard(&self, test: impl Fn(WorkspaceId) -> bool) {
        self.lock().retain(|(id, _), _| !test(*id));
    }

    pub fn count_call(&self, is_hit: bool) {
        let result = if is_hit { "hit" } else { "miss" };
        self.services
            .metrics
            .prepared_calls
            .get_or_create(&[("result", result.into())])
            .inc();
    }

    pub fn count_waste(&self, reason: &str) {
        self.services.count_waste(reason);
    }

    /// Without the entries whose workers have ended.
    fn lock(&self) -> MutexGuard<'_, Entries> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|_, entry| !entry.worker.has_ended());
        entries
    }
}

/// Gives whether there is now room for one more among the entries that pass `test`.
fn make_room(entries: &mut Entries, limit: usize, test: impl Fn(&Entry) -> bool) -> bool {
    let among = entries.iter().filter(|(_, entry)| test(entry));
    let among: Vec<_> = among
        .map(|(key, entry)| (entry.since, key.clone()))
        .collect();
    if among.len() < limit {
        return true;
    }
    let oldest = among.into_iter().min_by_key(|(since, _)| *since);
    let replaced = oldest.filter(|(since, _)| since.elapsed() >= PROTECTED_TIME);
    replaced.and_then(|(_, key)| entries.remove(&key)).is_some()
}
