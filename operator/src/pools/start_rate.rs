//! How fast Pods start when they are started as fast as possible.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

/// Pods start in batches, so fewer samples than this say little.
const MIN_SAMPLES: usize = 8;
const MAX_SAMPLES: usize = 32;

/// When the latest Pods became ready, during the current backlog of waiting runs.
#[derive(Default)]
pub struct StartRate(VecDeque<Instant>);

impl StartRate {
    pub fn record(&mut self, now: Instant) {
        self.0.push_back(now);
        if self.0.len() > MAX_SAMPLES {
            self.0.pop_front();
        }
    }

    /// Without a backlog, the gaps between starts measure demand and not speed.
    pub fn reset(&mut self) {
        self.0.clear();
    }

    /// The mean time from one Pod to the next.
    pub fn interval(&self) -> Option<Duration> {
        let span = *self.0.back()? - *self.0.front()?;
        (self.0.len() >= MIN_SAMPLES).then(|| span / (self.0.len() as u32 - 1))
    }
}
