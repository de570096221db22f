//! Finds what a run did to the workspace.

use std::collections::BTreeMap;
use std::fs::Metadata;

use sandglass_supervisor::protocol::{KeepLimits, MAX_DEPTH};

use crate::workspace::{Stamp, Workspace};

const MAX_SKIPPED: usize = 10;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// Files and symbolic links.
    pub written: Vec<String>,
    pub removed: Vec<String>,
    /// All of them, not only the new ones.
    pub empty_folders: Vec<String>,
    /// The first few things that cannot be kept.
    pub skipped: Vec<String>,
}

/// The changes since the last call, or nothing if the workspace is past `limits`.
pub fn changes(workspace: &mut Workspace, limits: KeepLimits, keeps_symlinks: bool) -> Option<Changes> {
    let (mut changes, mut files) = (Changes::default(), BTreeMap::new());
    let (mut others, mut bytes) = (0, 0_u64);
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        let mut is_empty = !folder.is_empty();
        for entry in std::fs::read_dir(workspace.path.join(&folder)).into_iter().flatten().flatten() {
            is_empty = false;
            let name = format!("{folder}{}", entry.file_name().to_string_lossy());
            let is_nameable = entry.file_name().to_str().is_some() && name.matches('/').count() <= MAX_DEPTH;
            let has_text_target = || entry.path().read_link().is_ok_and(|target| target.to_str().is_some());
            let is_kept = |file: &Metadata| {
                file.is_file() || (file.is_symlink() && keeps_symlinks && has_text_target())
            };
            match entry.metadata() {
                _ if workspace.additional.contains(&name) => {}
                Ok(file) if is_nameable && is_kept(&file) => {
                    // The apparent size, since a sparse file or a hard link is stored in full.
                    bytes = bytes.saturating_add(file.len());
                    files.insert(name, Stamp::from(&file));
                }
                found => {
                    others += 1;
                    if is_nameable && found.is_ok_and(|it| it.is_dir()) {
                        folders.push(name + "/");
                    } else if changes.skipped.len() < MAX_SKIPPED {
                        changes.skipped.push(name);
                    }
                }
            }
            if files.len().max(others) > limits.files || bytes > limits.bytes {
                return None;
            }
        }
        if is_empty {
            changes.empty_folders.push(folder.trim_end_matches('/').into());
        }
    }
    let in_place = workspace.changed_in_place();
    let known = &workspace.known;
    let written =
        files.iter().filter(|(name, now)| known.get(*name) != Some(now) || in_place.contains(*name));
    changes.written.extend(written.map(|(name, _)| name.clone()));
    changes.removed.extend(known.keys().filter(|name| !files.contains_key(*name)).cloned());
    workspace.known = files;
    workspace.maybe_empty.extend(changes.empty_folders.iter().cloned());
    Some(changes)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use sandglass_supervisor::protocol::FileHeader;

    use super::*;

    const LIMITS: KeepLimits = KeepLimits { files: 5, bytes: 100, saved_output_bytes: 0 };

    fn staged(names: &[&str]) -> (tempfile::TempDir, Workspace) {
        let data = tempfile::tempdir().unwrap();
        let mut workspace = Workspace::open(data.path()).unwrap();
        for name in names {
            workspace
                .begin(FileHeader { name: (*name).into(), size: 3, executable: false, modified: 1 })
                .unwrap();
            workspace.append(b"old").unwrap();
        }
        (data, workspace)
    }

    #[test]
    fn only_what_the_run_touched_is_reported() {
        let (data, mut workspace) = staged(&["same", "d/edited", "gone", "hidden"]);
        workspace.add_for_job("hidden", b"for this run").unwrap();
        fs::write(data.path().join("d/edited"), "new").unwrap();
        fs::remove_file(data.path().join("gone")).unwrap();
        fs::create_dir_all(data.path().join("e/f")).unwrap();
        std::os::unix::fs::symlink("/etc", data.path().join("link")).unwrap();
        nix::unistd::mkfifo(&data.path().join("fifo"), nix::sys::stat::Mode::S_IRWXU).unwrap();

        let names = |name: &str| vec![name.to_owned()];
        let expected = Changes {
            written: vec!["d/edited".into(), "link".into()],
            removed: names("gone"),
            empty_folders: names("e/f"),
            skipped: names("fifo"),
        };
        assert_eq!(changes(&mut workspace, LIMITS, true), Some(expected));
        assert_eq!(changes(&mut workspace, LIMITS, true).unwrap().written, [""; 0]);
    }

    #[test]
    fn an_operator_that_knows_no_links_is_told_that_one_was_left_out() {
        let (data, mut workspace) = staged(&[]);
        std::os::unix::fs::symlink("/etc", data.path().join("link")).unwrap();
        let expected = Changes { skipped: vec!["link".into()], ..Changes::default() };
        assert_eq!(changes(&mut workspace, LIMITS, false), Some(expected));
    }

    #[test]
    fn a_folder_that_was_deleted_between_two_jobs_does_not_come_back() {
        let (data, mut workspace) = staged(&["full/deep/file"]);
        for folder in ["empty/deep", "stays"] {
            fs::create_dir_all(data.path().join(folder)).unwrap();
        }
        changes(&mut workspace, LIMITS, true).unwrap();

        workspace.remove("full/deep/file");
        workspace.make_folder("stays").unwrap();
        workspace.end_staging(false);
        assert_eq!(changes(&mut workspace, LIMITS, true).unwrap().empty_folders, ["stays"]);
    }

    #[test]
    fn too_many_files_or_a_sparse_giant_are_refused() {
        assert!(changes(&mut staged(&["1", "2", "3", "4", "5"]).1, LIMITS, true).is_some());
        assert!(changes(&mut staged(&["1", "2", "3", "4", "5", "6"]).1, LIMITS, true).is_none());
        let (data, mut workspace) = staged(&[]);
        fs::File::create(data.path().join("sparse")).unwrap().set_len(1 << 30).unwrap();
        assert!(changes(&mut workspace, LIMITS, true).is_none());
    }
}
