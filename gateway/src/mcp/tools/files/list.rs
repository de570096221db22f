//! `list_files`.

use rmcp::model::ToolAnnotations;
use sandglass_core::{
    Error, Offer,
    workspaces::{FileLink, ListRequest, Listing, folder_line},
};

use crate::mcp::tools::tool::{Call, Definition, Reply, Tool};
use crate::wire::{
    file_list::FileList,
    input::{Text, input},
    schema::Schema,
};

pub const TOOL: Tool = Tool {
    name: "list_files",
    define,
    call: |call| Box::pin(list(call)),
};

input! {
    struct Input<'a> {
        /// The id that an earlier result gave.
        conversation_id: Text<'a>,
        /// Lists only what is in this folder, at any depth.
        folder: Option<Text<'a>>,
        /// Lists only files that match this glob: `*.csv` at any depth, or a path such as `src/**/*.py`.
        pattern: Option<Text<'a>>,
        /// To go on with a long list: the last result's `next_offset`.
        offset: Option<u64>,
    }
}

fn define(offer: &Offer) -> Option<Definition> {
    offer.store.then(|| Definition {
        title: "List files",
        description:
            "Lists the files in a conversation's /data by name, with sizes and download links. A large \
                      folder, or one like .git, is one line until you name it as `folder`."
                .into(),
        input: Input::schema(),
        output: Schema::of::<FileList>(),
        annotations: ToolAnnotations::new().read_only(true).open_world(false),
    })
}

async fn list(call: Call) -> Result<Reply, Error> {
    let input = Input::read(&call.arguments)?;
    let request = ListRequest {
        folder: input.folder.as_deref(),
        pattern: input.pattern.as_deref(),
        offset: input.offset.unwrap_or(0) as usize,
    };
    let listing = call
        .app
        .workspaces()?
        .list(&call.requester, &input.conversation_id, request)
        .await?;
    let output = FileList::of(&listing);
    Ok(Reply::new(text(&listing, input.pattern.is_some()), &output))
}

fn text(listing: &Listing, has_pattern: bool) -> String {
    let mut lines = Vec::new();
    if !listing.has_expired {
        lines.push(heading(listing, has_pattern));
    }
    lines.extend(listing.notice.clone());
    lines.extend(listing.files.iter().map(FileLink::to_string));
    if !listing.folders.is_empty() {
        lines.push("Folders, whose files you can list with `folder` or `pattern`:".to_owned());
        lines.extend(listing.folders.iter().map(folder_line));
    }
    if listing.more_folders > 0 {
        lines.push(format!("[{} more folders]", listing.more_folders));
    }
    if let Some(next) = listing.next_offset {
        lines.push(format!(
            "[{} more: call again with offset {next}]",
            listing.total - next
        ));
    }
    lines.join("\n")
}

fn heading(
    Listing {
        folder,
        total,
        total_bytes,
        ..
    }: &Listing,
    has_pattern: bool,
) -> String {
    let place = folder
        .as_ref()
        .map_or_else(|| "/data".to_owned(), |folder| format!("/data/{folder}"));
    match (total, has_pattern) {
        (0, false) if folder.is_none() => "This conversation has no files.".to_owned(),
        (0, true) => format!("No file in {place} matches `pattern`."),
        (_, true) => {
            format!("Matching files in {place}: {total}, with {total_bytes} bytes in all.")
        }
        (_, false) => format!("Files in {place}: {total}, with {total_bytes} bytes in all."),
    }
}
