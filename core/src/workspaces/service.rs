//! The service, and what its operations share.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use sandglass_crds::{Allowances, Limits, LinkScope, LinkSettings, MIB};
use sandglass_process::FairSemaphore;
use sandglass_store::{
    Area, DownloadGrant, Owner, Quota, Snapshot, StorageLimits, Store, WorkspaceId,
};

use super::{
    budget::{Budget, Reservation},
    link::Links,
    names::check_conversation,
};
use crate::{
    caller::{BaseUrl, Requester},
    erasures::Erasures,
    error::Error,
    preparations::Preparations,
    settings::Settings,
};

/// The memory that all uploads together may hold in buffers. Further ones wait.
const UPLOAD_BUFFER_BYTES: u64 = 64 * MIB;
/// Downloads in progress. Further ones are told to retry.
const DOWNLOADS: u64 = 128;
/// Images that are being reduced, or are next in line. It is short, so that no caller can put many ahead of another.
const REDUCTION_QUEUE: u64 = 4;
/// The size of the text that may be worked on at once. The work takes about four times as much memory.
const TEXT_MIB: u32 = 24;
const TEXT_QUEUE_TIME: Duration = Duration::from_secs(30);

pub struct Workspaces {
    pub limits: Limits,
    pub(super) store: Store,
    pub(super) shows_images: bool,
    pub(super) upload_buffers: FairSemaphore<Owner>,
    pub(super) downloads: FairSemaphore<Owner>,
    pub(super) reduction_queue: FairSemaphore<Owner>,
    /// In images, since decoding one can take 200 MB.
    pub(super) reductions: Budget,
    /// In MiB.
    text: Budget,
    pub(super) allowances: Allowances,
    pub(super) erasures: Arc<Erasures>,
    pub(super) preparations: Preparations,
    links: LinkSettings,
    idle: Duration,
}

impl Workspaces {
    pub fn new(
        store: Store,
        settings: &Settings,
        erasures: Arc<Erasures>,
        preparations: Preparations,
    ) -> Self {
        Self {
            limits: settings.limits.clone(),
            store: store.with_link_generations(&settings.link_generations),
            shows_images: settings.gateway.inline_images,
            upload_buffers: FairSemaphore::new(UPLOAD_BUFFER_BYTES),
            downloads: FairSemaphore::new(DOWNLOADS),
            reduction_queue: FairSemaphore::new(REDUCTION_QUEUE),
            reductions: Budget::new("image reductions", 1),
            text: Budget::new("file operations", TEXT_MIB),
            allowances: settings.allowances.clone(),
            erasures,
            preparations,
            links: settings.links.clone(),
            idle: Duration::from_secs(settings.retention.workspace_idle_seconds.into()),
        }
    }

    /// The requester's own workspace for that conversation. Nobody else's can be named.
    pub(super) fn locate(
        &self,
        requester: &Requester,
        conversation: &str,
    ) -> Result<WorkspaceId, Error> {
        check_conversation(conversation)?;
        requester.check_may_use(conversation)?;
        Ok(WorkspaceId::of(
            &requester.admitted(&self.allowances)?,
            conversation,
        ))
    }

    pub(super) async fn open(
        &self,
        requester: &Requester,
        conversation: &str,
    ) -> Result<Snapshot, Error> {
        self.visit(self.locate(requester, conversation)?).await
    }

    /// The workspace as it is now. Looking counts as a use, which puts off expiry.
    pub(super) async fn visit(&self, id: WorkspaceId) -> Result<Snapshot, Error> {
        self.erasures.wait_for(id.owner(), Some(id)).await?;
        Ok(self.store.visit(id, self.idle).await?)
    }

    /// Like [`Self::visit`], for a link that was made in `epoch`. Gives nothing if an erasure has ended the link.
    pub(super) async fn visit_by_link(
        &self,
        id: WorkspaceId,
        epoch: u64,
    ) -> Result<Option<Snapshot>, Error> {
        if self.erasures.wait_for(id.owner(), Some(id)).await.is_err() {
            return Ok(None);
        }
        Ok(Some(self.store.visit(id, self.idle).await?).filter(|now| now.epoch() == epoch))
    }

    /// Waits until there is memory for working on so many bytes of text.
    pub(super) async fn reserve_for_text(&self, bytes: u64) -> Result<Reservation, Error> {
        self.text
            .reserve(bytes.div_ceil(MIB), TEXT_QUEUE_TIME)
            .await
    }

    pub(super) fn storage(&self, requester: &Requester) -> StorageLimits {
        StorageLimits::of(&self.allowances, &requester.principal())
    }

    pub(super) fn quota(&self, requester: &Requester) -> Quota {
        Quota::within(&self.limits, self.storage(requester))
    }

    /// Makes the download links of one area of a workspace.
    pub(super) fn links(&self, base: &BaseUrl, snapshot: &Snapshot, area: Area) -> Links {
        self.links_in_epoch(base, snapshot.id(), snapshot.epoch(), area)
    }

    pub(super) fn links_in_epoch(
        &self,
        base: &BaseUrl,
        id: WorkspaceId,
        epoch: u64,
        area: Area,
    ) -> Links {
        let expires = (self.links.scope_for(id.owner().is_user()) == LinkScope::File)
            .then(|| Timestamp::now() + Duration::from_secs(self.links.seconds.into()));
        Links {
            base: base.clone(),
            key: self.store.links().clone(),
            grant: DownloadGrant {
                id,
                area,
                epoch,
                expires,
            },
        }
    }
}
