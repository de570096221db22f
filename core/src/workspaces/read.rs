//! Reads a file for a model: a page of text, or an image.

use futures::TryStreamExt;
use sandglass_crds::FileName;
use sandglass_store::{Area, File, Snapshot};

use super::{
    image::{Image, Room, starts_like_an_image},
    lines::{LineSeeker, lines},
    link::FileLink,
    names::file_name,
    reduce::NotShown,
    service::Workspaces,
    text::{Encoding, Page, SNIFF_BYTES},
};
use crate::{caller::Requester, error::Error};

/// The longest character. A smaller page might hold none, and never advance.
pub const MIN_PAGE_BYTES: u64 = 4;

/// The part of a text file to read.
pub struct Selection {
    pub offset: u64,
    pub length: Option<u64>,
    /// Counted from 1. It takes the place of `offset`.
    pub start_line: Option<u64>,
    pub line_count: Option<u64>,
}

pub enum Content {
    Text(TextPage),
    Image(Result<Image, NotShown>),
    Other,
}

pub struct TextPage {
    pub text: String,
    /// Whether some bytes were not valid Unicode, and were replaced.
    pub is_lossy: bool,
    pub offset: u64,
    pub next_offset: Option<u64>,
    /// The first and the last line in `text`, when reading from a known line.
    pub lines: Option<(u64, u64)>,
    /// Present if more follows, and `text` ends with a whole line.
    pub next_line: Option<u64>,
}

struct Reader<'a> {
    workspaces: &'a Workspaces,
    snapshot: Snapshot,
    name: FileName,
    file: File,
}

impl Workspaces {
    /// Reads a file of the workspace, or else a saved output of that name.
    pub async fn read(
        &self,
        requester: &Requester,
        conversation: &str,
        filename: &str,
        selection: &Selection,
    ) -> Result<(FileLink, Content), Error> {
        let name = file_name(filename)?;
        let snapshot = self.open(requester, conversation).await?;
        let (area, file) = match snapshot.get(Area::Outputs, &name) {
            Some(output) if !snapshot.files().contains_key(&name) => {
                (Area::Outputs, output.clone())
            }
            _ => (Area::Files, self.find(&snapshot, &name).await?.1),
        };
        let link = self
            .links(&requester.base_url, &snapshot, area)
            .to(name.as_str(), file.size);
        let reader = Reader {
            workspaces: self,
            snapshot: snapshot.narrowed_to(&name),
            name,
            file,
        };
        let start = reader.bytes(0, SNIFF_BYTES).await?;
        let content = match Encoding::of(&start) {
            Some(encoding) => Content::Text(
                reader
                    .text(encoding, encoding.mark_bytes(&start) as u64, selection)
                    .await?,
            ),
            None if starts_like_an_image(&start) => Content::Image(
                self.image(&reader.snapshot, &reader.file, Room::whole())
                    .await,
            ),
            None => Content::Other,
        };
        Ok((link, content))
    }
}

impl Reader<'_> {
    async fn bytes(&self, start: u64, end: u64) -> Result<Vec<u8>, Error> {
        Ok(self
            .workspaces
            .store
            .read_to_vec(&self.snapshot, &self.file, start..end)
            .await?)
    }

    /// `mark_bytes` is the length of the file's byte order mark, which is no part of its first line.
    async fn text(
        &self,
        encoding: Encoding,
        mark_bytes: u64,
        selection: &Selection,
    ) -> Result<TextPage, Error> {
        let (name, size) = (&self.name, self.file.size);
        if selection.offset > size {
            return Err(Error::invalid(format!(
                "`offset` is past the end of \"{name}\", which has {size} bytes."
            )));
        }
        let start = match selection.start_line {
            None => encoding.align(selection.offset),
            Some(1) => mark_bytes,
            Some(line) => self.seek(encoding, mark_bytes, line).await?,
        };
        let max_bytes = selection
            .length
            .unwrap_or(u64::MAX)
            .min(self.workspaces.limits.output_chars as u64);
        let end = start + max_bytes.max(MIN_PAGE_BYTES);
        let bytes = self.bytes(start, end).await?;
        let by_lines = selection.start_line.or(selection.line_count).is_some();
        let whole_lines = by_lines
            .then(|| encoding.lines(&bytes, selection.line_count, end >= size))
            .flatten();
        let ends_a_line = whole_lines.is_some();
        let Page { text, bytes, lossy } =
            whole_lines.unwrap_or_else(|| encoding.page(&bytes, end >= size));

        let next_offset = Some(start + bytes as u64).filter(|next| *next < size);
        let first_line = selection.start_line.filter(|_| !text.is_empty());
        let lines =
            first_line.map(|first| (first, first + lines(text.as_bytes()).count() as u64 - 1));
        let next_line = lines
            .filter(|_| ends_a_line && next_offset.is_some())
            .map(|(_, last)| last + 1);
        Ok(TextPage {
            text,
            is_lossy: lossy,
            offset: start,
            next_offset,
            lines,
            next_line,
        })
    }

    /// The offset at which a line starts. Only one chunk of the file is in memory at a time.
    async fn seek(&self, encoding: Encoding, mark_bytes: u64, line: u64) -> Result<u64, Error> {
        let mut seeker = LineSeeker::new(encoding, line, mark_bytes);
        let mut chunks =
            self.workspaces
                .store
                .read(&self.snapshot, &self.file, mark_bytes..self.file.size);
        while let Some(chunk) = chunks.try_next().await? {
            if let Some(offset) = seeker.feed(&chunk) {
                return Ok(offset);
            }
        }
        let (name, count) = (&self.name, seeker.lines);
        Err(Error::invalid(format!(
            "`start_line` is past the end of \"{name}\", which has {count} lines."
        )))
    }
}
