//! Storing one file, which is the same for the tool, the `PUT` route and upload links.

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use sandglass_crds::{FileName, Principal, WorkspaceOwner};
use sandglass_store::{Area, File, MAX_BUFFER_BYTES, NewFile, Quota, StorageLimits, WorkspaceId};

use super::{link::FileLink, names::file_name, service::Workspaces, upload_link::invalid_link};
use crate::{
    caller::{BaseUrl, Requester},
    error::{Error, ErrorKind},
};

/// What an upload counts as at the least, so that the budget also bounds their number.
const MIN_BUFFER_BYTES: u64 = 256 << 10;
const QUEUE_TIME: Duration = Duration::from_secs(30);

/// The right to write one file.
pub struct Upload {
    pub(super) id: WorkspaceId,
    pub(super) storage: StorageLimits,
    pub(super) name: FileName,
    pub(super) sender: Sender,
}

pub(super) enum Sender {
    Owner {
        principal: Principal,
        conversation: String,
    },
    /// The holder of a link that was made in this epoch.
    Link { epoch: u64 },
}

pub struct Saved {
    id: WorkspaceId,
    epoch: u64,
    pub name: FileName,
    pub size: u64,
    pub message: String,
    /// Whether nothing had been stored in the conversation before.
    pub is_first: bool,
}

impl Workspaces {
    /// An upload into one of the requester's own conversations.
    pub fn upload(
        &self,
        requester: &Requester,
        conversation: &str,
        filename: &str,
    ) -> Result<Upload, Error> {
        Ok(Upload {
            id: self.locate(requester, conversation)?,
            storage: self.storage(requester),
            name: file_name(filename)?,
            sender: Sender::Owner {
                principal: requester.principal(),
                conversation: conversation.to_owned(),
            },
        })
    }

    /// Replaces the file only once all of `content` has arrived. `size` is unknown for a chunked request.
    pub async fn save(
        &self,
        upload: Upload,
        size: Option<u64>,
        content: impl Stream<Item = Result<Bytes, Error>>,
    ) -> Result<Saved, Error> {
        let Upload {
            id,
            storage,
            name,
            sender,
        } = upload;
        let buffer_bytes = size
            .unwrap_or(u64::MAX)
            .clamp(MIN_BUFFER_BYTES, MAX_BUFFER_BYTES);
        let owner = id.owner().tenant();
        let buffer = tokio::time::timeout(
            QUEUE_TIME,
            self.upload_buffers.acquire(&owner, buffer_bytes),
        );
        let _buffer = buffer.await.map_err(|_| Error::busy("uploads"))?;

        let (before, owner) = match sender {
            Sender::Owner {
                principal,
                conversation,
            } => {
                let before = self.visit(id).await?;
                self.store.register(&principal, &conversation).await?;
                (before, Some(WorkspaceOwner::new(principal, conversation)))
            }
            Sender::Link { epoch } => {
                let before = self.visit_by_link(id, epoch).await?;
                (before.ok_or_else(invalid_link)?, None)
            }
        };
        let name = before.resolve_folders(&name)?;
        let before = before.narrowed_to(&name);
        let mut transaction = self
            .store
            .begin(&before, Quota::within(&self.limits, storage));
        let modified = modified_after(before.files().get(&name));
        transaction.start_file(NewFile {
            modified,
            ..NewFile::new(Area::Files, name.clone(), size)
        })?;
        let (mut content, mut size) = (pin!(content), 0);
        while let Some(chunk) = content.try_next().await? {
            size += chunk.len() as u64;
            transaction.write(&chunk).await?;
        }
        transaction.finish_file().await?;
        let committed = transaction.commit().await?;
        if !committed.clashes.is_empty() {
            let other = committed
                .snapshot
                .files()
                .keys()
                .find(|other| other.clashes_with(&name));
            let message = format!(
                "\"{name}\" cannot be stored beside \"{}\": one name cannot be both a file and a folder.",
                other.unwrap_or(&name)
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        self.preparations.note_upload(&committed.snapshot, owner);

        let verb = if before.files().contains_key(&name) {
            "Replaced"
        } else {
            "Stored"
        };
        let stored = format!("{verb} /data/{name} ({size} bytes).");
        let message = before
            .expiry_notice()
            .map_or(stored.clone(), |notice| format!("{notice} {stored}"));
        Ok(Saved {
            id,
            epoch: before.epoch(),
            name,
            size,
            message,
            is_first: before.is_new(),
        })
    }

    /// The download link of a saved file, which only the workspace's owner may be given.
    pub fn link_to(&self, saved: &Saved, base: &BaseUrl) -> FileLink {
        self.links_in_epoch(base, saved.id, saved.epoch, Area::Files)
            .to(saved.name.as_str(), saved.size)
    }
}

/// The modification time for new content: now, or a little later if `old` is no older.
///
/// A sandbox sees whole seconds. If a file kept its time and size, Python would go on using its old bytecode.
pub fn modified_after(old: Option<&File>) -> Timestamp {
    let now = Timestamp::now();
    let next_second = old.and_then(|old| Timestamp::from_second(old.modified.as_second() + 1).ok());
    next_second
        .filter(|next| next.duration_since(now) < SignedDuration::from_mins(1))
        .map_or(now, |next| next.max(now))
}
