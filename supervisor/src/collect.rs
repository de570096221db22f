//! Finds what a run did to the workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use sandglass_protocol::{KeepLimits, MAX_DEPTH};

use crate::activity::Activity;
use crate::workspace::{Stamp, Workspace};

const MAX_SKIPPED: usize = 10;
const OWNER_READ: u32 = 0o400;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// Files and symbolic links.
    pub written: Vec<String>,
    pub removed: Vec<String>,
    /// All of them, not only the new ones.
    pub empty_folders: Vec<String>,
    /// The first few things that cannot be kept.
    pub skipped: Vec<String>,
    /// Files and folders that could not be read. They count as unchanged, and never as deleted.
    pub unreadable: Vec<String>,
}

enum Entry {
    /// A file or a symbolic link, with its apparent size, since a sparse file or a hard link is stored in full.
    File {
        stamp: Stamp,
        size: u64,
    },
    Folder,
    Unsupported,
}

/// The changes since the last call, or nothing if the workspace is past `limits`.
pub fn changes(
    workspace: &mut Workspace,
    limits: KeepLimits,
    keeps_symlinks: bool,
) -> Option<Changes> {
    let Activity {
        closed, touched, ..
    } = workspace.take_activity();
    let in_place = workspace.changed_in_place(&closed);
    let changed = touched.and_then(|touched| really_changed(touched, workspace));
    let changes = match workspace.at_rest.take() {
        Some(at_rest)
            if in_place.is_empty() && changed.as_ref().is_some_and(BTreeSet::is_empty) =>
        {
            at_rest
        }
        _ => walk(
            workspace,
            limits,
            keeps_symlinks,
            changed.as_ref(),
            &in_place,
        )?,
    };
    workspace
        .maybe_empty
        .extend(changes.empty_folders.iter().cloned());
    workspace.at_rest = (changes.unreadable.is_empty()).then(|| Changes {
        written: Vec::new(),
        removed: Vec::new(),
        ..changes.clone()
    });
    Some(changes)
}

/// Those of the `touched` files that are not as they were known. Nothing if one has a second name, since a change
/// to it is then a change to some file that was not touched.
fn really_changed(touched: BTreeSet<String>, workspace: &Workspace) -> Option<BTreeSet<String>> {
    let mut changed = BTreeSet::new();
    for name in touched {
        let now = workspace.path.join(&name).symlink_metadata().ok()?;
        if workspace.known.get(&name) != Some(&Stamp::from(&now)) {
            if now.nlink() > 1 {
                return None;
            }
            changed.insert(name);
        }
    }
    Some(changed)
}

/// Lists every folder. With `changed`, the other known files are taken to be as they were.
fn walk(
    workspace: &mut Workspace,
    limits: KeepLimits,
    keeps_symlinks: bool,
    changed: Option<&BTreeSet<String>>,
    in_place: &BTreeSet<String>,
) -> Option<Changes> {
    // Until this has reached its end, the next job cannot go by the watch.
    let mut watch = workspace.watch.take();
    let (mut changes, mut files) = (Changes::default(), BTreeMap::new());
    let (mut others, mut bytes) = (0, 0_u64);
    let mut folders = vec![String::new()];
    while let Some(folder) = folders.pop() {
        watch.iter_mut().for_each(|watch| watch.cover(&folder));
        let listing = fs::read_dir(workspace.path.join(&folder));
        // One more than fits is enough to tell.
        let most = 2 * limits.files + workspace.additional.len() + 1;
        let Ok(entries) =
            listing.and_then(|listing| listing.take(most).collect::<io::Result<Vec<_>>>())
        else {
            changes.unreadable.push(folder);
            continue;
        };
        if entries.is_empty() && !folder.is_empty() {
            changes
                .empty_folders
                .push(folder.trim_end_matches('/').into());
        }
        for entry in entries {
            let name = format!("{folder}{}", entry.file_name().to_string_lossy());
            if workspace.additional.contains(&name) {
                continue;
            }
            let is_as_known = changed.is_some_and(|changed| !changed.contains(&name));
            let found = match workspace.known.get(&name).filter(|_| is_as_known) {
                Some(&stamp) => Ok(Entry::File {
                    stamp,
                    size: stamp.size(),
                }),
                None => classify(&entry, &name, workspace, keeps_symlinks),
            };
            others += usize::from(!matches!(found, Ok(Entry::File { .. })));
            match found {
                Ok(Entry::File { stamp, size }) => {
                    bytes = bytes.saturating_add(size);
                    files.insert(name, stamp);
                }
                Ok(Entry::Folder) => folders.push(name + "/"),
                Ok(Entry::Unsupported) => changes.skipped.push(name),
                // A background process has removed it since the listing.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(_) => changes.unreadable.push(name),
            }
            if files.len().max(others) > limits.files || bytes > limits.bytes {
                return None;
            }
        }
    }
    changes.skipped.truncate(MAX_SKIPPED);
    for unreadable in &changes.unreadable {
        let from_there = workspace.known.range(unreadable.clone()..);
        let hidden = from_there
            .take_while(|(name, _)| name.starts_with(unreadable))
            .filter(|(name, _)| is_within(name, unreadable));
        files.extend(hidden.map(|(name, stamp)| (name.clone(), *stamp)));
    }

    let known = &workspace.known;
    let written = files
        .iter()
        .filter(|(name, now)| known.get(*name) != Some(now) || in_place.contains(*name));
    changes
        .written
        .extend(written.map(|(name, _)| name.clone()));
    changes.removed.extend(
        known
            .keys()
            .filter(|name| !files.contains_key(*name))
            .cloned(),
    );
    workspace.known = files;
    workspace.watch = watch.filter(|_| changes.unreadable.is_empty());
    Some(changes)
}

fn classify(
    entry: &DirEntry,
    name: &str,
    workspace: &Workspace,
    keeps_symlinks: bool,
) -> io::Result<Entry> {
    if entry.file_name().to_str().is_none() || name.matches('/').count() > MAX_DEPTH {
        return Ok(Entry::Unsupported);
    }
    let metadata = entry.metadata()?;
    if metadata.is_dir() {
        return Ok(Entry::Folder);
    }
    // In its own user namespace the supervisor can read such a file. Without one it cannot.
    if metadata.is_file() && metadata.permissions().mode() & OWNER_READ == 0 {
        workspace.root.read(name)?;
    }
    let is_kept = metadata.is_file()
        || (metadata.is_symlink()
            && keeps_symlinks
            && entry.path().read_link()?.to_str().is_some());
    Ok(if is_kept {
        Entry::File {
            stamp: Stamp::from(&metadata),
            size: metadata.len(),
        }
    } else {
        Entry::Unsupported
    })
}

/// Whether `name` is `place`, or is in the folder of that name.
fn is_within(name: &str, place: &str) -> bool {
    place.is_empty() || Path::new(name).starts_with(place)
}

/// What to tell the caller about [`Changes::unreadable`].
pub fn note_on(unreadable: &[String]) -> Option<String> {
    let first: Vec<_> = unreadable
        .iter()
        .take(3)
        .map(|name| format!("/data/{name}"))
        .collect();
    (!first.is_empty()).then(|| {
        format!("{first:?} could not be read, so changes there were not kept. What was stored before is intact. Leave files readable")
    })
}

#[cfg(test)]
mod tests {
    use sandglass_protocol::FileHeader;

    use super::*;

    const LIMITS: KeepLimits = KeepLimits {
        files: 5,
        bytes: 100,
        saved_output_bytes: 0,
    };

    fn staged(names: &[&str]) -> (tempfile::TempDir, Workspace) {
        let data = tempfile::tempdir().unwrap();
        let mut workspace = Workspace::open(data.path()).unwrap();
        for name in names {
            workspace
                .begin(FileHeader {
                    name: (*name).into(),
                    size: 3,
                    executable: false,
                    modified: 1,
                })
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
            unreadable: Vec::new(),
        };
        assert_eq!(changes(&mut workspace, LIMITS, true), Some(expected));
        assert_eq!(
            changes(&mut workspace, LIMITS, true).unwrap().written,
            [""; 0]
        );
    }

    /// Each job is a shell command in a workspace that is large enough to be watched. Gives what each one changed.
    fn session(jobs: &[&str]) -> Vec<String> {
        let names: Vec<_> = (0..100).map(|number| format!("d/{number}")).collect();
        let (data, mut workspace) = staged(&names.iter().map(String::as_str).collect::<Vec<_>>());
        let run = |job: &&str| {
            workspace.end_staging(false);
            workspace.begin_job();
            let shell = std::process::Command::new("sh")
                .args(["-ec", job])
                .current_dir(data.path())
                .status();
            assert!(shell.unwrap().success(), "{job}");
            let found = changes(
                &mut workspace,
                KeepLimits {
                    files: 200,
                    bytes: u64::MAX,
                    ..LIMITS
                },
                true,
            )
            .unwrap();
            let removed = found.removed.iter().map(|name| format!("-{name}"));
            found
                .written
                .iter()
                .cloned()
                .chain(removed)
                .collect::<Vec<_>>()
                .join(" ")
        };
        jobs.iter().map(run).collect()
    }

    #[test]
    fn a_watched_workspace_shows_every_kind_of_change() {
        for (jobs, expected) in [
            (
                &["true", "cat d/1 >/dev/null", "echo >>d/1", "true"][..],
                &["", "", "d/1", ""][..],
            ),
            (
                &["true", "chmod +x d/2; touch new", "rm d/3", "mv d/4 d/5"],
                &["", "d/2 new", "-d/3", "d/5 -d/4"],
            ),
            (&["ln d/1 link; echo >>link; rm link"], &["d/1"]),
            (&["ln d/1 link", "echo >>link"], &["d/1 link", "d/1 link"]),
            (
                &[
                    "mkdir e; touch e/f; ln d/1 e/l; echo >>e/l; rm e/l",
                    "touch e/g",
                    "echo >>e/f",
                ],
                &["d/1 e/f", "e/g", "e/f"],
            ),
            (
                &["mkdir e; touch e/f", "mv e g", "echo >>g/f", "true"],
                &["e/f", "g/f -e/f", "g/f", ""],
            ),
        ] {
            assert_eq!(session(jobs), expected, "{jobs:?}");
        }
    }

    #[test]
    fn an_operator_that_knows_no_links_is_told_that_one_was_left_out() {
        let (data, mut workspace) = staged(&[]);
        std::os::unix::fs::symlink("/etc", data.path().join("link")).unwrap();
        let expected = Changes {
            skipped: vec!["link".into()],
            ..Changes::default()
        };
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
        assert_eq!(
            changes(&mut workspace, LIMITS, true).unwrap().empty_folders,
            ["stays"]
        );
    }

    #[test]
    fn too_many_files_or_a_sparse_giant_are_refused() {
        assert!(changes(&mut staged(&["1", "2", "3", "4", "5"]).1, LIMITS, true).is_some());
        assert!(changes(&mut staged(&["1", "2", "3", "4", "5", "6"]).1, LIMITS, true).is_none());
        let (data, mut workspace) = staged(&[]);
        fs::File::create(data.path().join("sparse"))
            .unwrap()
            .set_len(1 << 30)
            .unwrap();
        assert!(changes(&mut workspace, LIMITS, true).is_none());
    }
}
