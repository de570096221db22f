//! A workspace as a tree: its folders, and where its symbolic links lead.
//!
//! Links are resolved against the manifest alone. No path reaches a file system, so no link can lead a server
//! to a file of its own.

use std::ops::Bound;

use sandglass_crds::FileName;

use crate::{File, Snapshot};

/// Folders that tools keep for themselves, which a listing sums up rather than spells out.
pub const TOOL_FOLDERS: [&str; 6] = [
    ".git",
    ".pytest_cache",
    ".venv",
    "__pycache__",
    "node_modules",
    "venv",
];
/// As many as Linux follows for one path.
const MAX_LINKS_FOLLOWED: usize = 40;

/// Why a path leads nowhere in the workspace. Each names the last link that was followed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unresolved {
    #[error("the symbolic link \"{0}\" leads outside /data, where only a program can follow it")]
    Outside(FileName),
    #[error(
        "the symbolic link \"{0}\" is in a loop, or in a chain of more than {MAX_LINKS_FOLLOWED}"
    )]
    Loop(FileName),
    #[error("the symbolic link \"{0}\" leads to a path that does not exist")]
    Dangling(FileName),
}

impl Snapshot {
    /// The files and links at any depth of `folder`, by name. `None` is the workspace itself.
    pub fn files_in(&self, folder: Option<&FileName>) -> impl Iterator<Item = (&FileName, &File)> {
        let prefix = folder
            .map(|folder| format!("{folder}/"))
            .unwrap_or_default();
        let from_prefix = self.files().range::<str, _>(starting_at(&prefix));
        from_prefix.take_while(move |(name, _)| name.as_str().starts_with(&prefix))
    }

    pub fn is_folder(&self, name: &str) -> bool {
        let prefix = format!("{name}/");
        let file = self
            .files()
            .range::<str, _>(starting_at(&prefix))
            .next()
            .map(|(name, _)| name);
        let folder = self
            .directories()
            .range::<str, _>(starting_at(&prefix))
            .next();
        self.directories().contains(name)
            || [file, folder]
                .into_iter()
                .flatten()
                .any(|inside| inside.as_str().starts_with(&prefix))
    }

    /// What `name` stands for once every link in it is followed, whether or not that exists. `None` is the
    /// workspace itself.
    pub fn resolve(&self, name: &FileName) -> Result<Option<FileName>, Unresolved> {
        let mut pending: Vec<&str> = name.as_str().rsplit('/').collect();
        let (mut path, mut last_link, mut followed) = (String::new(), name, 0);
        let dangling = |link: &FileName| Unresolved::Dangling(link.clone());
        while let Some(part) = pending.pop() {
            match part {
                "" | "." => continue,
                ".." if path.is_empty() => return Err(Unresolved::Outside(last_link.clone())),
                ".." if !self.is_folder(&path) => return Err(dangling(last_link)),
                ".." => leave(&mut path),
                _ if path.len() > FileName::MAX_BYTES => return Err(dangling(last_link)),
                _ => enter(&mut path, part),
            }
            let Some((
                link,
                File {
                    link: Some(target), ..
                },
            )) = self.files().get_key_value(path.as_str())
            else {
                continue;
            };
            (last_link, followed) = (link, followed + 1);
            if followed > MAX_LINKS_FOLLOWED {
                return Err(Unresolved::Loop(link.clone()));
            }
            let relative = if target.starts_with('/') {
                path.clear();
                below_root(target).ok_or_else(|| Unresolved::Outside(link.clone()))?
            } else {
                leave(&mut path);
                target
            };
            pending.extend(relative.rsplit('/'));
        }
        (!path.is_empty())
            .then(|| FileName::new(&path).map_err(|_| dangling(last_link)))
            .transpose()
    }

    /// Like [`Self::resolve`], but a link that is the last part of `name` stands for itself.
    pub fn resolve_folders(&self, name: &FileName) -> Result<FileName, Unresolved> {
        let Some((folder, last)) = name.as_str().rsplit_once('/') else {
            return Ok(name.clone());
        };
        let checked =
            |path: &str| FileName::new(path).map_err(|_| Unresolved::Dangling(name.clone()));
        match self.resolve(&checked(folder)?)? {
            Some(folder) => checked(&format!("{folder}/{last}")),
            None => checked(last),
        }
    }
}

fn starting_at(name: &str) -> (Bound<&str>, Bound<&str>) {
    (Bound::Included(name), Bound::Unbounded)
}

fn enter(path: &mut String, part: &str) {
    if !path.is_empty() {
        path.push('/');
    }
    path.push_str(part);
}

fn leave(path: &mut String) {
    path.truncate(path.rfind('/').unwrap_or(0));
}

/// The rest of an absolute path that starts in the workspace.
fn below_root(target: &str) -> Option<&str> {
    let mut rests = FileName::ROOTS
        .iter()
        .filter_map(|root| target.strip_prefix(root.trim_end_matches('/')));
    rests.find(|rest| rest.is_empty() || rest.starts_with('/'))
}
