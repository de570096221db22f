//! Notices a leader that can no longer see the cluster, so that it gives way to the standby.

use std::fmt::Display;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};
use kube::runtime::watcher::Event;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::warn;

/// A watch that has only failed for this long is broken.
const MAX_FAILING_TIME: Duration = Duration::from_secs(60);
/// A watcher retries at least this often, so a longer silence means that it is watching again.
const MAX_RETRY_INTERVAL: Duration = Duration::from_secs(65);
/// Fewer errors may be separate accidents, as a watch that recovers says nothing until an object changes.
const MIN_ERRORS: u32 = 5;

#[derive(Clone, Default)]
pub struct Health {
    broken: CancellationToken,
}

/// Errors of one watch, with no event between them.
struct ErrorStreak {
    first: Instant,
    last: Instant,
    count: u32,
}

impl Health {
    /// Gives the events of a watch on `resource`. Its errors are logged, and break this leader if they go on.
    pub fn supervise<K: Send + 'static, E: Display>(
        &self,
        resource: &'static str,
        watch: impl Stream<Item = Result<Event<K>, E>> + Send + 'static,
    ) -> BoxStream<'static, Event<K>> {
        let broken = self.broken.clone();
        let mut streak = None::<ErrorStreak>;
        let on_item = move |item: Result<Event<K>, E>| {
            // Every try at a list begins with these, also one that goes on to fail.
            if matches!(item, Ok(Event::Init | Event::InitApply(_))) {
                return std::future::ready(item.ok());
            }
            let earlier = streak
                .take()
                .filter(|streak| streak.last.elapsed() < MAX_RETRY_INTERVAL);
            if let Err(error) = &item {
                warn!(%error, "cannot watch {resource}");
                let now = Instant::now();
                let (first, count) =
                    earlier.map_or((now, 1), |streak| (streak.first, streak.count + 1));
                if count >= MIN_ERRORS && now - first >= MAX_FAILING_TIME {
                    broken.cancel();
                }
                streak = Some(ErrorStreak {
                    first,
                    last: now,
                    count,
                });
            }
            std::future::ready(item.ok())
        };
        watch.filter_map(on_item).boxed()
    }

    /// Waits until a watch is broken.
    pub async fn broken(&self) {
        self.broken.cancelled().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is an error (`x`), the start of a list (`i`) or a change (`.`), and they come `seconds` apart.
    async fn is_broken_after(items: &'static str, seconds: u64) -> bool {
        let watch = futures::stream::iter(items.chars()).then(move |item| async move {
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            match item {
                'x' => Err("refused"),
                'i' => Ok(Event::Init),
                _ => Ok(Event::Apply(())),
            }
        });
        let health = Health::default();
        health.supervise("Pods", watch).count().await;
        health.broken.is_cancelled()
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_watch_that_keeps_failing_breaks_the_leader() {
        assert!(is_broken_after("xxxxx", 15).await);
        assert!(is_broken_after("ixixixixix", 15).await);
        assert!(!is_broken_after("xxxxxxxxxx", 1).await);
        assert!(!is_broken_after("xxxx.xxxx", 15).await);
        assert!(!is_broken_after("xxxxxxxx", 300).await);
    }
}
