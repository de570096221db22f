//! `edit_file`.

use std::{sync::Arc, time::Duration};

use rmcp::model::ToolAnnotations;
use sandglass_crds::{FileName, MIB};
use sandglass_store::{Area, Error, NewFile, Quota, Snapshot};
use serde_json::json;

use super::{conversation_input, file_property, filename_property, open, required_filename};
use crate::{
    files::{
        Failure, FileLink, Files,
        edit::{Edit, EditError, MAX_EDIT_BYTES},
        save::modified_after,
    },
    tools::{Call, Definition, Offer, Reply, Schema, Tool, ToolError, schema},
};

/// How often an edit starts again because another call changed the file first.
const ATTEMPTS: u32 = 40;

pub const TOOL: Tool = Tool { name: "edit_file", define, call: |call| Box::pin(edit(call)) };

fn define(offer: &Offer) -> Option<Definition> {
    offer.store.then(|| Definition {
        title: "Edit a file",
        description: format!(
            "Replaces text in a file of a conversation's /data without running code, and shows the changed lines. \
             Line ends, encoding and mode stay as they are. The file may have up to {} MiB.",
            MAX_EDIT_BYTES / MIB
        ),
        input: conversation_input()
            .required("filename", filename_property())
            .required(
                "old_text",
                schema::string("The exact text to replace, with enough around it that it occurs only once."),
            )
            .required("new_text", schema::string("What to put in its place. An empty string deletes it."))
            .optional("replace_all", schema::boolean("Replaces every occurrence.")),
        output: Schema::new()
            .required("success", schema::boolean("Whether the file was changed."))
            .required("message", schema::string("What happened."))
            .required("replacements", schema::integer("How many occurrences were replaced."))
            .required("excerpt", schema::string("The changed lines and their neighbours, numbered."))
            .required("file", file_property()),
        annotations: ToolAnnotations::new().read_only(false).destructive(true).idempotent(false).open_world(false),
    })
}

async fn edit(call: Call) -> Result<Reply, ToolError> {
    let name = required_filename(&call)?;
    let text = |argument: &str| {
        let text = call.arguments.text_or_empty(argument)?;
        text.ok_or_else(|| ToolError::new(format!("`{argument}` is required.")))
    };
    let edit = Edit::new(&text("old_text")?, &text("new_text")?, call.arguments.flag("replace_all")?);
    let edit = Arc::new(edit.map_err(|error| unchanged(&name, &error))?);
    for attempt in 1..=ATTEMPTS {
        let (files, snapshot) = open(&call).await?;
        if let Some(reply) = try_once(&call, files, snapshot, &name, edit.clone()).await? {
            return Ok(reply);
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(0..=u64::from(attempt) * 20))).await;
    }
    Err(Failure::from(Error::Conflict).into())
}

/// Gives `None` if the file has changed since `snapshot`, and nothing was written.
async fn try_once(
    call: &Call,
    files: &Files,
    snapshot: Snapshot,
    name: &FileName,
    edit: Arc<Edit>,
) -> Result<Option<Reply>, ToolError> {
    let (name, file) = files.find(&snapshot, name).await?;
    if file.size > MAX_EDIT_BYTES {
        return Err(unchanged(&name, &EditError::TooLarge));
    }
    let snapshot = snapshot.narrowed_to(&name);
    // With `replace_all`, a small file can grow to the limit.
    let memory = files.reserve_for_text(if edit.may_multiply() { MAX_EDIT_BYTES } else { file.size }).await?;
    let content = files.store.read_to_vec(&snapshot, &file, 0..file.size).await.map_err(Failure::from)?;
    let edited = memory.run(move || edit.apply(content)).await?.map_err(|error| unchanged(&name, &error))?;

    let size = edited.content.len() as u64;
    let mut transaction =
        files.store.begin(&snapshot, Quota::new(&files.limits, files.storage_mb(&call.caller)));
    transaction.require_unchanged(name.clone());
    let written = async {
        transaction.start_file(NewFile {
            modified: modified_after(Some(&file)),
            executable: file.executable,
            ..NewFile::new(Area::Files, name.clone(), Some(size))
        })?;
        transaction.write(&edited.content).await?;
        transaction.finish_file().await?;
        transaction.commit().await
    };
    match written.await {
        Err(Error::Conflict) => return Ok(None),
        other => other.map_err(Failure::from)?,
    };

    let (count, excerpt) = (edited.replacements, edited.excerpt);
    let message = format!("Edited /data/{name}: {count} replacement{}.", if count == 1 { "" } else { "s" });
    let link =
        FileLink::new(&files.folder_url(&call.base_url, snapshot.id(), Area::Files), name.as_str(), size);
    let structured =
        json!({"success": true, "message": message, "replacements": count, "excerpt": excerpt, "file": link});
    Ok(Some(Reply::new(format!("{message}\n{link}\n\n{excerpt}"), structured)))
}

fn unchanged(name: &FileName, cause: &EditError) -> ToolError {
    ToolError::new(format!("\"{name}\" was not changed. {cause}"))
}
