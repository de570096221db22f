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
        // A refusal must not take up the room for lack of which it was refused.
        let keep_seconds =
            execution.spec.keep_seconds.filter(|_| outcome != Outcome::Unavailable).unwrap_or(0);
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
pub fn stored_bytes(execution: &Execution) -> u64 {
    serde_json::to_vec(execution).map_or(0, |json| json.len() as u64) + OVERHEAD_BYTES
}

pub struct Decision<'a> {
    pub expired: Vec<&'a Finished>,
    /// False when those that asked to stay fill the bounds by themselves.
    pub has_room_to_keep: bool,
}

pub fn decide<'a>(finished: Vec<&'a Finished>, now: Timestamp, bounds: &Retention) -> Decision<'a> {
    let (kept, mut others): (Vec<_>, Vec<_>) = finished.into_iter().partition(|it| it.keep_until > now);
    let fits =
        |count, bytes| count <= bounds.execution_count && bytes <= u64::from(bounds.execution_mb) * MIB;
    let (mut count, mut bytes) = (kept.len(), kept.iter().map(|it| it.bytes).sum::<u64>());
    let has_room_to_keep = fits(count + 1, bytes);

    others.sort_by_key(|it| std::cmp::Reverse(it.at));
    others.retain(|it| {
        (count, bytes) = (count + 1, bytes + it.bytes);
        let age = now.duration_since(it.at);
        age.as_secs() >= bounds.execution_seconds.into() || (age >= MIN_AGE && !fits(count, bytes))
    });
    others.reverse();
    Decision { expired: others, has_room_to_keep }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each is an age, how long it asked to stay, and its size in MiB. Gives the ages of those that go.
    fn expired(runs: &[(i64, i64, u64)]) -> (Vec<i64>, bool) {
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
        (decision.expired.iter().map(|it| -it.at.as_second()).collect(), decision.has_room_to_keep)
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
        assert_eq!(expired(&[(500, 600, 0), (601, 600, 0)]), (vec![601], true));
        assert_eq!(expired(&[(7, 600, 0), (8, 600, 0), (9, 600, 0), (6, 0, 0)]), (vec![6], false));
    }
}
