//! `read_file`.

use futures::TryStreamExt;
use rmcp::model::ToolAnnotations;
use sandglass_store::{Area, File, Snapshot};
use serde_json::json;

use super::{conversation_input, file_property, filename_property, open, required_filename};
use crate::{
    files::{
        Failure, FileLink, Files,
        image::{Room, starts_like_an_image},
        lines::{LineSeeker, lines},
        text::{Encoding, Page, SNIFF_BYTES},
    },
    tools::{Call, Definition, Offer, Reply, Schema, Tool, ToolError, schema},
};

/// The longest character. A smaller page might hold none, and never advance.
const MIN_PAGE_BYTES: u64 = 4;

pub const TOOL: Tool = Tool { name: "read_file", define, call: |call| Box::pin(read(call)) };

fn define(offer: &Offer) -> Option<Definition> {
    let page = offer.settings.limits.output_chars as u64;
    offer.store.then(|| Definition {
        title: "Read a file",
        description: format!(
            "Shows a file in a conversation's /data without running code: text {page} bytes at a time, and a PNG or \
             JPEG as an image. It also reads the whole copy of truncated output, by the name that its link ends in."
        ),
        input: conversation_input()
            .required("filename", filename_property())
            .optional("start_line", schema::integer("The line to start at, counted from 1."))
            .optional("line_count", schema::integer("The most lines to give."))
            .optional("offset", schema::integer("The byte to start at: the last result's `next_offset`."))
            .optional("length", schema::integer_between("The most bytes of text to give.", MIN_PAGE_BYTES, page)),
        output: Schema::new()
            .required("file", file_property())
            .optional("text", schema::string("A text file's content, or a page of it."))
            .optional("start_line", schema::integer("When reading by lines: the first one in `text`."))
            .optional("end_line", schema::integer("When reading by lines: the last one in `text`."))
            .optional("next_line", schema::integer("When reading by lines: present when more follow."))
            .optional("next_offset", schema::integer("Present when there is more text."))
            .optional("message", schema::string("Why there is no text, or what is wrong with it.")),
        annotations: ToolAnnotations::new().read_only(true).open_world(false),
    })
}

/// The part of a text file that a call asks for.
struct Selection {
    offset: u64,
    length: Option<u64>,
    /// Present when reading by lines from a known one.
    start_line: Option<u64>,
    line_count: Option<u64>,
}

impl Selection {
    fn of(call: &Call) -> Result<Self, ToolError> {
        let count = |name| call.arguments.count(name);
        let (offset, line_count) = (count("offset")?.unwrap_or(0), count("line_count")?);
        let start_line = match (offset, count("start_line")?) {
            (0, start_line) => start_line.or(line_count.map(|_| 1)),
            // A client that fills in every option sends 1.
            (_, None | Some(1)) => None,
            _ => return Err(ToolError::new("Send either `offset` or `start_line`, not both.")),
        };
        Ok(Self { offset, length: count("length")?, start_line, line_count })
    }
}

/// A file that a call has found.
struct Reader<'a> {
    files: &'a Files,
    snapshot: Snapshot,
    file: File,
    link: FileLink,
}

async fn read(call: Call) -> Result<Reply, ToolError> {
    let (name, selection) = (required_filename(&call)?, Selection::of(&call)?);
    let (files, snapshot) = open(&call).await?;
    let (area, file) = match snapshot.get(Area::Outputs, &name) {
        Some(output) if !snapshot.files().contains_key(&name) => (Area::Outputs, output.clone()),
        _ => (Area::Files, files.find(&snapshot, &name).await?.1),
    };
    let link =
        FileLink::new(&files.folder_url(&call.base_url, snapshot.id(), area), name.as_str(), file.size);
    let reader = Reader { files, snapshot: snapshot.narrowed_to(&name), file, link };
    let start = reader.bytes(0, SNIFF_BYTES).await?;
    match Encoding::of(&start) {
        Some(encoding) => reader.text(encoding, encoding.mark_bytes(&start) as u64, &selection).await,
        None => Ok(reader.image(&start).await),
    }
}

impl Reader<'_> {
    async fn bytes(&self, start: u64, end: u64) -> Result<Vec<u8>, Failure> {
        Ok(self.files.store.read_to_vec(&self.snapshot, &self.file, start..end).await?)
    }

    async fn image(&self, start: &[u8]) -> Reply {
        let (message, image) = if starts_like_an_image(start) {
            match self.files.image(&self.snapshot, &self.file, Room::whole()).await {
                Ok(shown) if shown.is_reduced => (
                    "A reduced copy of the image is attached. The link gives the whole one.".into(),
                    Some(shown),
                ),
                Ok(shown) => ("The image is attached.".into(), Some(shown)),
                Err(cause) => (format!("The image is not shown: {cause}."), None),
            }
        } else {
            ("This is neither text nor a PNG or JPEG. Read or convert it with execute_code.".to_owned(), None)
        };
        let reply =
            Reply::new(format!("{}\n{message}", self.link), json!({"file": self.link, "message": message}));
        Reply { images: image.into_iter().map(|shown| shown.block).collect(), ..reply }
    }

    /// `mark_bytes` is the length of the file's byte order mark, which is no part of its first line.
    async fn text(
        &self,
        encoding: Encoding,
        mark_bytes: u64,
        selection: &Selection,
    ) -> Result<Reply, ToolError> {
        let (name, size) = (&self.link.name, self.file.size);
        if selection.offset > size {
            return Err(ToolError::new(format!(
                "`offset` is past the end of \"{name}\", which has {size} bytes."
            )));
        }
        let start = match selection.start_line {
            None => encoding.align(selection.offset),
            Some(1) => mark_bytes,
            Some(line) => self.seek(encoding, mark_bytes, line).await?,
        };
        let max_bytes = selection.length.unwrap_or(u64::MAX).min(self.files.limits.output_chars as u64);
        let end = start + max_bytes.max(MIN_PAGE_BYTES);
        let bytes = self.bytes(start, end).await?;
        let by_lines = selection.start_line.or(selection.line_count).is_some();
        let whole_lines =
            by_lines.then(|| encoding.lines(&bytes, selection.line_count, end >= size)).flatten();
        let ends_a_line = whole_lines.is_some();
        let Page { text, bytes, lossy } = whole_lines.unwrap_or_else(|| encoding.page(&bytes, end >= size));

        let mut structured = json!({"file": self.link, "text": text});
        let mut heading = vec![self.link.to_string()];
        if lossy {
            let message = "Bytes that are not valid Unicode are shown as \u{fffd}. The file may be in another encoding.";
            structured["message"] = json!(message);
            heading.push(message.into());
        }
        let next = start + bytes as u64;
        if next < size {
            structured["next_offset"] = json!(next);
        }
        if let Some(first) = selection.start_line.filter(|_| !text.is_empty()) {
            let last = first + lines(text.as_bytes()).count() as u64 - 1;
            (structured["start_line"], structured["end_line"]) = (json!(first), json!(last));
            heading.push(if next == size {
                format!("Lines {first} to {last}, which is the last.")
            } else if ends_a_line {
                structured["next_line"] = json!(last + 1);
                format!("Lines {first} to {last}. For more, call again with start_line {}.", last + 1)
            } else {
                format!(
                    "The start of line {first}. For more, call again with offset {next} and no start_line."
                )
            });
        } else if next < size {
            heading.push(format!("Bytes {start} to {next}. For more, call again with offset {next}."));
        }
        Ok(Reply::new(format!("{}\n\n{text}", heading.join("\n")), structured))
    }

    /// The offset at which a line starts. Only one chunk of the file is in memory at a time.
    async fn seek(&self, encoding: Encoding, mark_bytes: u64, line: u64) -> Result<u64, ToolError> {
        let mut seeker = LineSeeker::new(encoding, line, mark_bytes);
        let mut chunks = self.files.store.read(&self.snapshot, &self.file, mark_bytes..self.file.size);
        while let Some(chunk) = chunks.try_next().await.map_err(Failure::from)? {
            if let Some(offset) = seeker.feed(&chunk) {
                return Ok(offset);
            }
        }
        let (name, count) = (&self.link.name, seeker.lines);
        Err(ToolError::new(format!("`start_line` is past the end of \"{name}\", which has {count} lines.")))
    }
}
