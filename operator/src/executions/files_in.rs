//! Moves a workspace into a sandbox.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use sandglass_crds::{FileName, MIB, Tenant};
use sandglass_protocol::frame::CHUNK_BYTES;
use sandglass_protocol::{FileHeader, Request, Symlink};
use sandglass_store::{File, MAX_BUFFER_BYTES, Piece, Snapshot, Store};

use super::files_out::{Buffers, SMALL_TRANSFER_BYTES};
use crate::sandbox::{Connection, ConnectionError, data_bytes};
use crate::sessions::FileDigests;

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    /// Another Pod may do better.
    #[error(transparent)]
    Connection(#[from] ConnectionError),
    #[error(transparent)]
    Store(#[from] sandglass_store::Error),
}

/// The memory for a run that asked for `memory_mb`: doubled until `/data` has room for the workspace
/// and as much again, since a program often writes what it read in another form.
fn memory_for(memory_mb: u32, max_memory_mb: u32, workspace_bytes: u64) -> Result<u32, String> {
    let mut memory = memory_mb;
    while data_bytes(memory) < 2 * workspace_bytes && memory < max_memory_mb {
        memory = max_memory_mb.min(memory.saturating_mul(2));
    }
    if data_bytes(memory) < workspace_bytes {
        let size = workspace_bytes.div_ceil(MIB);
        return Err(format!(
            "the workspace holds {size} MiB, and must fit in half of the {memory} MiB of memory allowed; delete some files"
        ));
    }
    Ok(memory)
}

/// The same for a workspace and its packages, which have a folder of the same size.
pub fn memory_for_both(
    memory_mb: u32,
    max_memory_mb: u32,
    workspace: Option<&Snapshot>,
    packages: Option<&Snapshot>,
) -> Result<u32, String> {
    let memory_mb = memory_for(
        memory_mb,
        max_memory_mb,
        workspace.map_or(0, Snapshot::bytes),
    )?;
    Ok(memory_for(
        memory_mb,
        max_memory_mb,
        packages.map_or(0, Snapshot::bytes),
    )
    .unwrap_or(memory_mb))
}

/// What is known of a folder in a sandbox.
#[derive(Clone, Copy)]
pub enum Held<'a> {
    /// A session's, by content.
    Digests(&'a FileDigests),
    /// A prepared Pod's, which no program has touched.
    Copy(&'a Snapshot),
}

impl<'a> Held<'a> {
    fn names(self) -> Box<dyn Iterator<Item = &'a FileName> + Send + 'a> {
        match self {
            Self::Digests(digests) => Box::new(digests.keys()),
            Self::Copy(snapshot) => Box::new(snapshot.files().keys()),
        }
    }

    fn has(self, name: &FileName, file: &File) -> bool {
        match self {
            Self::Digests(digests) => {
                digests.get(name).and_then(Option::as_ref) == Some(&file.sha256)
            }
            Self::Copy(snapshot) => snapshot.files().get(name).is_some_and(|held| {
                (&held.sha256, held.executable, held.modified)
                    == (&file.sha256, file.executable, file.modified)
            }),
        }
    }
}

/// One folder's part in a transfer.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub now: &'a Snapshot,
    pub before: Option<Held<'a>>,
}

impl Update<'_> {
    fn bytes(self) -> u64 {
        let files = self.now.files().iter();
        let changed =
            files.filter(|(name, file)| !self.before.is_some_and(|it| it.has(name, file)));
        changed.map(|(_, file)| file.size).sum()
    }
}

/// Brings a sandbox's workspace, and then its packages, up to date.
pub async fn transfer(
    store: &Store,
    buffers: &Buffers,
    tenant: &Tenant,
    workspace: Update<'_>,
    packages: Option<Update<'_>>,
    hidden: &[FileName],
    connection: &mut Connection,
) -> Result<(), CopyError> {
    let packages = packages.filter(|_| connection.supervisor.packages);
    let _buffer = match workspace.bytes() + packages.map_or(0, Update::bytes) {
        ..=SMALL_TRANSFER_BYTES => None,
        bytes => Some(buffers.acquire(tenant, bytes.min(MAX_BUFFER_BYTES)).await),
    };
    copy(store, workspace, hidden, connection).await?;
    if let Some(packages) = packages {
        let prune = packages.before.is_none();
        connection.send(&Request::Packages { prune }, &[]).await?;
        copy(store, packages, &[], connection).await?;
    }
    Ok(())
}

/// Sends `now`, or only how it differs from `before` if the sandbox has that. Files that `hidden` would
/// clash with are left out, as are symbolic links for a supervisor that does not know them.
async fn copy(
    store: &Store,
    Update { now, before }: Update<'_>,
    hidden: &[FileName],
    connection: &mut Connection,
) -> Result<(), CopyError> {
    let is_visible = |name: &FileName| !hidden.iter().any(|other| other.clashes_with(name));
    let is_stale = |name: &&FileName| !now.files().contains_key(*name) || !is_visible(name);
    for name in before.into_iter().flat_map(Held::names).filter(is_stale) {
        connection
            .send(&Request::Remove(name.to_string()), &[])
            .await?;
    }
    for folder in now.directories().iter().filter(|folder| is_visible(folder)) {
        connection
            .send(&Request::Directory(folder.to_string()), &[])
            .await?;
    }

    let mut pieces = match before {
        None => store.read_all(now),
        Some(before) => {
            let changed = now
                .files()
                .iter()
                .filter(|(name, file)| !before.has(name, file));
            let streams = changed.map(|(name, file)| {
                let header = futures::stream::iter([Ok(Piece::File(name.clone(), file.clone()))]);
                futures::StreamExt::chain(
                    header,
                    store.read(now, file, 0..file.size).map_ok(Piece::Data),
                )
            });
            Box::pin(futures::StreamExt::flatten(futures::stream::iter(
                streams.collect::<Vec<_>>(),
            )))
        }
    };
    let mut is_wanted = false;
    while let Some(piece) = pieces.try_next().await? {
        match piece {
            Piece::File(name, file) => {
                is_wanted =
                    is_visible(&name) && (file.link.is_none() || connection.supervisor.symlinks);
                if is_wanted {
                    connection.send(&header(name.into(), file), &[]).await?;
                }
            }
            Piece::Data(bytes) => {
                for chunk in bytes.chunks(CHUNK_BYTES).filter(|_| is_wanted) {
                    connection.send(&Request::Data, chunk).await?;
                }
            }
        }
    }
    Ok(())
}

fn header(
    name: String,
    File {
        size,
        executable,
        modified,
        link,
        ..
    }: File,
) -> Request {
    match link {
        Some(target) => Request::Symlink(Symlink { name, target }),
        None => Request::File(FileHeader {
            name,
            size,
            executable,
            modified: modified.as_second(),
        }),
    }
}

/// What a sandbox holds after it was given `given` less `hidden`, and its run then made these changes.
///
/// This is not the commit, which also has whatever was uploaded meanwhile.
pub fn digests_after<'a>(
    given: impl Iterator<Item = (&'a FileName, &'a String)>,
    hidden: &[FileName],
    removed: &BTreeSet<FileName>,
    written: FileDigests,
) -> FileDigests {
    given
        .filter(|(name, _)| {
            !removed.contains(*name) && !hidden.iter().any(|other| other.clashes_with(name))
        })
        .map(|(name, hash)| (name.clone(), Some(hash.clone())))
        .chain(written)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sandbox_holds_what_it_was_given_and_what_its_run_did() {
        let name = |name| FileName::new(name).unwrap();
        let entry = |(file, hash): (_, Option<&str>)| (name(file), hash.map(String::from));
        let (given, old) = (
            ["same", "edited", "gone", "hidden/a"].map(name),
            "old".to_owned(),
        );
        let written = [("edited", Some("new")), ("clash", None)].map(entry).into();
        assert_eq!(
            digests_after(
                given.iter().map(|name| (name, &old)),
                &[name("hidden")],
                &[name("gone")].into(),
                written
            ),
            [
                ("same", Some("old")),
                ("edited", Some("new")),
                ("clash", None)
            ]
            .map(entry)
            .into()
        );
    }

    #[test]
    fn a_large_workspace_gets_a_larger_pod() {
        let memory = |asked, max, mib| memory_for(asked, max, mib * MIB).ok();
        assert_eq!(memory(512, 2048, 128), Some(512));
        assert_eq!(memory(256, 2048, 100), Some(512));
        assert_eq!(memory(512, 2048, 512), Some(2048));
        assert_eq!(memory(256, 300, 100), Some(300));
        assert_eq!(memory(256, 256, 129), None);
    }
}
