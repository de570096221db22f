//! Ordering a workspace's files so that a listing starts with what a person made.

use sandglass_crds::{FileName, OutputFolder};
use sandglass_store::{File, TOOL_FOLDERS};

/// The most lines that a folder may take before it is summarised.
const MAX_LINES: usize = 100;
const MAX_TOOL_FOLDER_LINES: usize = LINES_OF_A_SUMMARY - 1;
/// What a summarised folder counts for in its parent, so that a tree of many large folders is one line.
const LINES_OF_A_SUMMARY: usize = 10;

pub type Entry<'a> = (&'a FileName, &'a File);

#[derive(Default)]
pub struct Overview<'a> {
    /// The files that are in none of `folders`.
    pub listed: Vec<Entry<'a>>,
    pub folders: Vec<OutputFolder>,
    /// The files that are.
    pub summarised: Vec<Entry<'a>>,
}

impl<'a> Overview<'a> {
    /// `entries` are all that `folder` holds, by name.
    pub fn new(entries: &[Entry<'a>], folder: Option<&FileName>) -> Self {
        let mut overview = Self::default();
        overview.add(
            entries,
            folder.map_or(0, |folder| folder.as_str().len() + 1),
        );
        overview
    }

    /// Adds the content of the folder whose name, with its slash, is the first `prefix` bytes of each entry's.
    fn add(&mut self, entries: &[Entry<'a>], prefix: usize) {
        let subfolder = |(name, _): &Entry<'a>| {
            name.as_str()[prefix..]
                .split_once('/')
                .map(|(first, _)| first)
        };
        for group in entries.chunk_by(|a, b| subfolder(a) == subfolder(b)) {
            let Some(part) = subfolder(&group[0]) else {
                self.listed.extend(group);
                continue;
            };
            let mut inner = Self::default();
            inner.add(group, prefix + part.len() + 1);
            let max_lines = if TOOL_FOLDERS.contains(&part) {
                MAX_TOOL_FOLDER_LINES
            } else {
                MAX_LINES
            };
            if inner.listed.len() + LINES_OF_A_SUMMARY * inner.folders.len() > max_lines {
                self.folders.push(OutputFolder {
                    name: group[0].0.as_str()[..prefix + part.len()].to_owned(),
                    file_count: group.len() as u32,
                    size: group.iter().map(|(_, file)| file.size).sum(),
                });
                self.summarised.extend(group);
            } else {
                self.listed.append(&mut inner.listed);
                self.folders.append(&mut inner.folders);
                self.summarised.append(&mut inner.summarised);
            }
        }
    }
}

/// One line, for a model to read.
pub fn folder_line(folder: &OutputFolder) -> String {
    let plural = if folder.file_count == 1 { "" } else { "s" };
    format!(
        "{}/ ({} file{plural}, {} bytes)",
        folder.name, folder.file_count, folder.size
    )
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn the_deepest_folder_that_is_crowded_or_a_tools_own_is_summarised() {
        let file: File = serde_json::from_str(
            r#"{"size": 2, "sha256": "", "modified": "2026-01-01T00:00:00Z", "extents": []}"#,
        )
        .unwrap();
        let mut names = vec![
            "deck.pptx".to_owned(),
            "app/main.py".into(),
            "app/__pycache__/main.pyc".into(),
        ];
        names.extend((0..30).map(|n| format!("app/.git/objects/{n}/x")));
        names.extend((0..101).map(|n| format!("app/data/{n}.csv")));
        names.extend((0..2500).map(|n| format!("photos/{}/{n}.jpg", n % 20)));
        let files: BTreeMap<_, _> = names
            .iter()
            .map(|name| (FileName::new(name).unwrap(), file.clone()))
            .collect();

        let overview = Overview::new(&files.iter().collect::<Vec<_>>(), None);
        let listed: Vec<_> = overview
            .listed
            .iter()
            .map(|(name, _)| name.as_str())
            .collect();
        assert_eq!(
            listed,
            ["app/__pycache__/main.pyc", "app/main.py", "deck.pptx"]
        );
        assert_eq!(
            overview.folders.iter().map(folder_line).collect::<Vec<_>>(),
            [
                "app/.git/ (30 files, 60 bytes)",
                "app/data/ (101 files, 202 bytes)",
                "photos/ (2500 files, 5000 bytes)"
            ]
        );
        assert_eq!(overview.summarised.len(), 2631);
    }
}
