//! One watch for each namespace in use, shared by every call that waits there.
//!
//! It starts at the present and keeps nothing, so its cost does not depend on how many Executions exist.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::TryStreamExt;
use kube::{Client, api::WatchEvent};
use prometheus_client::metrics::{counter::Counter, gauge::Gauge};
use sandglass_crds::ExecutionStatus;
use tokio::sync::watch;

use super::api::{ApiError, Executions};

const WATCH_SECONDS: u32 = 120;
/// A watch that outlasts its own end by this much is on a dead connection.
const OVERDUE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone, Default)]
pub struct WatchMetrics {
    /// Calls that wait for an Execution.
    pub waiting: Gauge,
    pub failures: Counter,
}

/// The latest news of one Execution.
#[derive(Clone)]
pub enum News {
    Status(Arc<ExecutionStatus>),
    /// Events may have been missed, or the Execution was deleted: only a read can tell.
    ReadAgain,
}

/// By namespace, then by name. A namespace has an entry exactly while a task watches it.
type Waiters = HashMap<String, HashMap<String, watch::Sender<News>>>;

#[derive(Clone)]
pub struct Watches {
    client: Client,
    /// Watched even when idle, so that the usual call never waits for a watch to start.
    home: String,
    waiters: Arc<Mutex<Waiters>>,
    waiting: Gauge,
    failures: Counter,
}

/// One call's interest in one Execution.
pub struct Subscription {
    watches: Watches,
    namespace: String,
    name: String,
    news: watch::Receiver<News>,
}

impl Watches {
    pub fn start(client: Client, home: &str, metrics: WatchMetrics) -> Self {
        let watches = Self {
            client,
            home: home.to_owned(),
            waiters: Arc::new(Mutex::new([(home.to_owned(), HashMap::new())].into())),
            waiting: metrics.waiting,
            failures: metrics.failures,
        };
        tokio::spawn(watches.clone().follow(home.to_owned()));
        watches
    }

    /// Subscribe before creating the Execution: it can end before the create returns.
    pub fn subscribe(&self, namespace: &str, name: &str) -> Subscription {
        let mut waiters = self.waiters();
        let names = waiters.entry(namespace.to_owned()).or_insert_with(|| {
            tokio::spawn(self.clone().follow(namespace.to_owned()));
            HashMap::new()
        });
        let news = names
            .entry(name.to_owned())
            .or_insert_with(|| watch::Sender::new(News::ReadAgain))
            .subscribe();
        self.waiting.inc();
        Subscription {
            watches: self.clone(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            news,
        }
    }

    fn waiters(&self) -> MutexGuard<'_, Waiters> {
        self.waiters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn follow(self, namespace: String) {
        let executions = Executions::new(&self.client, &namespace);
        let limit = Duration::from_secs(WATCH_SECONDS.into()) + OVERDUE;
        let mut resume = None;
        loop {
            let ended =
                tokio::time::timeout(limit, self.relay(&executions, &namespace, resume.take()))
                    .await;
            match ended.unwrap_or(Err(ApiError::Timeout)) {
                Ok(version) => resume = Some(version),
                Err(error) => {
                    tracing::warn!(namespace, %error, "the watch of Executions broke");
                    self.failures.inc();
                    tokio::time::sleep(RETRY).await;
                }
            }
            let mut waiters = self.waiters();
            if namespace != self.home && waiters.get(&namespace).is_none_or(HashMap::is_empty) {
                waiters.remove(&namespace);
                return;
            }
        }
    }

    /// Passes events on until the watch ends, and gives the version to resume from.
    async fn relay(
        &self,
        api: &Executions,
        namespace: &str,
        resume: Option<String>,
    ) -> Result<String, ApiError> {
        let mut version = match resume {
            Some(version) => version,
            None => {
                let now = api.now().await?;
                // Whatever happened before `now` is found by a read, and whatever happens after by the watch.
                for waiter in self
                    .waiters()
                    .get(namespace)
                    .into_iter()
                    .flat_map(HashMap::values)
                {
                    waiter.send_replace(News::ReadAgain);
                }
                now
            }
        };
        let mut events = std::pin::pin!(api.watch(&version, WATCH_SECONDS).await?);
        while let Some(event) = events.try_next().await? {
            let (metadata, news) = match event {
                WatchEvent::Added(seen) | WatchEvent::Modified(seen) => {
                    (seen.metadata, News::Status(Arc::new(seen.status)))
                }
                WatchEvent::Deleted(seen) => (seen.metadata, News::ReadAgain),
                WatchEvent::Bookmark(bookmark) => {
                    version = bookmark.metadata.resource_version;
                    continue;
                }
                WatchEvent::Error(status) => return Err(ApiError::Status(status)),
            };
            if let Some(waiter) = self
                .waiters()
                .get(namespace)
                .and_then(|names| names.get(&metadata.name))
            {
                waiter.send_if_modified(|latest| supersede(latest, news));
            }
            version = metadata.resource_version;
        }
        Ok(version)
    }
}

/// A final status is kept, so that a deletion right behind it cannot hide it from a waiter.
fn supersede(latest: &mut News, news: News) -> bool {
    if !matches!(latest, News::Status(status) if status.outcome.is_some()) {
        *latest = news;
    }
    true
}

impl Subscription {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub async fn next(&mut self) -> News {
        // The sender lives as long as any subscription to it.
        let _ = self.news.changed().await;
        self.news.borrow_and_update().clone()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.watches.waiting.dec();
        let mut waiters = self.watches.waiters();
        // Let go under the lock, or two subscriptions that end together would each count the other.
        self.news = watch::channel(News::ReadAgain).1;
        if let Some(names) = waiters.get_mut(&self.namespace)
            && names.get(&self.name).is_some_and(watch::Sender::is_closed)
        {
            names.remove(&self.name);
        }
    }
}
