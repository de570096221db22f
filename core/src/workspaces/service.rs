//! The service, and what its operations share.

use std::time::Duration;

use sandglass_crds::{Allowances, Limits, MIB};
use sandglass_process::FairSemaphore;
use sandglass_store::{Area, Owner, Quota, Snapshot, Store, WorkspaceId};

use super::{
    budget::{Budget, Reservation},
    names::{check_conversation, workspace},
};
use crate::{
    caller::{BaseUrl, Caller},
    error::Error,
    settings::Settings,
};

/// The memory that all uploads together may hold in buffers. Further ones wait.
const UPLOAD_BUFFER_BYTES: u64 = 64 * MIB;
/// Downloads in progress. Further ones are told to retry.
const DOWNLOADS: u64 = 128;
/// The size of the text that may be worked on at once. The work takes about four times as much memory.
const TEXT_MIB: u32 = 24;
const TEXT_QUEUE_TIME: Duration = Duration::from_secs(30);

pub struct Workspaces {
    pub limits: Limits,
    pub(super) store: Store,
    pub(super) upload_buffers: FairSemaphore<Owner>,
    pub(super) downloads: FairSemaphore<Owner>,
    /// In images, since decoding one can take 200 MB.
    pub(super) reductions: Budget,
    /// In MiB.
    text: Budget,
    allowances: Allowances,
    idle: Duration,
}

impl Workspaces {
    pub fn new(store: Store, settings: &Settings) -> Self {
        Self {
            limits: settings.limits.clone(),
            store: store.with_link_generations(&settings.link_generations),
            upload_buffers: FairSemaphore::new(UPLOAD_BUFFER_BYTES),
            downloads: FairSemaphore::new(DOWNLOADS),
            reductions: Budget::new("image reductions", 1),
            text: Budget::new("file operations", TEXT_MIB),
            allowances: settings.allowances.clone(),
            idle: Duration::from_secs(settings.retention.workspace_idle_seconds.into()),
        }
    }

    /// The caller's own workspace for that conversation. No other caller's can be named.
    pub(super) async fn open(
        &self,
        caller: &Caller,
        conversation: &str,
    ) -> Result<Snapshot, Error> {
        check_conversation(conversation)?;
        self.visit(workspace(caller, conversation)).await
    }

    /// The workspace as it is now. Looking counts as a use, which puts off expiry.
    pub(super) async fn visit(&self, id: WorkspaceId) -> Result<Snapshot, Error> {
        Ok(self.store.visit(id, self.idle).await?)
    }

    /// Waits until there is memory for working on so many bytes of text.
    pub(super) async fn reserve_for_text(&self, bytes: u64) -> Result<Reservation, Error> {
        self.text
            .reserve(bytes.div_ceil(MIB), TEXT_QUEUE_TIME)
            .await
    }

    pub(super) fn storage_mb(&self, caller: &Caller) -> u32 {
        self.allowances.of(&caller.tenant()).storage_mb
    }

    pub(super) fn quota(&self, caller: &Caller) -> Quota {
        Quota::new(&self.limits, self.storage_mb(caller))
    }

    /// How the download link of every file in that area starts.
    pub(super) fn folder_url(&self, base: &BaseUrl, id: WorkspaceId, area: Area) -> String {
        format!("{}/files/{}", base.0, self.store.links().token(id, area))
    }
}
