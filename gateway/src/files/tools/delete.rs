//! `delete_file`.

use rmcp::model::ToolAnnotations;
use sandglass_store::Quota;
use serde_json::json;

use super::{conversation_input, filename_property, open, required_filename};
use crate::{
    files::Failure,
    tools::{Call, Definition, Offer, Reply, Schema, Tool, ToolError, schema},
};

pub const TOOL: Tool = Tool { name: "delete_file", define, call: |call| Box::pin(delete(call)) };

fn define(offer: &Offer) -> Option<Definition> {
    offer.store.then(|| Definition {
        title: "Delete a file",
        description: "Deletes one file from a conversation's /data. Its download link stops working.".into(),
        input: conversation_input().required("filename", filename_property()),
        output: Schema::new()
            .required("success", schema::boolean("Whether the file was deleted."))
            .required("message", schema::string("What happened.")),
        annotations: ToolAnnotations::new()
            .read_only(false)
            .destructive(true)
            .idempotent(true)
            .open_world(false),
    })
}

async fn delete(call: Call) -> Result<Reply, ToolError> {
    let name = required_filename(&call)?;
    let (files, snapshot) = open(&call).await?;
    if !snapshot.files().contains_key(&name) {
        return Err(Failure::no_such_file(&snapshot, &name).into());
    }
    let mut transaction =
        files.store.begin(&snapshot, Quota::new(&files.limits, files.storage_mb(&call.caller)));
    transaction.remove(name.clone());
    transaction.commit().await.map_err(Failure::from)?;
    let message = format!("Deleted /data/{name}.");
    Ok(Reply::new(&message, json!({"success": true, "message": message})))
}
