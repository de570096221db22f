//! Storing one file, which is the same for the tool, the `PUT` route and upload links.

use std::{pin::pin, time::Duration};

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use jiff::{SignedDuration, Timestamp};
use sandglass_crds::FileName;
use sandglass_store::{Area, File, MAX_BUFFER_BYTES, NewFile, Quota, WorkspaceId};

use super::{
    link::FileLink,
    names::{check_conversation, file_name, workspace},
    service::Workspaces,
};
use crate::{
    caller::{BaseUrl, Caller},
    error::{Error, ErrorKind},
};

/// What an upload counts as at the least, so that the budget also bounds their number.
const MIN_BUFFER_BYTES: u64 = 256 << 10;
const QUEUE_TIME: Duration = Duration::from_secs(30);

/// The right to write one file.
pub struct Upload {
    pub(super) id: WorkspaceId,
    pub(super) storage_mb: u32,
    pub(super) name: FileName,
}

pub struct Saved {
    id: WorkspaceId,
    pub name: FileName,
    pub size: u64,
    pub message: String,
    /// Whether nothing had been stored in the conversation before.
    pub is_first: bool,
}

impl Workspaces {
    /// An upload into one of the caller's own conversations.
    pub fn upload(
        &self,
        caller: &Caller,
        conversation: &str,
        filename: &str,
    ) -> Result<Upload, Error> {
        check_conversation(conversation)?;
        Ok(Upload {
            id: workspace(caller, conversation),
            storage_mb: self.storage_mb(caller),
            name: file_name(filename)?,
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
            storage_mb,
            name,
        } = upload;
        let buffer_bytes = size
            .unwrap_or(u64::MAX)
            .clamp(MIN_BUFFER_BYTES, MAX_BUFFER_BYTES);
        let owner = id.owner();
        let buffer = tokio::time::timeout(
            QUEUE_TIME,
            self.upload_buffers.acquire(&owner, buffer_bytes),
        );
        let _buffer = buffer.await.map_err(|_| Error::busy("uploads"))?;

        let before = self.visit(id).await?;
        let name = before.resolve_folders(&name)?;
        let before = before.narrowed_to(&name);
        let mut transaction = self
            .store
            .begin(&before, Quota::new(&self.limits, storage_mb));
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
            name,
            size,
            message,
            is_first: before.version() == 0,
        })
    }

    /// The download link of a saved file, which only the workspace's owner may be given.
    pub fn link_to(&self, saved: &Saved, base: &BaseUrl) -> FileLink {
        FileLink::new(
            &self.folder_url(base, saved.id, Area::Files),
            saved.name.as_str(),
            saved.size,
        )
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
