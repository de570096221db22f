//! Counts finished runs and stored bytes into the file store's ledgers, which outlast the Executions.
//!
//! Counts wait in memory for a few seconds. If the leader dies with some, the next one finds their Executions, and
//! the ledger tells it which of them are counted.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::ResourceExt;
use sandglass_crds::{Execution, Principal};
use sandglass_store::{CountedRun, Owner, Result, Scope, Store};
use tracing::warn;

const FLUSH_INTERVAL: Duration = Duration::from_secs(5);
const FIRST_MEASUREMENT: Duration = Duration::from_secs(120);
const MEASURE_INTERVAL: Duration = Duration::from_secs(3600);
const WRITES_AT_ONCE: usize = 4;
/// The runs of one owner that may wait while the store fails. Older ones then go uncounted.
const MAX_WAITING: usize = 20_000;

pub struct Meter {
    store: Option<Store>,
    waiting: Mutex<HashMap<Principal, Vec<Waiting>>>,
    /// Held while ledgers are read and written back.
    ledgers: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
struct Waiting {
    run: CountedRun,
    /// An earlier leader, or a write whose answer was lost, may have counted it.
    may_be_counted: bool,
}

/// A finished run of a caller's whose code was delivered.
pub struct Billable(Principal, CountedRun);

impl Billable {
    pub fn of(execution: &Execution) -> Option<Self> {
        let status = execution
            .status
            .as_ref()
            .filter(|status| status.pod.is_some())?;
        execution.spec.caller.as_ref()?;
        let run = CountedRun {
            uid: execution.uid()?,
            ended: status.completion_time.as_ref()?.0,
            cpu_ms: status.cpu_ms.unwrap_or(0),
        };
        Some(Self(execution.principal(), run))
    }
}

impl Meter {
    pub fn new(store: Option<Store>) -> Self {
        Self {
            store,
            waiting: Mutex::default(),
            ledgers: tokio::sync::Mutex::default(),
        }
    }

    /// Counts a run that this leader has finished.
    pub fn count(&self, run: Billable) {
        self.add([run], false);
    }

    /// Counts those of `runs` that no earlier leader has.
    pub fn count_inherited(&self, runs: Vec<Billable>) {
        self.add(runs, true);
    }

    /// Erases `scope` from the store. Its runs stay counted, a user's in its tenant's ledger.
    pub async fn erase(&self, scope: Scope) -> Result<()> {
        let Some(store) = &self.store else {
            return Ok(());
        };
        let owner = match scope {
            Scope::User(user) => {
                self.waiting()
                    .retain(|principal, _| Owner::of(principal) != user);
                user
            }
            Scope::Conversation(id) => id.owner(),
        };
        // The Executions are about to go, so no later leader could count them.
        self.flush(store, |it| it == owner || it == owner.tenant())
            .await?;
        store.erase(scope).await?;
        if let Scope::User(user) = scope {
            // The count of stored bytes may have written it back meanwhile.
            let _ledgers = self.ledgers.lock().await;
            store.delete_ledger(user).await?;
        }
        Ok(())
    }

    /// Never returns.
    pub async fn keep_ledgers(&self) {
        let Some(store) = &self.store else {
            return std::future::pending().await;
        };
        let flush = async {
            loop {
                tokio::time::sleep(FLUSH_INTERVAL).await;
                if let Err(error) = self.flush(store, |_| true).await {
                    warn!(error = error.detail(), "cannot record usage");
                }
            }
        };
        let measure = async {
            tokio::time::sleep(FIRST_MEASUREMENT).await;
            loop {
                if let Err(error) = self.record_stored_bytes(store).await {
                    warn!(error = error.detail(), "cannot record how much is stored");
                }
                tokio::time::sleep(MEASURE_INTERVAL).await;
            }
        };
        tokio::join!(flush, measure);
    }

    fn add(&self, runs: impl IntoIterator<Item = Billable>, may_be_counted: bool) {
        if self.store.is_none() {
            return;
        }
        let mut waiting = self.waiting();
        for Billable(principal, run) in runs {
            let entry = Waiting {
                run,
                may_be_counted,
            };
            if principal.user.is_some() {
                waiting
                    .entry(principal.whole_tenant())
                    .or_default()
                    .push(entry.clone());
            }
            waiting.entry(principal).or_default().push(entry);
        }
    }

    /// Writes the counts of the owners that pass `test`. Those that fail wait for the next time.
    async fn flush(&self, store: &Store, test: impl Fn(Owner) -> bool) -> Result<()> {
        let _ledgers = self.ledgers.lock().await;
        let due: Vec<_> = self
            .waiting()
            .extract_if(|principal, _| test(Owner::of(principal)))
            .collect();
        let writes = stream::iter(due).map(|(principal, runs)| self.write(store, principal, runs));
        let results: Vec<_> = writes.buffer_unordered(WRITES_AT_ONCE).collect().await;
        results.into_iter().collect()
    }

    async fn write(
        &self,
        store: &Store,
        principal: Principal,
        mut runs: Vec<Waiting>,
    ) -> Result<()> {
        let written = append(store, &principal, &runs).await;
        if written.is_err() {
            runs.drain(..runs.len().saturating_sub(MAX_WAITING));
            let again = runs.into_iter().map(|it| Waiting {
                may_be_counted: true,
                ..it
            });
            self.waiting()
                .entry(principal)
                .or_default()
                .splice(..0, again);
        }
        written
    }

    async fn record_stored_bytes(&self, store: &Store) -> Result<()> {
        for (owner, bytes) in store.stored_bytes_of_all().await? {
            let _ledgers = self.ledgers.lock().await;
            let mut ledger = store.ledger(owner).await?;
            if ledger.set_stored_bytes(bytes, Timestamp::now())
                && (!owner.is_user() || store.is_registered(owner).await?)
            {
                store.put_ledger(owner, &ledger).await?;
            }
        }
        Ok(())
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<Principal, Vec<Waiting>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn append(store: &Store, principal: &Principal, runs: &[Waiting]) -> Result<()> {
    let owner = Owner::of(principal);
    let before = store.ledger(owner).await?;
    let mut ledger = before.clone();
    for Waiting {
        run,
        may_be_counted,
    } in runs
    {
        if !(*may_be_counted && before.has_counted(run)) {
            ledger.count(run);
        }
    }
    if ledger != before {
        store.register_user(principal).await?;
        store.put_ledger(owner, &ledger).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sandglass_store::StoreOptions;

    use super::*;

    fn user(name: &str) -> Principal {
        Principal {
            user: Some(name.into()),
            ..Principal::default()
        }
    }

    fn run(of: &str, second: i64) -> Billable {
        let ended = Timestamp::from_second(second).unwrap();
        Billable(
            user(of),
            CountedRun {
                uid: format!("{of}{second}"),
                ended,
                cpu_ms: 1,
            },
        )
    }

    #[tokio::test]
    async fn each_run_counts_once_across_leaders_and_an_erased_users_stay_in_the_total() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key"), "a key that is long enough").unwrap();
        let options = StoreOptions {
            store_url: Some(format!("file://{}", folder.path().display())),
            link_key_file: Some(folder.path().join("key")),
        };
        let store = options.open().await.unwrap().unwrap();

        let first = Meter::new(Some(store.clone()));
        first.count(run("ana", 1));
        first.flush(&store, |_| true).await.unwrap();
        first.count(run("ana", 2));
        drop(first);

        let second = Meter::new(Some(store.clone()));
        second.count_inherited(vec![run("ana", 2), run("ana", 1)]);
        second.count(run("ben", 3));
        second
            .erase(Scope::User(Owner::of(&user("ben"))))
            .await
            .unwrap();
        second.flush(&store, |_| true).await.unwrap();

        for (principal, expected) in [
            (user("ana"), 2),
            (user("ben"), 0),
            (Principal::default(), 3),
        ] {
            let ledger = store.ledger(Owner::of(&principal)).await.unwrap();
            assert_eq!(
                ledger.days.values().map(|day| day.runs).sum::<u64>(),
                expected,
                "{principal:?}"
            );
        }
    }
}
