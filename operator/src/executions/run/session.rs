//! What a run does differently when it asks for a kept interpreter.
//!
//! The run holds its workspace's turn throughout, so nothing else can touch its session.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::api::DeleteParams;
use sandglass_crds::{ExecutionStatus, FileName, Outcome, SessionAction, SessionStatus};
use sandglass_supervisor::protocol::Report;

use super::Run;
use crate::client::{self, timed};
use crate::executions::deliver::{Held, held_after};
use crate::executions::verdict::Verdict;
use crate::pools::{Charge, Lease, Sandbox};
use crate::sandbox::{Link, SessionMarks};
use crate::sessions::{self, Parked};

const RECONNECT_TIME: Duration = Duration::from_secs(10);

impl Run {
    /// Gives the session's sandbox, if the run is to continue in one.
    pub(super) async fn open_session(&mut self) -> Result<Option<Sandbox>, Verdict> {
        let (Some(action), Some(key)) = (self.execution.spec.session, self.session_key()) else {
            return Ok(None);
        };
        let sessions = self.context.sessions.clone();
        let Some(Parked { session, lease, link, isolation }) = sessions.take(&key) else {
            let session =
                sessions.begin(key, &self.tenant, self.allowance.sessions).map_err(Verdict::unavailable)?;
            self.session = Some(session);
            return Ok(None);
        };
        let (spec, kind) = (&self.execution.spec, &lease.kind);
        if action == SessionAction::Keep
            && (spec.network != kind.network || spec.memory_mb.is_some_and(|mb| mb != kind.memory_mb))
        {
            let message = format!(
                "this session was started with network: {} and memory_mb: {}, which cannot change; ask for the same, or reset the session",
                kind.network, kind.memory_mb
            );
            sessions.park(Parked { session, lease, link, isolation });
            self.status.session = Some(SessionStatus { continued: false, alive: true });
            return Err(Verdict::new(Outcome::Rejected, message));
        }
        self.session = Some(session);
        let link = match link.filter(Link::is_quiet) {
            _ if action == SessionAction::Reset => None,
            Some(link) => Some(link),
            None => tokio::time::timeout(RECONNECT_TIME, self.rejoin(&lease)).await.ok().flatten(),
        };
        if link.is_none() {
            self.lose_session(if action == SessionAction::Reset {
                "it was reset"
            } else {
                "its Pod was gone"
            });
        }
        Ok(link.map(|link| Sandbox { lease, link, isolation }))
    }

    /// A new stream starts with the last run's reports, which are of no more use.
    async fn rejoin(&self, lease: &Lease) -> Option<Link> {
        let (mut link, last_job) = Link::open(&self.context.sandboxes.pods, &lease.pod).await.ok()?;
        last_job?;
        while link.next().await.ok()?.message != Report::End {}
        Some(link)
    }

    /// Goes on without the state that the session had.
    pub(super) fn lose_session(&mut self, cause: &str) {
        self.session
            .iter_mut()
            .filter(|session| session.is_continued)
            .for_each(|session| session.start_over(cause));
    }

    /// What the claim writes for a session, on the Pod and in `status`.
    pub(super) fn session_marks(&mut self, status: &mut ExecutionStatus) -> Option<SessionMarks> {
        let session = self.session.as_mut()?;
        status.session = Some(SessionStatus { continued: session.is_continued, alive: false });
        session.marks(status.isolation.clone().unwrap_or_default())
    }

    /// Remembers what the Pod now has in `/data`, so that the next run is sent only what differs.
    pub(super) fn note_session_files(&mut self, removed: &BTreeSet<FileName>, written: Held) {
        let (Some(session), Some(given)) = (&mut self.session, &self.workspace) else { return };
        let additional = self.execution.spec.additional_files.iter();
        let hidden: Vec<_> = additional.filter_map(|file| FileName::new(&file.filename).ok()).collect();
        let given = given.files().iter().map(|(name, file)| (name, &file.sha256));
        session.files = Some(held_after(given, &hidden, removed, written));
    }

    /// Holds on to the stream of a session whose run stops before anything is sent, so that its state lasts.
    pub(super) fn spare_session(&mut self, link: Link) {
        self.link = self.session.as_ref().filter(|session| session.is_continued).map(|_| link);
    }

    /// How the run's Pod counts against its tenant's memory.
    pub(super) fn charge(&self) -> Charge {
        Charge { owner: self.tenant.id(), is_session: self.execution.spec.session.is_some() }
    }

    /// Takes back the memory, and the session if it has one, of a run that an earlier leader started in `pod`.
    pub(super) fn adopt_session(&mut self, pod: &str) -> bool {
        self.context.pools.charge(pod.into(), self.charge());
        let key = self.session_key().filter(|_| self.execution.spec.session.is_some());
        let Some(parked) = key.and_then(|key| self.context.sessions.take(&key)) else { return false };
        if parked.lease.name() != pod {
            self.context.sessions.park(parked);
            return false;
        }
        (self.session, self.lease) = (Some(parked.session), Some(parked.lease));
        true
    }

    pub(super) async fn end_session(&mut self) -> Verdict {
        let ended = self.session_key().and_then(|key| self.context.sessions.take(&key));
        self.status.session = Some(SessionStatus::default());
        let Some(parked) = ended else { return Verdict::new(Outcome::Ok, "There was no session to end") };
        // Now, and not when the pools get round to it, or the next leader could recover the session.
        let deleted =
            timed(self.context.sandboxes.pods.delete(parked.lease.name(), &DeleteParams::default())).await;
        if let Err(error) = deleted
            && client::code(&error) != Some(404)
        {
            self.status.session = Some(SessionStatus { continued: false, alive: true });
            self.context.sessions.park(parked);
            return Verdict::unavailable(client::reason(&error));
        }
        parked.session.end("it was ended");
        Verdict::new(Outcome::Ok, "The session has ended. Its variables are gone, and its files are kept")
    }

    /// Parks the session for the next run, or ends it, and tells the caller what state there was and is.
    pub(super) fn settle_session(&mut self, verdict: &Verdict) {
        let Some(session) = self.session.take() else { return };
        let continued = self.status.session.is_some_and(|session| session.continued);
        if !continued && self.status.pod.is_some() {
            self.notes.push(match &session.earlier_end {
                Some(cause) => {
                    format!("This ran in a new, empty session. The earlier one's variables are gone: {cause}")
                }
                None => "This ran in a new, empty session, with no variables from any earlier call".into(),
            });
        }
        let alive = self.lease.is_some() && self.link.is_some();
        self.status.session = Some(SessionStatus { continued, alive });
        if let Some(lease) = self.lease.take_if(|_| alive) {
            let isolation = self.status.isolation.clone().unwrap_or_default();
            self.context.sessions.park(Parked { session, lease, link: self.link.take(), isolation });
        } else if self.lease.is_some() {
            self.notes.push("The session has ended with this call, and its variables are gone".into());
            session.end(&format!("its last call ended with {}", verdict.outcome));
        }
    }

    pub(super) fn abandon_session(&mut self) {
        self.session
            .take()
            .into_iter()
            .for_each(|session| session.end("the record of its last call was deleted"));
    }

    fn session_key(&self) -> Option<String> {
        Some(sessions::key(self.workspace_id()?, self.status.runner.as_deref()?))
    }
}
