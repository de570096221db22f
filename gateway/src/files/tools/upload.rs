//! `upload_file`.

use bytes::Bytes;
use futures::stream;
use jiff::Timestamp;
use rmcp::model::ToolAnnotations;
use sandglass_crds::MIB;
use serde_json::json;

use super::file_property;
use crate::{
    files::{
        Files, MAX_CONVERSATION_CHARS, check_conversation, content, file_name,
        link::{UPLOAD_LINK_LIFE, UploadGrant},
        new_conversation_id,
        save::Upload,
        workspace,
    },
    json::excerpt,
    tools::{Arguments, Call, Definition, Offer, Reply, Schema, Tool, ToolError, schema},
};

pub const TOOL: Tool = Tool { name: "upload_file", define, call: |call| Box::pin(upload(call)) };

fn define(offer: &Offer) -> Option<Definition> {
    let limits = &offer.settings.limits;
    offer.store.then(|| Definition {
        title: "Upload a file",
        description: format!(
            "Puts a file in a conversation's /data, where code run with the same conversation_id finds it. \
             Replaces a file of the same name. Send `text` or `content`, up to {} MiB. For a file that only the \
             user has, such as a spreadsheet, send neither: you get a link to give them, where they can upload \
             up to {} MiB.",
            limits.tool_upload_mb, limits.put_upload_mb
        ),
        input: Schema::new()
            .optional(
                "filename",
                schema::string(
                    "The path within /data, such as `sales.csv`. Required with `text` or `content`. A link \
                     without it takes any files, under their own names.",
                ),
            )
            .optional("text", schema::string("The content of a text file, as it is."))
            .optional("content", schema::string("The content of any file, in base64."))
            .optional(
                "conversation_id",
                schema::string("The id that an earlier result gave. Omit it to start a conversation; never invent one."),
            ),
        output: Schema::new()
            .required("success", schema::boolean("Whether the file was stored, or the link made."))
            .required("message", schema::string("What happened."))
            .required("conversation_id", schema::string("Pass this to later calls."))
            .optional("file", file_property())
            .optional("upload_url", schema::string("Where the user can upload, when no content was sent."))
            .optional("expires_at", schema::string("When that link stops working, in RFC 3339.")),
        annotations: ToolAnnotations::new().read_only(false).destructive(true).open_world(false),
    })
}

async fn upload(call: Call) -> Result<Reply, ToolError> {
    let reply = store_or_link(&call).await;
    if !call.app.settings.gateway.list_all_tools {
        return reply;
    }
    // Clients of other servers parse the text as JSON, also after a failure.
    Ok(match reply {
        Ok(reply) => Reply::json(reply.structured),
        Err(error) => {
            let conversation = call.arguments.text("conversation_id").ok().flatten().unwrap_or_default();
            let conversation = excerpt(&conversation, MAX_CONVERSATION_CHARS);
            let failure =
                json!({"success": false, "message": error.to_string(), "conversation_id": conversation});
            Reply { is_error: true, ..Reply::json(failure) }
        }
    })
}

async fn store_or_link(call: &Call) -> Result<Reply, ToolError> {
    let files = Files::of(&call.app)?;
    let conversation = call.arguments.text("conversation_id")?.map_or_else(new_conversation_id, Into::into);
    check_conversation(&conversation)?;
    let (id, storage_mb) = (workspace(&call.caller, &conversation), files.storage_mb(&call.caller));
    let name = call.arguments.text("filename")?.map(|name| file_name(&name)).transpose()?;

    let Some(content) = content_of(&call.arguments)? else {
        let expires = Timestamp::now() + UPLOAD_LINK_LIFE;
        return Ok(link_reply(files, call, &conversation, &UploadGrant { id, storage_mb, expires, name }));
    };
    let name = name.ok_or_else(|| ToolError::new("`filename` is required: the file's path within /data."))?;
    let (size, limit) = (content.len() as u64, files.limits.tool_upload_mb);
    if size > u64::from(limit) * MIB {
        return Err(ToolError::new(format!(
            "The file has {size} bytes, and upload_file takes at most {limit} MiB. Call it without content to get \
             a link that takes {} MiB.",
            files.limits.put_upload_mb
        )));
    }
    let saved =
        files.save(Upload { id, storage_mb, name, size: Some(size) }, stream::iter([Ok(content)])).await?;
    let (file, receipt) = files.receipt(&saved, &call.base_url, &conversation);
    let first = if saved.is_first { " It is the first file of a new conversation." } else { "" };
    let text = format!(
        "{}{first}\nconversation_id: {conversation} (pass it to later calls)\nurl: {}",
        saved.message, file.url
    );
    Ok(Reply::new(text, receipt))
}

/// `None` asks for a link. One empty string is an empty file; two are a client that fills in every option.
fn content_of(arguments: &Arguments) -> Result<Option<Bytes>, ToolError> {
    if arguments.text("path")?.is_some() {
        return Err(ToolError::new(
            "`path` works only through `kubectl sandglass mcp`, since this server cannot see your files. Send \
             `text` or `content`, or neither to get an upload link.",
        ));
    }
    match (arguments.text_or_empty("content")?.as_deref(), arguments.text_or_empty("text")?.as_deref()) {
        (None, None) | (Some(""), Some("")) => Ok(None),
        (Some(encoded), None | Some("")) => Ok(Some(content::decode(encoded)?.into())),
        (None | Some(""), Some(text)) => Ok(Some(Bytes::copy_from_slice(text.as_bytes()))),
        (Some(_), Some(_)) => Err(ToolError::new("Send either `content` or `text`, not both.")),
    }
}

fn link_reply(files: &Files, call: &Call, conversation: &str, grant: &UploadGrant) -> Reply {
    let url = grant.url(files.store.links(), &call.base_url);
    let message = format!(
        "Nothing is stored yet. Ask the user to open {url} in a browser, or to run `curl -T FILE` with it. It works \
         for {} minutes and takes up to {} MiB. When they are done, list_files shows what arrived.",
        UPLOAD_LINK_LIFE.as_secs() / 60,
        files.limits.put_upload_mb
    );
    Reply::new(
        format!("{message}\nconversation_id: {conversation} (pass it to later calls)"),
        json!({
            "success": true,
            "message": message,
            "conversation_id": conversation,
            "upload_url": url,
            "expires_at": format!("{:.0}", grant.expires),
        }),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_is_told_from_unused_options() {
        for (arguments, expected) in [
            (r#"{"text": "QUJD"}"#, Some("QUJD")),
            (r#"{"content": "QUJD", "text": "", "path": ""}"#, Some("ABC")),
            (r#"{"content": "", "text": " "}"#, Some(" ")),
            (r#"{"content": ""}"#, Some("")),
            (r#"{"content": null, "text": ""}"#, Some("")),
            (r#"{"content": "", "text": ""}"#, None),
            ("{}", None),
        ] {
            assert_eq!(
                content_of(&Arguments::of(arguments)).unwrap(),
                expected.map(Bytes::from),
                "{arguments}"
            );
        }
        for arguments in [r#"{"content": "QUJD", "text": "ABC"}"#, r#"{"path": "a.csv"}"#] {
            assert!(content_of(&Arguments::of(arguments)).is_err(), "{arguments}");
        }
    }
}
