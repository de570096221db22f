//! Which finished Executions to remove.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use sandglass_crds::{Execution, MIB, Outcome, Retention};

/// The youngest stay past any bound, so that their callers can read them.
const MIN_AGE: SignedDuration = SignedDuration::from_secs(5);
/// What the API server adds to an object, and its smaller fields.
const OVERHEAD_BYTES: u64 = 1024;

/// All that is remembered of a finished Execution. It holds no code and no output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    at: Timestamp,
    keep_until: Timestamp,
    bytes: u64,
}

impl Finished {
    pub fn of(execution: &Execution, bytes: u64) -> Option<Self> {
        let outcome = execution.outcome()?;
        let at = execution.status.as_ref()?.completion_time.clone().or(execution.creation_timestamp())?.0;
        // These were never admitted, so no limit has counted them.
        let keep_seconds = execution
            .spec
            .keep_seconds
            .filter(|_| !matches!(outcome, Outcome::Unavailable | Outcome::Rejected))
            .unwrap_or(0);
        Some(Self {
            namespace: execution.namespace()?,
            name: execution.name_any(),
            uid: execution.uid()?,
            at,
            keep_until: at + SignedDuration::from_secs(keep_seconds.into()),
            bytes,
        })
    }
}

/// About what `execution` takes in etcd.
pub fn stored_bytes(execution: &impl serde::Serialize) -> u64 {
    serde_json::to_vec(execution).map_or(0, |json| json.len() as u64) + OVERHEAD_BYTES
}

pub struct Decision<'a> {
    pub expired: Vec<&'a Finished>,
    /// The longest that a new run may ask to stay. Stays past the usual retention get only half of the
    /// room, so that they cannot crowd out the brief ones of idempotent calls.
    pub max_keep_seconds: u32,
}

pub fn decide<'a>(finished: Vec<&'a Finished>, now: Timestamp, bounds: &Retention) -> Decision<'a> {
    let (kept, mut others): (Vec<_>, Vec<_>) = finished.into_iter().partition(|it| it.keep_until > now);
    let fits =
        |count, bytes| count <= bounds.execution_count && bytes <= u64::from(bounds.execution_mb) * MIB;
    let (mut count, mut bytes) = (kept.len(), kept.iter().map(|it| it.bytes).sum::<u64>());
    let long = kept
        .iter()
        .filter(|it| it.keep_until.duration_since(it.at).as_secs() > bounds.execution_seconds.into());
    let max_keep_seconds = if !fits(count + 1, bytes) {
        0
    } else if fits(2 * (long.clone().count() + 1), 2 * long.map(|it| it.bytes).sum::<u64>()) {
        u32::MAX
    } else {
        bounds.execution_seconds
    };

    others.sort_by_key(|it| std::cmp::Reverse(it.at));
    others.retain(|it| {
        (count, bytes) = (count + 1, bytes + it.bytes);
        let age = now.duration_since(it.at);
        age.as_secs() >= bounds.execution_seconds.into() || (age >= MIN_AGE && !fits(count, bytes))
    });
    others.reverse();
    Decision { expired: others, max_keep_seconds }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is an age, how long it asked to stay, and its size in MiB. Gives the ages of those that go.
    fn expired(runs: &[(i64, i64, u64)]) -> (Vec<i64>, u32) {
        let now = Timestamp::UNIX_EPOCH;
        let finished: Vec<_> = (runs.iter())
            .map(|&(age, keep, mib)| {
                let (at, (namespace, name, uid)) = (now - SignedDuration::from_secs(age), Default::default());
                Finished {
                    namespace,
                    name,
                    uid,
                    at,
                    keep_until: at + SignedDuration::from_secs(keep),
                    bytes: mib * MIB,
                }
            })
            .collect();
        let bounds = Retention {
            execution_seconds: 100,
            execution_count: 3,
            execution_mb: 10,
            ..Retention::default()
        };
        let decision = decide(finished.iter().collect(), now, &bounds);
        (decision.expired.iter().map(|it| -it.at.as_second()).collect(), decision.max_keep_seconds)
    }

    #[test]
    fn the_oldest_go_by_age_count_or_size() {
        assert_eq!(expired(&[(99, 0, 0), (100, 0, 0)]).0, [100]);
        assert_eq!(expired(&[(10, 0, 0), (50, 0, 0), (20, 0, 0), (40, 0, 0), (30, 0, 0)]).0, [50, 40]);
        assert_eq!(expired(&[(10, 0, 6), (20, 0, 6)]).0, [20]);
        assert_eq!(expired(&[(1, 0, 6), (2, 0, 6)]).0, [0; 0]);
    }

    #[test]
    fn those_that_asked_to_stay_do_but_cannot_grow_without_bound() {
        assert_eq!(expired(&[(500, 600, 0), (601, 600, 0)]), (vec![601], 100));
        assert_eq!(expired(&[(7, 60, 0)]), (vec![], u32::MAX));
        assert_eq!(expired(&[(7, 600, 0), (8, 600, 0), (9, 600, 0), (6, 0, 0)]), (vec![6], 0));
    }
}
