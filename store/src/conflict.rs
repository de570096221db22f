//! What becomes of a file that two writers have both changed.

use sandglass_crds::FileName;

use crate::manifest::Manifest;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnConflict {
    /// The later commit wins.
    #[default]
    Overwrite,
    /// The later commit gets the name, and the earlier content gets one like `report.conflict-1.csv`.
    KeepBoth,
    /// The later commit fails with [`crate::Error::Conflict`].
    Fail,
}

/// Adds what `head` has under each of `names` to `next`, under names that are free there. Gives those names.
pub(crate) fn set_aside(names: &[FileName], head: &Manifest, next: &mut Manifest) -> Vec<FileName> {
    let mut copies = Vec::new();
    for name in names {
        let copy = (1..)
            .map(|number| copy_name(name, number))
            .find(|copy| is_free(copy, next))
            .expect("a manifest has only so many names");
        next.files.insert(copy.clone(), head.files[name].clone());
        copies.push(copy);
    }
    next.format = next.least_format();
    copies
}

fn is_free(name: &FileName, manifest: &Manifest) -> bool {
    // What is inside a folder of that name sorts among the names that start with it.
    let similar = (manifest.files.range(name.clone()..).map(|(other, _)| other))
        .take_while(|other| other.as_str().starts_with(name.as_str()));
    !manifest.directories.contains(name) && !{ similar }.any(|other| other.clashes_with(name))
}

/// Keeps the extension, so that the copy opens like the original. A name with no room to grow is dropped.
fn copy_name(name: &FileName, number: u64) -> FileName {
    let text = name.as_str();
    let own_start = text.rfind('/').map_or(0, |slash| slash + 1);
    let dot = text.rfind('.').filter(|dot| *dot > own_start);
    let (stem, extension) = text.split_at(dot.unwrap_or(text.len()));
    FileName::new(&format!("{stem}.conflict-{number}{extension}"))
        .or_else(|_| FileName::new(&format!("conflict-{number}")))
        .expect("the short name is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_its_folder_and_extension() {
        let long = "x".repeat(255);
        for (name, expected) in [
            ("out/report.csv", "out/report.conflict-2.csv"),
            ("v1.0/Makefile", "v1.0/Makefile.conflict-2"),
            (".env", ".env.conflict-2"),
            (long.as_str(), "conflict-2"),
        ] {
            assert_eq!(
                copy_name(&FileName::new(name).unwrap(), 2).as_str(),
                expected
            );
        }
    }
}
