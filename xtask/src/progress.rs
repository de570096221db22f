//! Tells the user what is going on, on standard error.

use std::{
    panic,
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

const HEARTBEAT: Duration = Duration::from_secs(30);

/// Announces a piece of work, and says now and then that it is still going.
pub fn step<T>(title: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    eprintln!("==> {title}");
    let started = Instant::now();
    thread::scope(|scope| {
        let (_working, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            while finished.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                eprintln!("    {title}: {} so far", minutes(started.elapsed()));
            }
        });
        work()
    })
}

/// Runs two pieces of work side by side, for when one mostly waits and the other computes.
pub fn both<A, B: Send>(
    first: impl FnOnce() -> Result<A>,
    second: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    thread::scope(|scope| {
        let second = scope.spawn(|| second().inspect_err(announce));
        let first = first().inspect_err(announce);
        let second = second
            .join()
            .unwrap_or_else(|panic| panic::resume_unwind(panic));
        Ok((first?, second?))
    })
}

/// The other piece may go on for minutes before the whole error is shown.
fn announce(error: &anyhow::Error) {
    eprintln!(
        "    failed: {}",
        error.to_string().lines().next().unwrap_or_default()
    );
}

/// The stages of a long command, for a table at its end.
pub struct Stages {
    started: Instant,
    rows: Vec<(String, Duration, bool)>,
}

impl Stages {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            rows: Vec::new(),
        }
    }

    /// Runs a stage and says whether it passed. A failure is shown at once, and kept for [`Self::finish`].
    pub fn run(&mut self, title: &str, work: impl FnOnce() -> Result<()>) -> bool {
        eprintln!("\n### {title}");
        let started = Instant::now();
        let passed = work()
            .inspect_err(|error| eprintln!("error: {error:#}"))
            .is_ok();
        self.rows
            .push((title.to_owned(), started.elapsed(), passed));
        passed
    }

    /// Runs two series of stages at once. The second comes after the first in the table.
    pub fn side_by_side(
        &mut self,
        first: impl FnOnce(&mut Self),
        second: impl FnOnce(&mut Self) + Send,
    ) {
        let mut beside = Self::new();
        thread::scope(|scope| {
            scope.spawn(|| second(&mut beside));
            first(self);
        });
        let rows = beside.rows.into_iter();
        self.rows.extend(
            rows.map(|(title, time, passed)| (format!("{title} (alongside)"), time, passed)),
        );
    }

    pub fn passed(&self) -> bool {
        self.rows.iter().all(|(_, _, passed)| *passed)
    }

    pub fn finish(self) -> Result<()> {
        eprintln!();
        for (title, time, passed) in &self.rows {
            eprintln!(
                "{:>7}  {:<6}  {title}",
                minutes(*time),
                if *passed { "ok" } else { "FAILED" }
            );
        }
        eprintln!("{:>7}  in all", minutes(self.started.elapsed()));
        let failed: Vec<_> = self
            .rows
            .iter()
            .filter(|row| !row.2)
            .map(|row| row.0.as_str())
            .collect();
        anyhow::ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
        Ok(())
    }
}

fn minutes(time: Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_stage_fails_the_command_though_later_ones_pass() {
        let mut stages = Stages::new();
        assert!(!stages.run("lint", || anyhow::bail!("no")));
        assert!(stages.run("tests", || Ok(())));
        assert_eq!(stages.finish().unwrap_err().to_string(), "failed: lint");
    }

    #[test]
    fn a_stage_that_fails_beside_another_fails_the_command() {
        let mut stages = Stages::new();
        stages.side_by_side(
            |stages| assert!(stages.run("tests", || Ok(()))),
            |beside| assert!(!beside.run("lint", || anyhow::bail!("no"))),
        );
        let error = stages.finish().unwrap_err();
        assert_eq!(error.to_string(), "failed: lint (alongside)");
    }
}
