//! What is known of one session. Its Pod holds only hashes, so the names come from Executions.

use jiff::Timestamp;
use kube::api::ObjectMeta;
use sandglass_crds::{
    Execution,
    names::{MEMORY_LABEL, RUNNER_LABEL, SESSION_LABEL},
};
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub namespace: Option<String>,
    pub caller: Option<String>,
    pub user: Option<String>,
    pub conversation: Option<String>,
    pub language: String,
    pub memory_mb: Option<u32>,
    pub started: Timestamp,
    pub last_used: Timestamp,
    pub running: bool,
    pub pod: String,
    #[serde(skip)]
    tenant_hash: String,
    #[serde(skip)]
    user_hash: Option<String>,
}

/// The part of `operator/src/sessions/annotation.rs` that is shown. It has the same key as the label.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Annotation {
    owner: String,
    user: Option<String>,
    started: Timestamp,
    last_run: Timestamp,
}

impl Session {
    /// Gives nothing for a Pod whose session has ended.
    pub fn of(pod: &ObjectMeta) -> Option<Self> {
        if pod.deletion_timestamp.is_some() {
            return None;
        }
        let labels = pod.labels.as_ref()?;
        let annotation = pod.annotations.as_ref()?.get(SESSION_LABEL)?;
        let annotation: Annotation = serde_json::from_str(annotation).ok()?;
        Some(Self {
            namespace: None,
            caller: None,
            user: None,
            conversation: None,
            language: labels.get(RUNNER_LABEL)?.clone(),
            memory_mb: labels.get(MEMORY_LABEL).and_then(|mb| mb.parse().ok()),
            started: annotation.started,
            last_used: annotation.last_run,
            running: false,
            pod: pod.name.clone()?,
            tenant_hash: annotation.owner,
            user_hash: annotation.user,
        })
    }

    pub fn has_user(&self) -> bool {
        self.user_hash.is_some()
    }
}

/// Any Execution of a session's caller or user names them. Only one that ran in its Pod names the conversation.
pub fn learn_from(execution: &Execution, sessions: &mut [Session]) {
    let principal = execution.principal();
    let (tenant_hash, user_hash) = (principal.tenant.id(), principal.user_id());
    for session in (sessions.iter_mut()).filter(|it| it.tenant_hash == tenant_hash) {
        session.namespace = Some(principal.tenant.namespace.clone());
        session.caller.clone_from(&principal.tenant.caller);
        if session.user_hash == user_hash {
            session.user.clone_from(&principal.user);
        }
        if let Some(status) = &execution.status
            && status.pod.as_ref() == Some(&session.pod)
        {
            session.conversation = execution.spec.workspace.as_ref().map(|it| it.id.clone());
            session.running |= status.outcome.is_none();
            if let Some(ended) = &status.completion_time {
                session.last_used = session.last_used.max(ended.0);
            }
        }
    }
}
