//! `edit_file`.

use rmcp::model::ToolAnnotations;
use sandglass_core::{
    Error, Offer,
    workspaces::{EditReport, EditRequest, MAX_EDIT_BYTES},
};
use sandglass_crds::MIB;
use schemars::JsonSchema;
use serde::Serialize;

use crate::mcp::tools::tool::{Call, Definition, Reply, Tool};
use crate::wire::entry::FileEntry;
use crate::wire::{
    input::{Text, Verbatim, input},
    schema::Schema,
};

pub const TOOL: Tool = Tool {
    name: "edit_file",
    define,
    call: |call| Box::pin(edit(call)),
};

input! {
    struct Input<'a> {
        /// The id that an earlier result gave.
        conversation_id: Text<'a>,
        /// The file's path within /data, such as `out/chart.png`.
        filename: Text<'a>,
        /// The exact text to replace, with enough around it that it occurs only once.
        old_text: Verbatim<'a>,
        /// What to put in its place. An empty string deletes it.
        new_text: Verbatim<'a>,
        /// Replaces every occurrence.
        replace_all: bool,
    }
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// Whether the file was changed.
    success: bool,
    /// What happened.
    message: String,
    /// How many occurrences were replaced.
    replacements: usize,
    /// The changed lines and their neighbours, numbered.
    excerpt: String,
    /// A file in the conversation.
    file: FileEntry,
}

fn define(offer: &Offer) -> Option<Definition> {
    offer.store.then(|| Definition {
        title: "Edit a file",
        description: format!(
            "Replaces text in a file of a conversation's /data without running code, and shows the changed lines. \
             Line ends, encoding and mode stay as they are. The file may have up to {} MiB.",
            MAX_EDIT_BYTES / MIB
        ),
        input: Input::schema(),
        output: Schema::of::<Output>(),
        annotations: ToolAnnotations::new().read_only(false).destructive(true).idempotent(false).open_world(false),
    })
}

async fn edit(call: Call) -> Result<Reply, Error> {
    let input = Input::read(&call.arguments)?;
    let request = EditRequest {
        filename: &input.filename,
        old_text: &input.old_text.0,
        new_text: &input.new_text.0,
        replace_all: input.replace_all,
    };
    let EditReport {
        file,
        replacements,
        excerpt,
    } = call
        .app
        .workspaces()?
        .edit(&call.requester, &input.conversation_id, request)
        .await?;

    let plural = if replacements == 1 { "" } else { "s" };
    let message = format!(
        "Edited /data/{}: {replacements} replacement{plural}.",
        file.name
    );
    let text = format!("{message}\n{file}\n\n{excerpt}");
    Ok(Reply::new(
        text,
        &Output {
            success: true,
            message,
            replacements,
            excerpt,
            file: (&file).into(),
        },
    ))
}
