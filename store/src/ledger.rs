//! What each owner has used, by day. Only the leading operator writes these.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date};
use object_store::PutMode;
use serde::{Deserialize, Serialize};

use crate::{Error, Owner, Result, Store, id::LEDGERS};

/// Raise it for any change that an older reader would misread or drop when it writes.
const FORMAT: u32 = 1;
/// The most days that a ledger keeps. Days without use take no place.
pub const LEDGER_DAYS: usize = 400;

/// A user's use, or that of a tenant together with all its users, erased ones too. It holds no name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    format: u32,
    /// Days are in UTC.
    pub days: BTreeMap<Date, Day>,
    /// When the latest run that is counted here ended.
    counted_until: Timestamp,
    /// The UIDs of the runs that ended just then. Kubernetes keeps only whole seconds.
    counted_last: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Day {
    pub runs: u64,
    pub cpu_ms: u64,
    /// The day's last measurement, or else the last one before it.
    pub stored_bytes: u64,
}

/// A run whose code was delivered, and that has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CountedRun {
    pub uid: String,
    pub ended: Timestamp,
    pub cpu_ms: u64,
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            format: FORMAT,
            days: BTreeMap::new(),
            counted_until: Timestamp::UNIX_EPOCH,
            counted_last: Vec::new(),
        }
    }
}

impl Ledger {
    /// Whether an earlier leader counted the run, given that runs are counted in the order in which they end.
    pub fn has_counted(&self, run: &CountedRun) -> bool {
        run.ended < self.counted_until || self.counted_last.contains(&run.uid)
    }

    pub fn count(&mut self, run: &CountedRun) {
        let day = self.day(run.ended);
        day.runs += 1;
        day.cpu_ms = day.cpu_ms.saturating_add(run.cpu_ms);
        if run.ended > self.counted_until {
            (self.counted_until, self.counted_last) = (run.ended, Vec::new());
        }
        if run.ended == self.counted_until {
            self.counted_last.push(run.uid.clone());
        }
    }

    /// The last measurement.
    pub fn stored_bytes(&self) -> u64 {
        self.days
            .values()
            .next_back()
            .map_or(0, |day| day.stored_bytes)
    }

    /// Gives whether that is news.
    pub fn set_stored_bytes(&mut self, bytes: u64, now: Timestamp) -> bool {
        let is_news = bytes != self.stored_bytes();
        if is_news {
            self.day(now).stored_bytes = bytes;
        }
        is_news
    }

    fn day(&mut self, at: Timestamp) -> &mut Day {
        let date = jiff::tz::Offset::UTC.to_datetime(at).date();
        let before = self.days.range(..date).next_back();
        let stored_bytes = before.map_or(0, |(_, day)| day.stored_bytes);
        if self.days.len() >= LEDGER_DAYS && !self.days.contains_key(&date) {
            self.days.pop_first();
        }
        self.days.entry(date).or_insert(Day {
            stored_bytes,
            ..Day::default()
        })
    }
}

impl Store {
    /// The owner's ledger. One that was never written is empty.
    pub async fn ledger(&self, owner: Owner) -> Result<Ledger> {
        let Some(json) = self.get_object(&owner.path(LEDGERS)).await? else {
            return Ok(Ledger::default());
        };
        match serde_json::from_slice(&json)? {
            ledger @ Ledger { format: FORMAT, .. } => Ok(ledger),
            Ledger { format, .. } => Err(Error::Configuration(format!(
                "the record of usage has format {format} and this version reads {FORMAT}; upgrade Sandglass"
            ))),
        }
    }

    /// Erasing a user does this too.
    pub async fn delete_ledger(&self, owner: Owner) -> Result<()> {
        Ok(self.delete_objects(vec![owner.path(LEDGERS)]).await?)
    }

    pub async fn put_ledger(&self, owner: Owner, ledger: &Ledger) -> Result<()> {
        let json = serde_json::to_vec(ledger)?;
        self.put_object(&owner.path(LEDGERS), json.into(), PutMode::Overwrite)
            .await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(uid: &str, ended: &str) -> CountedRun {
        CountedRun {
            uid: uid.into(),
            ended: ended.parse().unwrap(),
            cpu_ms: 500,
        }
    }

    #[test]
    fn a_new_leader_can_tell_which_runs_are_counted() {
        let mut ledger = Ledger::default();
        let [first, second, same_second, later] = [
            run("a", "2027-01-01T10:00:00Z"),
            run("b", "2027-01-01T10:00:05Z"),
            run("c", "2027-01-01T10:00:05Z"),
            run("d", "2027-01-01T10:00:06Z"),
        ];
        ledger.count(&first);
        ledger.count(&second);
        let counted = [first, second, same_second, later].map(|run| ledger.has_counted(&run));
        assert_eq!(counted, [true, true, false, false]);
    }

    #[test]
    fn stored_bytes_carry_over_to_the_next_day_with_use() {
        let mut ledger = Ledger::default();
        assert!(ledger.set_stored_bytes(7, "2027-01-01T23:59:59Z".parse().unwrap()));
        assert!(!ledger.set_stored_bytes(7, "2027-01-02T12:00:00Z".parse().unwrap()));
        ledger.count(&run("a", "2027-01-03T00:00:00Z"));
        let days: Vec<_> = (ledger.days.iter())
            .map(|(date, day)| (date.day(), day.runs, day.cpu_ms, day.stored_bytes))
            .collect();
        assert_eq!(days, [(1, 0, 0, 7), (3, 1, 500, 7)]);
    }
}
