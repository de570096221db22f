//! `read_file`.

use rmcp::model::ToolAnnotations;
use sandglass_crds::MIB;
use sandglass_store::Area;
use serde_json::json;

use super::{conversation_input, file_property, filename_property, open, required_filename};
use crate::{
    files::{
        Failure, FileLink,
        image::{MAX_IMAGE_BYTES, MAX_IMAGE_SIDE},
        text::{Encoding, SNIFF_BYTES},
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
            .optional("offset", schema::integer("The byte to start at: the last result's `next_offset`."))
            .optional("length", schema::integer_between("The most bytes of text to give.", MIN_PAGE_BYTES, page)),
        output: Schema::new()
            .required("file", file_property())
            .optional("text", schema::string("A text file's content, or a page of it."))
            .optional("next_offset", schema::integer("Present when there is more text."))
            .optional("message", schema::string("Why there is no text, or what is wrong with it.")),
        annotations: ToolAnnotations::new().read_only(true).open_world(false),
    })
}

async fn read(call: Call) -> Result<Reply, ToolError> {
    let name = required_filename(&call)?;
    let (offset, length) = (call.arguments.count("offset")?.unwrap_or(0), call.arguments.count("length")?);
    let (files, snapshot) = open(&call).await?;
    let found =
        [Area::Files, Area::Outputs].into_iter().find_map(|area| Some((area, snapshot.get(area, &name)?)));
    let (area, file) = found.ok_or_else(|| Failure::no_such_file(&snapshot, &name))?;
    let link =
        FileLink::new(&files.folder_url(&call.base_url, snapshot.id(), area), name.as_str(), file.size);
    let read = async |range| files.store.read_to_vec(&snapshot, file, range).await.map_err(Failure::from);

    let Some(encoding) = Encoding::of(&read(0..SNIFF_BYTES).await?) else {
        let image = files.image(&snapshot, file).await?;
        let message = match &image {
            Some(_) => "The image is attached.".into(),
            None => format!(
                "This is neither text nor a PNG or JPEG of at most {} MiB and {MAX_IMAGE_SIDE} pixels a side. Read \
                 or convert it with execute_code.",
                MAX_IMAGE_BYTES / MIB
            ),
        };
        let reply = Reply::new(format!("{link}\n{message}"), json!({"file": link, "message": message}));
        return Ok(Reply { images: image.into_iter().collect(), ..reply });
    };
    if offset > file.size {
        return Err(ToolError::new(format!(
            "`offset` is past the end of \"{name}\", which has {} bytes.",
            file.size
        )));
    }
    let start = encoding.align(offset);
    let end = start + length.unwrap_or(u64::MAX).min(files.limits.output_chars as u64).max(MIN_PAGE_BYTES);
    let page = encoding.page(&read(start..end).await?, end >= file.size);

    let mut structured = json!({"file": link, "text": page.text});
    let mut lines = vec![link.to_string()];
    if page.lossy {
        let message =
            "Bytes that are not valid Unicode are shown as \u{fffd}. The file may be in another encoding.";
        structured["message"] = json!(message);
        lines.push(message.into());
    }
    let next = start + page.bytes as u64;
    if next < file.size {
        structured["next_offset"] = json!(next);
        lines.push(format!("Bytes {start} to {next}. For more, call again with offset {next}."));
    }
    Ok(Reply::new(format!("{}\n\n{}", lines.join("\n"), page.text), structured))
}
