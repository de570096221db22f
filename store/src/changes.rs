//! What a transaction wants, and how that is laid over whatever the workspace has become meanwhile.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use sandglass_crds::FileName;

use crate::{File, MAX_OUTPUTS, OnConflict, manifest::Manifest};

#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub written: BTreeMap<FileName, File>,
    pub removed: BTreeSet<FileName>,
    /// The whole set as the writer left it, if it said.
    pub directories: Option<BTreeSet<FileName>>,
    pub outputs: Vec<(FileName, File)>,
    /// Files that nobody else may have changed since the base.
    pub required: Vec<FileName>,
    pub on_conflict: OnConflict,
}

impl Changes {
    pub fn is_empty(&self, base: &Manifest) -> bool {
        self.written.is_empty()
            && self.removed.is_empty()
            && self.outputs.is_empty()
            && self
                .directories
                .as_ref()
                .is_none_or(|directories| *directories == base.directories)
    }

    /// The size of the new content, or `None` if nothing is added.
    pub fn added_bytes(&self, base: &Manifest) -> Option<u64> {
        let files = self
            .written
            .values()
            .chain(self.outputs.iter().map(|(_, file)| file));
        let sizes = files.map(|file| file.size).reduce(|sum, size| sum + size);
        let adds_folders = self.removed.is_empty()
            && self
                .directories
                .as_ref()
                .is_some_and(|now| !now.is_subset(&base.directories));
        sizes.or(adds_folders.then_some(0))
    }

    /// The written files for which `head` has content that the writer neither saw nor wrote.
    pub fn overwritten(&self, base: &Manifest, head: &Manifest) -> Vec<FileName> {
        let is_unseen = |(name, written): &(&FileName, &File)| {
            head.files.get(*name).is_some_and(|now| {
                now.sha256 != written.sha256
                    && base
                        .files
                        .get(*name)
                        .is_none_or(|seen| seen.sha256 != now.sha256)
            })
        };
        self.written
            .iter()
            .filter(is_unseen)
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// Whether `head` has another version of a required file than `base` has.
    pub fn conflict(&self, base: &Manifest, head: &Manifest) -> bool {
        self.required
            .iter()
            .any(|name| match (base.files.get(name), head.files.get(name)) {
                (Some(seen), Some(now)) => !seen.same_as(now),
                (seen, now) => seen.is_some() || now.is_some(),
            })
    }
}

/// A three-way merge of `changes`, which were made against `base`, into `head`. The later write of a name wins,
/// but nothing that the writer never saw is deleted: neither by a removal, nor to make room where one side has
/// a file and the other a folder. Also gives the files that found no room.
pub(crate) fn rebase(
    changes: &Changes,
    base: &Manifest,
    head: &Manifest,
) -> (Manifest, Vec<FileName>) {
    let mut next = head.clone();
    for name in &changes.removed {
        if base
            .files
            .get(name)
            .zip(head.files.get(name))
            .is_some_and(|(seen, now)| seen.same_as(now))
        {
            next.files.remove(name);
        }
    }

    let mut tree = Tree::default();
    let survivors: Vec<FileName> = next.files.keys().cloned().collect();
    survivors.iter().for_each(|name| tree.add(name.as_str()));
    let mut clashes = Vec::new();
    for (name, file) in &changes.written {
        if tree.folders.contains(name.as_str()) || tree.is_under_a_file(name.as_str()) {
            clashes.push(name.clone());
        } else {
            tree.add(name.as_str());
            next.files.insert(name.clone(), file.clone());
        }
    }

    if let Some(wanted) = &changes.directories {
        next.directories
            .retain(|name| wanted.contains(name) || !base.directories.contains(name));
        next.directories
            .extend(wanted.difference(&base.directories).cloned());
    }
    next.directories
        .retain(|name| !tree.files.contains(name.as_str()) && !tree.is_under_a_file(name.as_str()));

    for (name, file) in &changes.outputs {
        next.outputs.retain(|(other, _)| other != name);
        next.outputs.push((name.clone(), file.clone()));
    }
    next.outputs
        .drain(..next.outputs.len().saturating_sub(MAX_OUTPUTS));
    next.format = next.least_format();
    (next, clashes)
}

/// The names of files, and of the folders that hold them.
#[derive(Default)]
struct Tree<'a> {
    files: HashSet<&'a str>,
    folders: HashSet<&'a str>,
}

impl<'a> Tree<'a> {
    fn add(&mut self, file: &'a str) {
        self.files.insert(file);
        self.folders.extend(parents(file));
    }

    fn is_under_a_file(&self, name: &str) -> bool {
        parents(name).any(|parent| self.files.contains(parent))
    }
}

fn parents(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(index, _)| &name[..index])
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*, test_runner::RngSeed};

    use super::*;

    /// Few enough names that they often coincide or nest.
    fn name() -> impl Strategy<Value = FileName> {
        "[ab](/[ab]){0,2}".prop_map(|name| FileName::new(&name).unwrap())
    }

    fn changes() -> impl Strategy<Value = Changes> {
        let file = "[xyz]".prop_map(|sha256| File {
            size: 1,
            sha256,
            modified: jiff::Timestamp::UNIX_EPOCH,
            executable: false,
            link: None,
            extents: Vec::new(),
        });
        let names = || collection::btree_set(name(), 0..4);
        (
            collection::btree_map(name(), file, 0..5),
            names(),
            proptest::option::of(names()),
        )
            .prop_map(|(written, removed, directories)| Changes {
                written,
                removed,
                directories,
                ..Changes::default()
            })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn a_rebase_gives_a_tree_and_loses_nothing_unseen(first in changes(), other in changes(), run in changes()) {
            let base = rebase(&first, &Manifest::default(), &Manifest::default()).0;
            let head = rebase(&other, &base, &base).0;
            let (next, clashes) = rebase(&run, &base, &head);

            for name in next.files.keys() {
                prop_assert!(!next.directories.contains(name));
                prop_assert!(!next.files.keys().chain(&next.directories).any(|other| name.contains(other)));
            }
            for (name, file) in &run.written {
                prop_assert!(clashes.contains(name) != (next.files.get(name) == Some(file)));
            }
            for (name, file) in head.files.iter().filter(|(name, _)| !run.written.contains_key(*name)) {
                let deleted_knowingly = run.removed.contains(name) && base.files.get(name) == Some(file);
                prop_assert_eq!(next.files.get(name), (!deleted_knowingly).then_some(file));
            }
        }

        #[test]
        fn any_valid_name_survives_storage(text in r#"([a./\\%#" ñ月]|\PC){1,12}"#) {
            let Ok(name) = FileName::new(&text) else { return Ok(()) };
            prop_assert!(name.as_str().split('/').all(|part| !matches!(part, "" | "." | "..")));
            let manifest = Manifest { directories: [name].into(), ..Manifest::default() };
            prop_assert_eq!(Manifest::decode(&serde_json::to_vec(&manifest)?)?, manifest);
        }
    }
}
