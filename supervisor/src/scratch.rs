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

/// Advice that names one result which was written after `since` in `scratch`, or one folder below it.
pub fn note_on_results(scratch: &Path, since: SystemTime) -> Option<String> {
    let is_new_result = |path: &PathBuf| {
        path.extension()
            .is_some_and(|extension| RESULTS.iter().any(|it| extension.eq_ignore_ascii_case(it)))
            && path
                .symlink_metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|time| time >= since)
    };
    let found = entries(scratch).find_map(|entry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => entries(&entry.path())
            .map(|entry| entry.path())
            .find(is_new_result),
        _ => Some(entry.path()).filter(is_new_result),
    })?;
    Some(format!(
        "{found:?} was not kept. To return a file, save it in {DATA_DIR}"
    ))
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
        let note = |since| note_on_results(scratch.path(), since);
        fs::create_dir(scratch.path().join("out")).unwrap();
        fs::write(scratch.path().join("main.o"), "").unwrap();
        assert_eq!(note(SystemTime::UNIX_EPOCH), None);

        fs::write(scratch.path().join("out/Report.PDF"), "").unwrap();
        assert!(
            note(SystemTime::UNIX_EPOCH)
                .unwrap()
                .contains("out/Report.PDF")
        );
        assert_eq!(note(SystemTime::now() + Duration::from_secs(60)), None);
    }
}
