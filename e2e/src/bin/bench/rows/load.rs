//! Keeps a number of workers busy.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use tokio::time::Instant;

use crate::context::ms_since;

pub struct Load {
    pub workers: usize,
    /// No turn starts after this time, or after a worker has had `turns`.
    pub time: Duration,
    pub turns: usize,
}

pub struct Throughput {
    pub per_second: f64,
    /// The milliseconds of every turn.
    pub turns: Vec<f64>,
}

impl Load {
    /// Each worker calls `turn` with its own number, again as soon as the last has ended.
    pub async fn run(&self, turn: impl AsyncFn(usize) -> Result<()>) -> Result<Throughput> {
        let start = Instant::now();
        let workers = (0..self.workers).map(async |worker| {
            let mut turns = Vec::new();
            while start.elapsed() < self.time && turns.len() < self.turns {
                let began = Instant::now();
                turn(worker).await?;
                turns.push(ms_since(began));
            }
            // Each over its own time, so that no turn is cut off and none is waited for.
            anyhow::Ok((turns.len() as f64 / start.elapsed().as_secs_f64(), turns))
        });
        let (rates, turns): (Vec<_>, Vec<_>) = try_join_all(workers).await?.into_iter().unzip();
        Ok(Throughput {
            per_second: rates.iter().sum(),
            turns: turns.concat(),
        })
    }
}
