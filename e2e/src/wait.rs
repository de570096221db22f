//! Waiting on conditions.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

/// Long enough for a busy two-core machine. A passing test never waits for it.
const PATIENCE: Duration = Duration::from_secs(90);
const PAUSE: Duration = Duration::from_millis(150);

/// Tries `check` until it gives `Ok`. Its `Err` says what it saw instead, for the failure message.
pub async fn until<T>(what: &str, check: impl AsyncFnMut() -> Result<T, String>) -> T {
    within(PATIENCE, what, check).await
}

/// As [`until`], with a deadline of the caller's.
pub async fn within<T>(
    limit: Duration,
    what: &str,
    mut check: impl AsyncFnMut() -> Result<T, String>,
) -> T {
    let deadline = Instant::now() + limit;
    let mut seen = String::from("the first check never returned");
    while Instant::now() < deadline {
        match timeout_at(deadline, check()).await {
            Ok(Ok(value)) => return value,
            Ok(Err(instead)) => seen = instead,
            Err(_) => break,
        }
        sleep(PAUSE).await;
    }
    panic!("waited {limit:?} until {what}; last seen: {seen}");
}

/// A check's result, from a condition and whatever shows why it does not hold.
pub fn ensure(holds: bool, seen: impl std::fmt::Debug) -> Result<(), String> {
    if holds {
        Ok(())
    } else {
        Err(format!("{seen:?}"))
    }
}
