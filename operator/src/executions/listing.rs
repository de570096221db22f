//! Chooses which of a run's files its status names, so that what was made for the caller is not lost among
//! what a tool unpacked.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sandglass_crds::{OutputFile, OutputFolder};
use sandglass_store::TOOL_FOLDERS;

const MAX_FILES: usize = 100;
const MAX_FOLDERS: usize = 20;
/// A hundred of the longest names would take most of the room in an object.
const MAX_NAME_BYTES: usize = 16 * 1024;
/// When there are too many files to list, a top-level folder with more than this many is summed up.
const SMALL_FOLDER_FILES: usize = 20;

/// The files to list, and the folders that stand for the others. Both are in order of name.
pub fn summarise(files: Vec<OutputFile>) -> (Vec<OutputFile>, Vec<OutputFolder>) {
    let ordinary: Vec<_> = files
        .iter()
        .filter(|file| tool_folder(&file.name).is_none())
        .collect();
    let mut top_level = BTreeMap::<&str, usize>::new();
    for (folder, _) in ordinary.iter().filter_map(|file| file.name.split_once('/')) {
        *top_level.entry(folder).or_default() += 1;
    }
    top_level.retain(|_, count| ordinary.len() > MAX_FILES && *count > SMALL_FOLDER_FILES);

    let (mut listed, mut folders) = (Vec::new(), BTreeMap::new());
    for file in &files {
        let top = file.name.split_once('/').map(|(folder, _)| folder);
        let Some(name) = top
            .filter(|top| top_level.contains_key(top))
            .or(tool_folder(&file.name))
        else {
            listed.push(file.clone());
            continue;
        };
        let folder = folders.entry(name).or_insert_with(|| OutputFolder {
            name: name.into(),
            file_count: 0,
            size: 0,
        });
        folder.file_count += 1;
        folder.size += file.size;
    }

    listed.sort_by_key(|file| file.name.matches('/').count());
    let mut folders: Vec<_> = folders.into_values().collect();
    folders.sort_by_key(|folder| Reverse(folder.file_count));
    (
        first(listed, MAX_FILES, |file| &file.name),
        first(folders, MAX_FOLDERS, |folder| &folder.name),
    )
}

/// The outermost tool's folder on the way to a file.
fn tool_folder(name: &str) -> Option<&str> {
    let mut folders = name.match_indices('/').map(|(end, _)| &name[..end]);
    folders.find(|folder| {
        folder
            .rsplit('/')
            .next()
            .is_some_and(|leaf| TOOL_FOLDERS.contains(&leaf))
    })
}

/// As many of the first `count` items as there is room for, sorted by name.
fn first<T>(items: Vec<T>, count: usize, name: impl Fn(&T) -> &String) -> Vec<T> {
    let mut bytes = 0;
    let fits = |item: &T| {
        bytes += name(item).len();
        bytes <= MAX_NAME_BYTES
    };
    let mut kept: Vec<_> = items.into_iter().take(count).take_while(fits).collect();
    kept.sort_by(|one, other| name(one).cmp(name(other)));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each group is a prefix, and how many files of two bytes have it.
    fn summary(groups: &[(&str, usize)]) -> (Vec<String>, Vec<(String, u32, u64)>) {
        let names = groups
            .iter()
            .flat_map(|(prefix, count)| (0..*count).map(move |n| format!("{prefix}{n:04}")));
        let (files, folders) = summarise(names.map(|name| OutputFile { name, size: 2 }).collect());
        let folders = folders
            .into_iter()
            .map(|it| (it.name, it.file_count, it.size));
        (
            files.into_iter().map(|file| file.name).collect(),
            folders.collect(),
        )
    }

    #[test]
    fn an_unpacked_archive_is_one_folder_and_hides_no_result() {
        let (files, folders) = summary(&[
            ("app/.git/", 5),
            ("app/src/", 2500),
            ("deck", 1),
            ("out/chart", 1),
        ]);
        assert_eq!(files, ["deck0000", "out/chart0000"]);
        assert_eq!(folders, [("app".into(), 2505, 5010)]);
    }

    #[test]
    fn files_that_fit_are_all_listed_but_for_those_of_tools() {
        let (files, folders) = summary(&[("app/.git/objects/", 300), ("app/src/", 100)]);
        assert_eq!(
            (files.len(), folders),
            (100, vec![("app/.git".into(), 300, 600)])
        );
    }

    #[test]
    fn the_files_nearest_to_the_top_are_listed_first() {
        let (files, folders) = summary(&[("a/deep", 5), ("z", 150)]);
        assert_eq!(
            (files.len(), files[0].as_str(), folders.len()),
            (100, "z0000", 0)
        );
    }
}
