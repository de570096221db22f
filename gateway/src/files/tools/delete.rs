//! `delete_file`.

use rmcp::model::ToolAnnotations;
use sandglass_store::Quota;
use serde_json::json;

use super::{conversation_input, folder_name, open, required_filename};
use crate::{
    files::Failure,
    tools::{Call, Definition, Offer, Reply, Schema, Tool, ToolError, schema},
};

pub const TOOL: Tool = Tool { name: "delete_file", define, call: |call| Box::pin(delete(call)) };

fn define(offer: &Offer) -> Option<Definition> {
    offer.store.then(|| Definition {
        title: "Delete a file",
        description:
            "Deletes one file from a conversation's /data, or with `recursive` a folder. Download links to \
                      them stop working. Of a symbolic link, only the link is deleted."
                .into(),
        input: conversation_input()
            .required("filename", schema::string("The path of the file or folder within /data."))
            .optional("recursive", schema::boolean("Deletes a folder with everything in it.")),
        output: Schema::new()
            .required("success", schema::boolean("Whether it was deleted."))
            .required("message", schema::string("What happened.")),
        annotations: ToolAnnotations::new()
            .read_only(false)
            .destructive(true)
            .idempotent(true)
            .open_world(false),
    })
}

async fn delete(call: Call) -> Result<Reply, ToolError> {
    let is_recursive = call.arguments.flag("recursive")?;
    let name = match call.arguments.text("filename")?.filter(|_| is_recursive) {
        Some(path) => folder_name(&path)?.ok_or_else(|| {
            ToolError::new(
                "/data itself cannot be deleted. Name a file or folder in it, or start a new conversation.",
            )
        })?,
        None => required_filename(&call)?,
    };
    let (files, snapshot) = open(&call).await?;
    let name = snapshot.resolve_folders(&name).map_err(Failure::from)?;
    let mut transaction =
        files.store.begin(&snapshot, Quota::new(&files.limits, files.storage_mb(&call.caller)));

    let message = if snapshot.files().contains_key(&name) {
        transaction.remove(name.clone());
        format!("Deleted /data/{name}.")
    } else if !snapshot.is_folder(name.as_str()) {
        return Err(files
            .with_advice(Failure::no_such_file(&snapshot, &name), &snapshot, &name)
            .await
            .into());
    } else if is_recursive {
        let mut count = 0;
        for (inside, _) in snapshot.files_in(Some(&name)) {
            transaction.remove(inside.clone());
            count += 1;
        }
        let kept = snapshot.directories().iter().filter(|folder| **folder != name && !name.contains(folder));
        transaction.set_directories(kept.cloned());
        format!("Deleted the folder /data/{name}, with {count} file{}.", if count == 1 { "" } else { "s" })
    } else {
        let cause = Failure::is_a_folder(&name).message;
        return Err(ToolError::new(format!("{cause} To delete it with everything in it, set `recursive`.")));
    };
    transaction.commit().await.map_err(Failure::from)?;
    Ok(Reply::new(&message, json!({"success": true, "message": message})))
}
