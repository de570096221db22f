//! Opens a file for whoever holds its link.

use std::ops::Range;

use futures::StreamExt;
use sandglass_crds::FileName;
use sandglass_process::Share;
use sandglass_store::{Area, ByteStream, File, Owner, Snapshot, Store};

use super::{
    lookup::{follow, missing},
    names::file_name,
    service::Workspaces,
};
use crate::error::Error;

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
    pub async fn download(&self, token: &str, filename: &str) -> Result<Download, Error> {
        let resolved = self.store.links().resolve(token);
        let (id, area) = resolved
            .ok_or_else(|| Error::not_found("This link is not valid, or has been revoked."))?;
        let name = file_name(filename)?;
        let slot = self
            .downloads
            .try_acquire(&id.owner(), 1)
            .ok_or_else(|| Error::busy("downloads"))?;
        let snapshot = self.visit(id).await?;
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
