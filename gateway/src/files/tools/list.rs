//! `list_files`.

use rmcp::model::ToolAnnotations;
use sandglass_store::Area;
use serde_json::json;

use super::{conversation_input, file_property, open};
use crate::{
    files::FileLink,
    tools::{Call, Definition, Offer, Reply, Schema, Tool, ToolError, schema},
};

/// A page ends when its links pass this size, which keeps it within what clients accept from a tool.
const PAGE_BYTES: usize = 24_000;

pub const TOOL: Tool = Tool { name: "list_files", define, call: |call| Box::pin(list(call)) };

fn define(offer: &Offer) -> Option<Definition> {
    offer.store.then(|| Definition {
        title: "List files",
        description: "Lists the files in a conversation's /data by name, with sizes and download links."
            .into(),
        input: conversation_input().optional(
            "offset",
            schema::integer("To go on with a long list: the last result's `next_offset`."),
        ),
        output: Schema::new()
            .required("files", schema::array("The files, or a page of them.", file_property()))
            .required("total", schema::integer("How many files there are in all."))
            .required("total_bytes", schema::integer("Their size."))
            .optional("next_offset", schema::integer("Present when there are more."))
            .optional("message", schema::string("Present when the workspace has expired.")),
        annotations: ToolAnnotations::new().read_only(true).open_world(false),
    })
}

async fn list(call: Call) -> Result<Reply, ToolError> {
    let offset = call.arguments.count("offset")?.unwrap_or(0) as usize;
    let (files, snapshot) = open(&call).await?;
    let folder = files.folder_url(&call.base_url, snapshot.id(), Area::Files);
    let links = snapshot.files().iter().map(|(name, file)| FileLink::new(&folder, name.as_str(), file.size));
    let mut used = 0;
    let fits = |link: &FileLink| {
        used += link.name.len() + link.url.len() + link.mime_type.len();
        used <= PAGE_BYTES
    };
    let page: Vec<_> = links.skip(offset).take_while(fits).collect();

    let (total, bytes) = (snapshot.files().len(), snapshot.bytes());
    let mut structured = json!({"files": page, "total": total, "total_bytes": bytes});
    let mut lines = vec![match (snapshot.expiry_notice(), total) {
        (Some(notice), _) => {
            structured["message"] = json!(notice);
            notice
        }
        (None, 0) => "This conversation has no files.".into(),
        (None, _) => format!("Files in /data: {total}, with {bytes} bytes in all."),
    }];
    lines.extend(page.iter().map(FileLink::to_string));
    let next = offset + page.len();
    if next < total {
        structured["next_offset"] = json!(next);
        lines.push(format!("[{} more: call again with offset {next}]", total - next));
    }
    Ok(Reply::new(lines.join("\n"), structured))
}
