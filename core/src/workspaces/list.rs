//! Lists a workspace, a page at a time.

use sandglass_crds::{FileName, OutputFolder};
use sandglass_store::{Area, Snapshot};

use super::{
    link::{FileLink, Links},
    lookup::{NEW_CONVERSATION, missing},
    names::folder_name,
    overview::{Entry, Overview, folder_line},
    pattern::Pattern,
    service::Workspaces,
};
use crate::{caller::Requester, error::Error};

/// A page ends when its links pass this size, which keeps it within what clients accept from a tool.
const PAGE_BYTES: usize = 24_000;
/// The part of the first page that summarised folders may take.
const FOLDER_BYTES: usize = 4000;

pub struct ListRequest<'a> {
    pub folder: Option<&'a str>,
    /// A glob.
    pub pattern: Option<&'a str>,
    pub offset: usize,
}

pub struct Listing {
    /// The folder that was listed, after following links, unless it is the whole workspace.
    pub folder: Option<FileName>,
    pub files: Vec<FileLink>,
    /// On the first page: large folders, whose files come on the last pages.
    pub folders: Vec<OutputFolder>,
    /// How many more such folders there was no room for.
    pub more_folders: usize,
    /// The number of files on all pages.
    pub total: usize,
    pub total_bytes: u64,
    pub next_offset: Option<usize>,
    pub has_expired: bool,
    /// Says that the conversation is new, or has expired.
    pub notice: Option<String>,
}

impl Workspaces {
    pub async fn list(
        &self,
        requester: &Requester,
        conversation: &str,
        request: ListRequest<'_>,
    ) -> Result<Listing, Error> {
        let folder = request.folder.map(folder_name).transpose()?.flatten();
        let pattern = request.pattern.map(Pattern::new).transpose()?;
        let snapshot = self.open(requester, conversation).await?;
        let folder = match folder {
            Some(name) => self.find_folder(&snapshot, &name).await?,
            None => None,
        };
        let (links, offset) = (
            self.links(&requester.base_url, &snapshot, Area::Files),
            request.offset,
        );
        self.reserve_for_text(0)
            .await?
            .run(move || page(&snapshot, &links, folder, pattern.as_ref(), offset))
            .await
    }

    async fn find_folder(
        &self,
        snapshot: &Snapshot,
        name: &FileName,
    ) -> Result<Option<FileName>, Error> {
        let error = match snapshot.resolve(name)? {
            Some(found) if snapshot.files().contains_key(&found) => Error::invalid(format!(
                "\"{name}\" is a file, not a folder. read_file shows it."
            )),
            Some(found) if !snapshot.is_folder(found.as_str()) => missing(snapshot, "folder", name),
            found => return Ok(found),
        };
        Err(self.with_advice(error, snapshot, name).await)
    }
}

fn page(
    snapshot: &Snapshot,
    links: &Links,
    folder: Option<FileName>,
    pattern: Option<&Pattern>,
    offset: usize,
) -> Listing {
    let is_wanted =
        |(name, _): &Entry| pattern.is_none_or(|pattern| pattern.matches(name, folder.as_ref()));
    let entries: Vec<_> = snapshot
        .files_in(folder.as_ref())
        .filter(is_wanted)
        .collect();
    let (total, total_bytes) = (
        entries.len(),
        entries.iter().map(|(_, file)| file.size).sum(),
    );
    let Overview {
        listed,
        folders,
        summarised,
    } = match pattern {
        Some(_) => Overview {
            listed: entries,
            ..Overview::default()
        },
        None => Overview::new(&entries, folder.as_ref()),
    };

    // Paging reaches every file, but a page that starts before the summarised ones stops short of them.
    // It holds at least one file, so that `next_offset` always advances.
    let end = if offset < listed.len().max(1) {
        listed.len().max(1)
    } else {
        total
    };
    let wanted = listed.iter().chain(&summarised).take(end).skip(offset);
    let files = take_bytes(
        wanted.map(|(name, file)| links.to_entry(name, file)),
        PAGE_BYTES,
        |link| {
            link.name.len()
                + link.url.len()
                + link.mime_type.len()
                + link.link.as_ref().map_or(0, String::len)
        },
    );
    let all_folders = if offset == 0 { folders.len() } else { 0 };
    let folders = take_bytes(
        folders.into_iter().take(all_folders),
        FOLDER_BYTES,
        |folder| folder_line(folder).len(),
    );

    Listing {
        next_offset: Some(offset + files.len()).filter(|next| *next < total),
        more_folders: all_folders - folders.len(),
        has_expired: snapshot.expired().is_some(),
        notice: snapshot
            .expiry_notice()
            .or(snapshot.is_new().then(|| NEW_CONVERSATION.to_owned())),
        folder: folder.clone(),
        files,
        folders,
        total,
        total_bytes,
    }
}

/// The first of `items` whose sizes add up to at most `limit`.
fn take_bytes<T>(
    items: impl Iterator<Item = T>,
    limit: usize,
    size: impl Fn(&T) -> usize,
) -> Vec<T> {
    let mut used = 0;
    let fits = |item: &T| {
        used += size(item);
        used <= limit
    };
    items.take_while(fits).collect()
}
