//! Which finished Executions to remove.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use sandglass_crds::{Execution, MIB, Outcome, Principal, Retention, names};
use sandglass_process::is_within_share;

/// The youngest stay past any bound, so that their callers can read them.
const MIN_AGE: SignedDuration = SignedDuration::from_secs(5);
/// Longer than a gateway can take from marking an attempt as retried to creating the next one.
const KEEP_AFTER_RETRY: SignedDuration = SignedDuration::from_secs(60);
/// What the API server adds to an object, and its smaller fields.
const OVERHEAD_BYTES: u64 = 1024;

/// All that is remembered of a finished Execution. It holds no code and no output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Retained {
    pub principal: Principal,
    pub name: String,
    pub resource_version: String,
    at: Timestamp,
    keep_until: Timestamp,
    /// Until then it stays for a gateway's sake, and takes nothing of its tenant's room.
    pinned_until: Option<Timestamp>,
    bytes: u64,
}

impl Retained {
    pub fn of(execution: &Execution, bytes: u64) -> Option<Self> {
        let outcome = execution.outcome()?;
        let at = execution
            .status
            .as_ref()?
            .completion_time
            .clone()
            .or(execution.creation_timestamp())?
            .0;
        // A run that was refused is not kept, since no limit has counted it. The exception is a background run
        // that gave up after a wait, whose caller may ask much later.
        let keep_seconds = match outcome {
            Outcome::Unavailable if execution.spec.background && waited(execution) => {
                execution.spec.kept_seconds()
            }
            Outcome::Unavailable | Outcome::Rejected => 0,
            _ => execution.spec.kept_seconds(),
        };
        Some(Self {
            principal: execution.principal(),
            name: execution.name_any(),
            resource_version: execution.resource_version()?,
            at,
            keep_until: at + SignedDuration::from_secs(keep_seconds.into()),
            pinned_until: retried_at(execution).map(|retried| retried + KEEP_AFTER_RETRY),
            bytes,
        })
    }
}

/// Whether it had a place in the queue, and was not refused at once.
fn waited(execution: &Execution) -> bool {
    (execution.status.as_ref())
        .is_some_and(|status| status.queued_ms > Some(MIN_AGE.as_millis() as u64))
}

/// Anyone who may edit the Execution can write the annotation, so a time in the future counts as now.
fn retried_at(execution: &Execution) -> Option<Timestamp> {
    let text = execution.annotations().get(names::RETRIED_ANNOTATION)?;
    Some(text.parse::<Timestamp>().ok()?.min(Timestamp::now()))
}

/// About what `execution` takes in etcd.
pub fn stored_bytes(execution: &impl serde::Serialize) -> u64 {
    serde_json::to_vec(execution).map_or(0, |json| json.len() as u64) + OVERHEAD_BYTES
}

pub struct Decision<'a> {
    pub expired: Vec<&'a Retained>,
    pub room: Room,
}

/// What is left of the room for Executions that ask to be kept, such as those with an idempotency key.
#[derive(Debug, Default)]
pub struct Room {
    bounds: Retention,
    all: Usage,
    /// Those that stay past the usual retention.
    long: Usage,
    /// The entry of a principal that is no user covers its whole tenant.
    by_principal: HashMap<Principal, Usage>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    count: u64,
    bytes: u64,
}

impl Usage {
    fn add(&mut self, finished: &Retained) {
        self.count += 1;
        self.bytes += finished.bytes;
    }

    fn fits(self, bounds: &Retention) -> bool {
        self.count <= bounds.execution_count as u64
            && self.bytes <= u64::from(bounds.execution_mb) * MIB
    }
}

impl Room {
    /// Whether a new run of `principal` may ask to stay for so long. Stays past the usual retention get only half of
    /// the room, so that they cannot crowd out the brief ones of idempotent calls.
    pub fn allows(&self, principal: &Principal, keep_seconds: u32) -> bool {
        let usage = |of: &Principal| self.by_principal.get(of).copied().unwrap_or_default();
        let own = usage(&principal.whole_tenant());
        // A user alone gets half of the room, which leaves some of its caller's share to the others.
        let user = principal
            .user
            .as_ref()
            .map(|_| usage(principal))
            .unwrap_or_default();
        let free_count = (self.bounds.execution_count as u64).saturating_sub(self.all.count);
        let free_bytes = (u64::from(self.bounds.execution_mb) * MIB).saturating_sub(self.all.bytes);
        let twice_the_long = Usage {
            count: 2 * (self.long.count + 1),
            bytes: 2 * self.long.bytes,
        };
        keep_seconds == 0
            || is_within_share(own.count, 1, free_count)
                && is_within_share(own.bytes, OVERHEAD_BYTES, free_bytes)
                && user.count < free_count
                && user.bytes < free_bytes
                && (keep_seconds <= self.bounds.execution_seconds
                    || twice_the_long.fits(&self.bounds))
    }
}

pub fn decide<'a>(finished: Vec<&'a Retained>, now: Timestamp, bounds: &Retention) -> Decision<'a> {
    let (kept, mut others): (Vec<_>, Vec<_>) =
        finished.into_iter().partition(|it| it.keep_until > now);
    let mut room = Room {
        bounds: bounds.clone(),
        ..Room::default()
    };
    for it in kept {
        room.all.add(it);
        let user = it.principal.user.as_ref().map(|_| it.principal.clone());
        for principal in user.into_iter().chain([it.principal.whole_tenant()]) {
            room.by_principal.entry(principal).or_default().add(it);
        }
        if it.keep_until.duration_since(it.at).as_secs() > bounds.execution_seconds.into() {
            room.long.add(it);
        }
    }

    let mut usage = room.all;
    others.sort_by_key(|it| std::cmp::Reverse(it.at));
    others.retain(|it| {
        usage.add(it);
        let age = now.duration_since(it.at);
        let is_due = age.as_secs() >= bounds.execution_seconds.into()
            || (age >= MIN_AGE && !usage.fits(bounds));
        is_due && it.pinned_until.is_none_or(|end| end <= now)
    });
    others.reverse();
    Decision {
        expired: others,
        room,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finished(namespace: &str, age: i64, keep: i64, mib: u64) -> Retained {
        let at = Timestamp::UNIX_EPOCH - SignedDuration::from_secs(age);
        Retained {
            principal: tenant(namespace),
            name: String::new(),
            resource_version: String::new(),
            at,
            keep_until: at + SignedDuration::from_secs(keep),
            pinned_until: None,
            bytes: mib * MIB,
        }
    }

    fn tenant(namespace: &str) -> Principal {
        let mut principal = Principal::default();
        principal.tenant.namespace = namespace.into();
        principal
    }

    /// Each is an age, how long it asked to stay, and its size in MiB. Gives the ages of those that go, and the
    /// longest that another tenant's run may ask to stay.
    fn expired(runs: &[(i64, i64, u64)]) -> (Vec<i64>, u32) {
        let now = Timestamp::UNIX_EPOCH;
        let finished: Vec<_> = runs
            .iter()
            .map(|&(age, keep, mib)| finished("a", age, keep, mib))
            .collect();
        let bounds = Retention {
            execution_seconds: 100,
            execution_count: 3,
            execution_mb: 10,
            ..Retention::default()
        };
        let decision = decide(finished.iter().collect(), now, &bounds);
        let longest = [u32::MAX, 100, 0]
            .into_iter()
            .find(|seconds| decision.room.allows(&tenant("b"), *seconds));
        (
            decision
                .expired
                .iter()
                .map(|it| -it.at.as_second())
                .collect(),
            longest.unwrap(),
        )
    }

    #[test]
    fn one_user_cannot_take_all_of_its_callers_room() {
        let user = |name: &str| Principal {
            user: Some(name.into()),
            ..tenant("a")
        };
        let now = Timestamp::now();
        let kept = Retained {
            principal: user("flood"),
            name: String::new(),
            resource_version: String::new(),
            at: now,
            keep_until: now + SignedDuration::from_secs(600),
            pinned_until: None,
            bytes: 1,
        };
        let bounds = Retention {
            execution_count: 10,
            ..Retention::default()
        };
        let room = decide(vec![&kept; 5], now, &bounds).room;
        assert!(!room.allows(&user("flood"), 600) && room.allows(&user("quiet"), 600));
    }

    #[test]
    fn one_tenant_cannot_take_all_the_room_by_count_or_by_size() {
        for (count, mib) in [(4100, 0), (210, 1)] {
            let flood = vec![finished("a", 1, 600, mib); count];
            let room = decide(
                flood.iter().collect(),
                Timestamp::UNIX_EPOCH,
                &Retention::default(),
            )
            .room;
            assert!(!room.allows(&tenant("a"), 600) && room.allows(&tenant("a"), 0));
            assert!(room.allows(&tenant("b"), 600));
        }
    }

    #[test]
    fn an_attempt_that_never_ran_outlasts_the_start_of_the_next() {
        let now = Timestamp::now();
        let is_expired = |retried_ago: Option<i64>, later: i64| {
            let annotations: HashMap<_, _> = retried_ago
                .map(|ago| {
                    (
                        names::RETRIED_ANNOTATION,
                        now - SignedDuration::from_secs(ago),
                    )
                })
                .into_iter()
                .collect();
            let execution = serde_json::from_value(serde_json::json!({
                "metadata": {"name": "a", "namespace": "b", "resourceVersion": "1", "annotations": annotations},
                "spec": {"language": "bash", "code": "true", "keepSeconds": 600},
                "status": {"outcome": "Unavailable", "completionTime": "2020-01-01T00:00:00Z"},
            }));
            let finished = Retained::of(&execution.unwrap(), 0).unwrap();
            let then = now + SignedDuration::from_secs(later);
            let decision = decide(vec![&finished], then, &Retention::default());
            assert_eq!(decision.room.all.count, 0);
            !decision.expired.is_empty()
        };
        assert!(is_expired(None, 0));
        assert!(!is_expired(Some(59), 0));
        assert!(is_expired(Some(61), 0));
        assert!(is_expired(Some(-86_400), 600));
    }

    #[test]
    fn the_oldest_go_by_age_count_or_size() {
        assert_eq!(expired(&[(99, 0, 0), (100, 0, 0)]).0, [100]);
        assert_eq!(
            expired(&[(10, 0, 0), (50, 0, 0), (20, 0, 0), (40, 0, 0), (30, 0, 0)]).0,
            [50, 40]
        );
        assert_eq!(expired(&[(10, 0, 6), (20, 0, 6)]).0, [20]);
        assert_eq!(expired(&[(1, 0, 6), (2, 0, 6)]).0, [0; 0]);
    }

    #[test]
    fn those_that_asked_to_stay_do_but_cannot_grow_without_bound() {
        assert_eq!(expired(&[(500, 600, 0), (601, 600, 0)]), (vec![601], 100));
        assert_eq!(expired(&[(7, 60, 0)]), (vec![], u32::MAX));
        assert_eq!(
            expired(&[(7, 600, 0), (8, 600, 0), (9, 600, 0), (6, 0, 0)]),
            (vec![6], 0)
        );
    }
}
