//! Kept interpreters between their runs.
//!
//! A session is a claimed Pod with a session label. All that a new leader needs to know is on that Pod.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ListParams;
use sandglass_crds::{Isolation, SessionSettings, Tenant, names};
use sandglass_store::WorkspaceId;
use serde::{Deserialize, Serialize};

use crate::client::timed;
use crate::executions::Held;
use crate::metrics::Metrics;
use crate::pools::{Charge, Lease, Pools};
use crate::sandbox::{Link, Sandboxes, SessionMarks};

const ANNOTATION: &str = "sandglass.dev/session";
/// How many ended sessions' causes are remembered. Without one, a caller is still told that the state is gone.
const MAX_ENDINGS: usize = 1000;
/// A run renews the note on its session's Pod only when that is this old, so a new leader may take the session
/// for this much idler than it is.
const NOTE_SECONDS: i64 = 10;

/// Names a session without giving its conversation away.
pub fn key(workspace: WorkspaceId, runner: &str) -> String {
    names::sha256_hex(format!("{workspace}/{runner}").as_bytes())[..32].into()
}

#[derive(Clone)]
pub struct Sessions {
    settings: SessionSettings,
    /// Apart from `book`, which a session locks as it is dropped.
    parked: Arc<Mutex<BTreeMap<String, (Parked, Timestamp)>>>,
    book: Arc<Mutex<Book>>,
    metrics: Arc<Metrics>,
}

#[derive(Default)]
struct Book {
    /// The owner of every session, parked or in use, by key.
    owners: BTreeMap<String, String>,
    endings: VecDeque<(String, String)>,
}

/// One session's place in the counts, given up when dropped.
pub struct Session {
    /// Whether its interpreter has had a run.
    pub is_continued: bool,
    /// Why the session before this one ended.
    pub earlier_end: Option<String>,
    /// What the Pod has in `/data`, if that is known.
    pub files: Option<Held>,
    key: String,
    owner: String,
    started: Timestamp,
    /// When the note on its Pod was written.
    noted: Timestamp,
    book: Arc<Mutex<Book>>,
}

/// A session between runs. After a change of leader it has no stream yet.
pub struct Parked {
    pub session: Session,
    pub lease: Lease,
    pub link: Option<Link>,
    pub isolation: Isolation,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Note {
    owner: String,
    started: Timestamp,
    last_run: Timestamp,
    isolation: Isolation,
}

impl Sessions {
    /// Takes over the sessions that an earlier leader had.
    pub async fn recover(sandboxes: &Sandboxes, pools: &Pools, metrics: Arc<Metrics>) -> kube::Result<Self> {
        let sessions = Self {
            settings: sandboxes.settings.sessions.clone(),
            parked: Arc::default(),
            book: Arc::default(),
            metrics,
        };
        let mut pods =
            timed(sandboxes.pods.list(&ListParams::default().labels(names::SESSION_LABEL))).await?.items;
        pods.retain(|pod| sessions.settings.enabled && pod.metadata.deletion_timestamp.is_none());
        let mut found: Vec<_> = (pods.iter())
            .filter_map(|pod| {
                let note: Note = serde_json::from_str(pod.annotations().get(ANNOTATION)?).ok()?;
                Some((pod.labels().get(names::SESSION_LABEL)?.clone(), pod.name_any(), note))
            })
            .collect();
        // After a reset, the Pod from before it may still be there.
        found.sort_by(|a, b| (&a.0, b.2.started).cmp(&(&b.0, a.2.started)));
        found.dedup_by(|a, b| a.0 == b.0);
        for (key, pod, Note { owner, started, last_run, isolation }) in found {
            pools.charge(pod.clone(), Charge { owner: owner.clone(), is_session: true });
            let Some(lease) = pools.adopt(pod).await else { continue };
            let mut session = sessions.enter(&mut lock(&sessions.book), key.clone(), owner);
            (session.started, session.is_continued) = (started, true);
            lock(&sessions.parked).insert(key, (Parked { session, lease, link: None, isolation }, last_run));
        }
        Ok(sessions)
    }

    /// Makes a place for a new session, or says which limit is met.
    pub fn begin(&self, key: String, tenant: &Tenant, limit: u32) -> Result<Session, String> {
        let owner = tenant.id();
        let mut book = lock(&self.book);
        if book.owners.values().filter(|other| **other == owner).count() >= limit as usize {
            return Err(format!(
                "this caller already has as many sessions as it may, {limit} (`sessions` in its allowance); end one with end_session, or leave keep_state out"
            ));
        }
        if book.owners.len() >= self.settings.total {
            return Err(format!(
                "all {} sessions (`sessions.total`) are in use; leave keep_state out",
                self.settings.total
            ));
        }
        Ok(self.enter(&mut book, key, owner))
    }

    fn enter(&self, book: &mut Book, key: String, owner: String) -> Session {
        book.owners.insert(key.clone(), owner.clone());
        let earlier_end =
            book.endings.iter().rfind(|(ended, _)| *ended == key).map(|(_, cause)| cause.clone());
        Session {
            is_continued: false,
            earlier_end,
            files: None,
            key,
            owner,
            started: Timestamp::now(),
            noted: Timestamp::UNIX_EPOCH,
            book: self.book.clone(),
        }
    }

    pub fn take(&self, key: &str) -> Option<Parked> {
        lock(&self.parked).remove(key).map(|(parked, _)| parked)
    }

    pub fn park(&self, mut parked: Parked) {
        parked.session.is_continued = true;
        lock(&self.parked).insert(parked.session.key.clone(), (parked, Timestamp::now()));
    }

    /// Ends the sessions that are too idle or too old.
    pub fn expire(&self) {
        let now = Timestamp::now();
        let cause = |(parked, since): &(Parked, Timestamp)| {
            expiry(parked.session.started, *since, now, &self.settings)
        };
        for (_, entry) in lock(&self.parked).extract_if(.., |_, entry| cause(entry).is_some()) {
            let cause = cause(&entry).unwrap_or_default();
            entry.0.session.end(&cause);
        }
        self.metrics.sessions.set(lock(&self.book).owners.len().try_into().unwrap_or(i64::MAX));
    }
}

fn expiry(
    started: Timestamp,
    idle_since: Timestamp,
    now: Timestamp,
    settings: &SessionSettings,
) -> Option<String> {
    if now.duration_since(started).as_secs() >= settings.max_seconds.into() {
        Some(format!("it reached the age limit of {} s", settings.max_seconds))
    } else if now.duration_since(idle_since).as_secs() >= settings.idle_seconds.into() {
        Some(format!("it was idle for {} s", settings.idle_seconds))
    } else {
        None
    }
}

impl Session {
    /// Keeps the place, for a new interpreter.
    pub fn start_over(&mut self, cause: &str) {
        (self.is_continued, self.earlier_end, self.files, self.started) =
            (false, Some(cause.into()), None, Timestamp::now());
    }

    pub fn end(self, cause: &str) {
        let mut book = lock(&self.book);
        book.endings.push_back((self.key.clone(), cause.into()));
        if book.endings.len() > MAX_ENDINGS {
            book.endings.pop_front();
        }
    }

    /// What to write on the Pod for a run that starts now, unless it has a recent note.
    pub fn marks(&mut self, isolation: Isolation) -> Option<SessionMarks> {
        let now = Timestamp::now();
        if self.is_continued && now.duration_since(self.noted).as_secs() < NOTE_SECONDS {
            return None;
        }
        self.noted = now;
        let note = Note { owner: self.owner.clone(), started: self.started, last_run: now, isolation };
        let annotation = (ANNOTATION, serde_json::to_string(&note).expect("a note is plain data"));
        Some(SessionMarks { key: self.key.clone(), annotation })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        lock(&self.book).owners.remove(&self.key);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_ends_when_idle_or_old() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let cause = |idle_since, now| expiry(at(0), at(idle_since), at(now), &SessionSettings::default());
        assert_eq!(cause(100, 699), None);
        assert!(cause(100, 700).unwrap().contains("idle for 600 s"));
        assert!(cause(14_399, 14_400).unwrap().contains("age limit"));
    }
}
