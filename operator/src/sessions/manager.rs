//! Creates, lends, recovers and expires sessions.

use std::cmp::Reverse;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ListParams;
use sandglass_crds::{SessionSettings, Tenant, names};
use sandglass_store::WorkspaceId;

use super::annotation::Annotation;
use super::registry::{Entry, Idle, IdleSandbox, Interpreter, SharedRegistry};
use super::session::Session;
use crate::client::timed;
use crate::pools::{Charge, Pools};
use crate::sandbox::SandboxPods;

/// Names a session without giving its conversation away.
pub fn key(workspace: WorkspaceId, runner: &str) -> String {
    names::sha256_hex(format!("{workspace}/{runner}").as_bytes())[..32].into()
}

/// Why there is no room for another session. The text is for the caller.
#[derive(Debug, thiserror::Error)]
pub enum NoRoom {
    #[error(
        "this caller already has as many sessions as it may, {0} (`sessions` in its allowance); end one with \
         end_session, or leave keep_state out"
    )]
    ForCaller(u32),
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
                owner,
                started,
                last_run,
                isolation,
                requested_memory_mb,
            } = annotation;
            let Some(pod) = pools
                .adopt(
                    name,
                    Charge {
                        owner: owner.clone(),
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
                    owner,
                    idle: Some(idle),
                },
            );
        }
        Ok(())
    }

    /// Makes a session that has no Pod yet. The tenant may have `limit` of them.
    pub fn create(&self, key: String, tenant: &Tenant, limit: u32) -> Result<Session, NoRoom> {
        let owner = tenant.id();
        let mut registry = self.registry.lock();
        if registry
            .entries
            .values()
            .filter(|entry| entry.owner == owner)
            .count()
            >= limit as usize
        {
            return Err(NoRoom::ForCaller(limit));
        }
        if registry.entries.len() >= self.settings.total {
            return Err(NoRoom::InAll(self.settings.total));
        }
        registry.entries.insert(
            key.clone(),
            Entry {
                owner: owner.clone(),
                idle: None,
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
            owner,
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
            owner: entry.owner.clone(),
            registry: self.registry.clone(),
        };
        Some((session, sandbox))
    }

    /// Ends the sessions that are too idle or too old, and gives the number that are left. A recovered session
    /// counts as idle until its run is adopted, so a new leader must adopt its runs first.
    pub fn expire(&self) -> usize {
        let mut registry = self.registry.lock();
        registry.expire(Timestamp::now(), &self.settings);
        registry.entries.len()
    }
}
