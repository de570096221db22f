//! How large a pool should be.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

/// A pool has to cover the runs that come before its refill does, and a refill takes about this long.
const BURST: Duration = Duration::from_secs(4);

/// Recent runs, counted in bursts.
#[derive(Default)]
pub struct Demand {
    bursts: VecDeque<(Instant, u32)>,
}

impl Demand {
    pub fn record(&mut self, now: Instant) {
        match self.bursts.back_mut() {
            Some((start, count)) if now < *start + BURST => *count += 1,
            _ => self.bursts.push_back((now, 1)),
        }
    }

    /// The largest burst within `window`. Older ones are forgotten.
    pub fn peak(&mut self, now: Instant, window: Duration) -> u32 {
        self.bursts.retain(|(start, _)| now < *start + window);
        self.bursts
            .iter()
            .map(|(_, count)| *count)
            .max()
            .unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_remembered_for_the_window_and_a_trickle_is_not_a_burst() {
        let (start, mut demand, window) =
            (Instant::now(), Demand::default(), Duration::from_secs(60));
        let at = |seconds| start + Duration::from_secs(seconds);
        [0, 0, 1, 3, 10, 20, 30]
            .into_iter()
            .for_each(|second| demand.record(at(second)));
        assert_eq!(
            [59, 61, 91].map(|second| demand.peak(at(second), window)),
            [4, 1, 0]
        );
    }
}
