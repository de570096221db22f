//! The tools that work on a workspace without running code.

mod delete;
mod edit;
mod list;
mod read;
mod upload;

use sandglass_crds::FileName;
use sandglass_store::Snapshot;
use serde_json::Value;

use super::{Files, check_conversation, file_name, workspace};
use crate::tools::{Call, Schema, Tool, ToolError, schema};

pub const TOOLS: &[Tool] = &[upload::TOOL, list::TOOL, read::TOOL, edit::TOOL, delete::TOOL];

/// The workspace that a call names.
async fn open(call: &Call) -> Result<(&Files, Snapshot), ToolError> {
    let files = Files::of(&call.app)?;
    let conversation =
        call.arguments.required_text("conversation_id", "the id that an earlier result gave")?;
    check_conversation(&conversation)?;
    Ok((files, files.visit(workspace(&call.caller, &conversation)).await?))
}

fn required_filename(call: &Call) -> Result<FileName, ToolError> {
    Ok(file_name(&call.arguments.required_text("filename", "a name that list_files shows")?)?)
}

/// A folder's name, with or without a final slash. `None` is the workspace itself.
fn folder_name(path: &str) -> Result<Option<FileName>, ToolError> {
    let path = path.trim_end_matches("/.").trim_end_matches('/');
    if matches!(path, "" | ".") || FileName::ROOTS.iter().any(|root| root.trim_end_matches('/') == path) {
        return Ok(None);
    }
    Ok(Some(file_name(path)?))
}

fn conversation_input() -> Schema {
    Schema::new().required("conversation_id", schema::string("The id that an earlier result gave."))
}

fn filename_property() -> Value {
    schema::string("The file's path within /data, such as `out/chart.png`.")
}

fn file_property() -> Value {
    file_schema().described("A file in the conversation.")
}

fn file_schema() -> Schema {
    Schema::new()
        .required("name", schema::string("Its path within /data."))
        .required("url", schema::string("A download link that needs no token."))
        .required("size", schema::integer("In bytes."))
        .required("mimeType", schema::string("Its type, going by its name."))
}
