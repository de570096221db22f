//! Creates, lends, recovers and expires sessions.

use std::cmp::Reverse;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ListParams;
use sandglass_crds::{Allowances, Principal, SessionSettings, names};
use sandglass_store::WorkspaceId;

use super::annotation::Annotation;
use super::registry::{Entry, Idle, IdleSandbox, Interpreter, SharedRegistry};
use super::session::Session;
use crate::client::timed;
use crate::pools::{Charge, Holder, Pools};
use crate::sandbox::SandboxPods;

/// Names a session without giving its conversation away.
pub fn key(workspace: WorkspaceId, runner: &str) -> String {
    names::sha256_hex(format!("{workspace}/{runner}").as_bytes())[..32].into()
}

/// Why there is no room for another session. The text is for the caller.
#[derive(Debug, thiserror::Error)]
pub enum NoRoom {
    #[error(
        "this {whose} already has as many sessions as it may, {limit} (`sessions` in its allowance); end one with \
         end_session, or leave keep_state out"
    )]
    ForOwner { whose: &'static str, limit: u32 },
    #[error("all {0} sessions (`sessions.total`) are in use; leave keep_state out")]
    InAll(usize),
}

#[derive(Clone)]
pub struct SessionManager {
    settings: SessionSettings,
    registry: SharedRegistry,
}

impl SessionManager {
    pub fn new(settings: SessionSettings) -> Self {
        Self {
            settings,
            registry: SharedRegistry::default(),
        }
    }

    /// Takes over the sessions that an earlier leader had.
    pub async fn recover(&self, sandboxes: &SandboxPods, pools: &Pools) -> kube::Result<()> {
        let pods = timed(
            sandboxes
                .pods
                .list(&ListParams::default().labels(names::SESSION_LABEL)),
        )
        .await?;
        let mut found = Vec::new();
        for pod in pods
            .iter()
            .filter(|pod| self.settings.enabled && pod.metadata.deletion_timestamp.is_none())
        {
            if let Some((key, annotation)) = pod
                .labels()
                .get(names::SESSION_LABEL)
                .zip(Annotation::of(pod))
            {
                found.push((key.clone(), pod.name_any(), annotation));
            }
        }
        // After a reset, the Pod from before it may still be there.
        found.sort_by_key(|(key, _, annotation)| (key.clone(), Reverse(annotation.started)));
        found.dedup_by_key(|(key, ..)| key.clone());

        for (key, name, annotation) in found {
            let Annotation {
                holder,
                started,
                last_run,
                isolation,
                requested_memory_mb,
            } = annotation;
            let Some(pod) = pools
                .adopt(
                    name,
                    Charge {
                        holder: holder.clone(),
                        is_session: true,
                    },
                )
                .await
            else {
                continue;
            };
            let idle = Idle {
                interpreter: Interpreter {
                    started,
                    requested_memory_mb,
                    ..Interpreter::default()
                },
                sandbox: IdleSandbox {
                    pod,
                    connection: None,
                    isolation,
                },
                since: last_run,
            };
            self.registry.lock().entries.insert(
                key,
                Entry {
                    holder,
                    idle: Some(idle),
                    background_run: None,
                },
            );
        }
        Ok(())
    }

    /// Makes a session that has no Pod yet.
    pub fn create(
        &self,
        key: String,
        principal: &Principal,
        allowances: &Allowances,
    ) -> Result<Session, NoRoom> {
        let holder = Holder::of(principal);
        let mut registry = self.registry.lock();
        let holders = || registry.entries.values().map(|entry| &entry.holder);
        let limit = allowances.of(&principal.tenant).sessions;
        if holders()
            .filter(|other| other.owner == holder.owner)
            .count()
            >= limit as usize
        {
            return Err(NoRoom::ForOwner {
                whose: "caller",
                limit,
            });
        }
        let limit = allowances.of_principal(principal).sessions;
        if holders().filter(|other| **other == holder).count() >= limit as usize {
            return Err(NoRoom::ForOwner {
                whose: "user",
                limit,
            });
        }
        if registry.entries.len() >= self.settings.total {
            return Err(NoRoom::InAll(self.settings.total));
        }
        registry.entries.insert(
            key.clone(),
            Entry {
                holder: holder.clone(),
                idle: None,
                background_run: None,
            },
        );
        Ok(Session {
            interpreter: Interpreter {
                started: Timestamp::now(),
                ..Interpreter::default()
            },
            is_continued: false,
            earlier_end: registry.last_ending(&key),
            key,
            holder,
            registry: self.registry.clone(),
        })
    }

    /// Lends the session with this key to a run, if it exists. The run must hold its workspace's lock.
    pub fn check_out(&self, key: &str) -> Option<(Session, IdleSandbox)> {
        let mut registry = self.registry.lock();
        let entry = registry.entries.get_mut(key)?;
        let Idle {
            interpreter,
            sandbox,
            ..
        } = entry.idle.take()?;
        let session = Session {
            interpreter,
            is_continued: true,
            earlier_end: None,
            key: key.into(),
            holder: entry.holder.clone(),
            registry: self.registry.clone(),
        };
        Some((session, sandbox))
    }

    /// The name of the background run that has the session with this key, if one has.
    pub fn background_run(&self, key: &str) -> Option<String> {
        self.registry
            .lock()
            .entries
            .get(key)?
            .background_run
            .clone()
    }

    /// The keys of all sessions of the user with this [`Principal::id`].
    pub fn keys_of_user(&self, user: &str) -> Vec<String> {
        let registry = self.registry.lock();
        let own = (registry.entries.iter())
            .filter(|(_, entry)| entry.holder.user.as_deref() == Some(user));
        own.map(|(key, _)| key.clone()).collect()
    }

    /// Ends the sessions that are too idle or too old, and gives the number that are left. A recovered session
    /// counts as idle until its run is adopted, so a new leader must adopt its runs first.
    pub fn expire(&self) -> usize {
        let mut registry = self.registry.lock();
        registry.expire(Timestamp::now(), &self.settings);
        registry.entries.len()
    }
}
