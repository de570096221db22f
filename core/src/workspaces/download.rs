//! Opens a file for its owner, or for whoever holds its link.

use std::ops::Range;

use futures::StreamExt;
use jiff::Timestamp;
use sandglass_crds::FileName;
use sandglass_process::Share;
use sandglass_store::{Area, ByteStream, File, Owner, Snapshot, Store, WorkspaceId};

use super::{
    lookup::{follow, missing},
    names::file_name,
    service::Workspaces,
};
use crate::{
    caller::Requester,
    error::{Error, ErrorKind},
};

/// A file that counts among its owner's downloads until it, or its stream, is dropped.
pub struct Download {
    /// The name in the link, which may be that of a symbolic link.
    pub name: FileName,
    pub file: File,
    store: Store,
    snapshot: Snapshot,
    slot: Share<Owner>,
}

impl Workspaces {
    pub async fn download(
        &self,
        requester: &Requester,
        conversation: &str,
        filename: &str,
    ) -> Result<Download, Error> {
        let name = file_name(filename)?;
        let slot = self.download_slot(self.locate(requester, conversation)?)?;
        let snapshot = self.open(requester, conversation).await?;
        self.open_file(snapshot, Area::Files, name, slot)
    }

    pub async fn download_by_link(&self, token: &str, filename: &str) -> Result<Download, Error> {
        let revoked = || Error::not_found("This link is not valid, or has been revoked.");
        let grant = self
            .store
            .links()
            .resolve(token, filename)
            .ok_or_else(revoked)?;
        if grant
            .expires
            .is_some_and(|expires| expires <= Timestamp::now())
        {
            return Err(Error::new(
                ErrorKind::Gone,
                "This link has expired. Ask for a new one.",
            ));
        }
        let name = file_name(filename)?;
        let slot = self.download_slot(grant.id)?;
        let snapshot = self
            .visit_by_link(grant.id, grant.epoch)
            .await?
            .ok_or_else(revoked)?;
        self.open_file(snapshot, grant.area, name, slot)
    }

    fn download_slot(&self, id: WorkspaceId) -> Result<Share<Owner>, Error> {
        (self.downloads.try_acquire(&id.owner().tenant(), 1))
            .ok_or_else(|| Error::busy("downloads"))
    }

    fn open_file(
        &self,
        snapshot: Snapshot,
        area: Area,
        name: FileName,
        slot: Share<Owner>,
    ) -> Result<Download, Error> {
        let file = match area {
            Area::Files => follow(&snapshot, &name)?.1,
            Area::Outputs => snapshot
                .get(area, &name)
                .ok_or_else(|| missing(&snapshot, "file", &name))?
                .clone(),
        };
        Ok(Download {
            name,
            file,
            store: self.store.clone(),
            snapshot,
            slot,
        })
    }
}

impl Download {
    pub fn read(self, range: Range<u64>) -> ByteStream {
        let Self {
            file,
            store,
            snapshot,
            slot,
            ..
        } = self;
        let hold_slot = move |_: &_| {
            let _held = &slot;
        };
        store
            .read(&snapshot, &file, range)
            .inspect(hold_slot)
            .boxed()
    }
}
