//! `delete_file`.

use rmcp::model::ToolAnnotations;
use sandglass_core::{Error, Offer};
use schemars::JsonSchema;
use serde::Serialize;

use crate::mcp::tools::tool::{Call, Definition, Reply, Tool};
use crate::wire::{
    input::{Text, input},
    schema::Schema,
};

pub const TOOL: Tool = Tool {
    name: "delete_file",
    define,
    call: |call| Box::pin(delete(call)),
};

input! {
    struct Input<'a> {
        /// The id that an earlier result gave.
        conversation_id: Text<'a>,
        /// The path of the file or folder within /data.
        filename: Text<'a>,
        /// Deletes a folder with everything in it.
        recursive: bool,
    }
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// Whether it was deleted.
    success: bool,
    /// What happened.
    message: String,
}

fn define(offer: &Offer) -> Option<Definition> {
    offer.store.then(|| Definition {
        title: "Delete a file",
        description:
            "Deletes one file from a conversation's /data, or with `recursive` a folder. Download links to \
                      them stop working. Of a symbolic link, only the link is deleted."
                .into(),
        input: Input::schema(),
        output: Schema::of::<Output>(),
        annotations: ToolAnnotations::new()
            .read_only(false)
            .destructive(true)
            .idempotent(true)
            .open_world(false),
    })
}

async fn delete(call: Call) -> Result<Reply, Error> {
    let Input {
        conversation_id,
        filename,
        recursive,
    } = Input::read(&call.arguments)?;
    let message = call
        .app
        .workspaces()?
        .delete(&call.requester, &conversation_id, &filename, recursive)
        .await?;
    Ok(Reply::new(
        message.clone(),
        &Output {
            success: true,
            message,
        },
    ))
}
