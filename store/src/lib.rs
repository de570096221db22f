//! Conversation workspaces on object storage.
//!
//! A workspace is a series of numbered manifests, each created only if absent, that point into immutable
//! blobs. The highest number is the workspace. That one primitive gives atomic commits on a volume, S3 and
//! GCS alike, with no lock and no database.
//!
//! Read through a [`Snapshot`], write through a [`Transaction`], and call [`Store::collect`] now and then.

mod blobs;
mod changes;
mod collect;
mod error;
mod history;
mod id;
mod links;
mod manifest;
mod open;
mod read;
mod repack;
mod transaction;
mod usage;

use std::sync::Arc;

use object_store::ObjectStore;

pub use crate::{
    collect::{Collected, Retention},
    error::{Error, Result},
    history::Snapshot,
    id::WorkspaceId,
    links::{Area, LinkKey},
    manifest::{File, MAX_OUTPUTS},
    open::StoreOptions,
    read::{ByteStream, Piece},
    transaction::{Committed, NewFile, Transaction},
    usage::Quota,
};

/// A handle on the file store. Clones are cheap and share their connections.
#[derive(Clone)]
pub struct Store {
    objects: Arc<dyn ObjectStore>,
    links: LinkKey,
    usage: Arc<usage::Cache>,
}

impl Store {
    /// The key that makes and checks links.
    pub fn links(&self) -> &LinkKey {
        &self.links
    }
}
