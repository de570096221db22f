//! Removes what a killed server leaves on a volume.
//!
//! There, an object is first written as `NAME#NUMBER` and then renamed. No listing shows such a file.

use std::{fs, io, path::Path, time::SystemTime};

use jiff::Timestamp;

use crate::{Error, Result, Store};

impl Store {
    /// Removes the unfinished writes under `folder` that were last written to before `cutoff`.
    pub(crate) async fn remove_staged(
        &self,
        folder: &object_store::path::Path,
        cutoff: Timestamp,
    ) -> Result<()> {
        let Some(volume) = &self.volume else {
            return Ok(());
        };
        let folder = volume.join(folder.as_ref());
        let removal = tokio::task::spawn_blocking(move || remove_under(&folder, cutoff.into()));
        removal.await.map_err(Error::io)?.map_err(Error::io)
    }
}

fn remove_under(path: &Path, cutoff: SystemTime) -> io::Result<()> {
    let removed = fs::symlink_metadata(path).and_then(|metadata| {
        if metadata.is_dir() {
            return fs::read_dir(path)?.try_for_each(|entry| remove_under(&entry?.path(), cutoff));
        }
        let is_staged = path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().contains(&b'#'));
        if is_staged && metadata.modified()? < cutoff {
            fs::remove_file(path)?;
        }
        Ok(())
    });
    match removed {
        // Other servers write and delete meanwhile.
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}
