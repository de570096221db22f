//! Notices a program that saved its results in `/tmp`, where the caller cannot get them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sandglass_protocol::DATA_DIR;

/// The kinds of file that are made for a person.
const RESULTS: [&str; 14] = [
    "csv", "docx", "gif", "html", "jpeg", "jpg", "md", "mp4", "pdf", "png", "pptx", "svg", "xlsx",
    "zip",
];
/// How many entries of each folder are looked at.
const MAX_ENTRIES: usize = 32;

pub struct Scratch {
    path: PathBuf,
    /// The folder and those in it, with when each had last changed before any program ran.
    folders: Vec<(PathBuf, Option<SystemTime>)>,
}

impl Scratch {
    /// `path` holds only empty folders, such as the program's home.
    pub fn new(path: &Path) -> Self {
        let folders = entries(path).map(|it| it.path()).chain([path.into()]);
        Self {
            path: path.into(),
            folders: folders.map(|it| (it.clone(), modified(&it))).collect(),
        }
    }

    /// Advice that names one result which was written after `since` in the folder, or one folder below it.
    pub fn note_on_results(&self, since: SystemTime) -> Option<String> {
        // Most runs add nothing, which takes far fewer system calls to see than a listing.
        if (self.folders.iter()).all(|(folder, before)| modified(folder) == *before) {
            return None;
        }
        let found = find_result(&self.path, since)?;
        Some(format!(
            "{found:?} was not kept. To return a file, save it in {DATA_DIR}"
        ))
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().and_then(|it| it.modified()).ok()
}

fn find_result(scratch: &Path, since: SystemTime) -> Option<PathBuf> {
    let is_new_result = |path: &PathBuf| {
        path.extension()
            .is_some_and(|extension| RESULTS.iter().any(|it| extension.eq_ignore_ascii_case(it)))
            && modified(path).is_some_and(|time| time >= since)
    };
    entries(scratch).find_map(|entry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => entries(&entry.path())
            .map(|entry| entry.path())
            .find(is_new_result),
        _ => Some(entry.path()).filter(is_new_result),
    })
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .take(MAX_ENTRIES)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_a_new_result_is_worth_a_note() {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().join("home");
        fs::create_dir(&home).unwrap();
        // The clock that stamps files may not move during this test.
        let folder = fs::File::open(&home).unwrap();
        folder.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let watched = Scratch::new(scratch.path());
        let note = |since| watched.note_on_results(since);
        fs::write(home.join("main.o"), "").unwrap();
        assert_eq!(note(SystemTime::UNIX_EPOCH), None);

        fs::write(home.join("Report.PDF"), "").unwrap();
        assert!(
            note(SystemTime::UNIX_EPOCH)
                .unwrap()
                .contains("home/Report.PDF")
        );
        assert_eq!(note(SystemTime::now() + Duration::from_secs(60)), None);
    }
}
