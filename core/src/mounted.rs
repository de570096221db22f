//! Follows a mounted Secret or ConfigMap, so that a change needs no restart and no call waits for a disk.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use tokio::sync::watch;

/// The kubelet itself takes up to a minute to update a mount.
const REFRESH: Duration = Duration::from_secs(1);

/// File names and their text.
pub type Entries = BTreeMap<String, String>;

/// The latest value derived from a folder.
pub struct Mounted<T>(watch::Receiver<Arc<T>>);

impl<T: Send + Sync + 'static> Mounted<T> {
    /// Derives the value now and after each change. Without a folder, it is derived from no entries.
    pub fn follow(folder: Option<PathBuf>, derive: fn(&Entries) -> T) -> anyhow::Result<Self> {
        let Some(folder) = folder else {
            return Ok(Self(watch::channel(Arc::new(derive(&Entries::new()))).1));
        };
        let mut entries =
            read(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
        let (sender, receiver) = watch::channel(Arc::new(derive(&entries)));
        std::thread::spawn(move || {
            while !sender.is_closed() {
                std::thread::sleep(REFRESH);
                match read(&folder) {
                    Ok(latest) if latest == entries => {}
                    Ok(latest) => {
                        tracing::info!(folder = %folder.display(), entries = latest.len(), "reloaded");
                        sender.send_replace(Arc::new(derive(&latest)));
                        entries = latest;
                    }
                    Err(error) => {
                        tracing::warn!(folder = %folder.display(), %error, "cannot reload")
                    }
                }
            }
        });
        Ok(Self(receiver))
    }

    pub fn get(&self) -> Arc<T> {
        self.0.borrow().clone()
    }
}

pub fn read(folder: &Path) -> io::Result<Entries> {
    let mut entries = Entries::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        // The kubelet keeps the real files in folders whose names start with two dots.
        if name.starts_with("..") || !entry.path().is_file() {
            continue;
        }
        // An entry that is not text is left out, rather than holding back the others' changes.
        if let Ok(text) = String::from_utf8(std::fs::read(entry.path())?) {
            entries.insert(name, text);
        }
    }
    Ok(entries)
}

#[cfg(all(test, unix))]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn reads_the_kubelets_layout() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::create_dir(path("..2026")).unwrap();
        fs::write(path("..2026/ci"), "secret").unwrap();
        fs::write(path("binary"), [0xff]).unwrap();
        symlink("..2026", path("..data")).unwrap();
        symlink("..data/ci", path("ci")).unwrap();
        symlink("..data/removed", path("removed")).unwrap();
        assert_eq!(
            read(folder.path()).unwrap(),
            Entries::from([("ci".into(), "secret".into())])
        );
    }
}
