//! `upload_file`.

use bytes::Bytes;
use futures::stream;
use rmcp::model::ToolAnnotations;
use sandglass_core::{
    Error, Offer, Requester, excerpt,
    workspaces::{
        MAX_CONVERSATION_CHARS, UPLOAD_LINK_LIFE, UploadLink, Workspaces, new_conversation_id,
    },
};
use sandglass_crds::MIB;
use schemars::JsonSchema;
use serde::Serialize;

use super::content;
use crate::mcp::tools::tool::{Call, Definition, Reply, Tool};
use crate::wire::entry::FileEntry;
use crate::wire::{
    input::{Text, Verbatim, input},
    schema::Schema,
};

pub const TOOL: Tool = Tool {
    name: "upload_file",
    define,
    call: |call| Box::pin(upload(call)),
};

input! {
    struct Input<'a> {
        /// The path within /data, such as `sales.csv`. Required with `text` or `content`. A link without it
        /// takes any files, under their own names.
        filename: Option<Text<'a>>,
        /// The content of a text file, as it is.
        text: Option<Verbatim<'a>>,
        /// The content of any file, in base64.
        content: Option<Verbatim<'a>>,
        /// The id that an earlier result gave. Omit it to start a conversation; never invent one.
        conversation_id: Option<Text<'a>>,
        // The stdio bridge adds this argument, and replaces it with the file's content.
        path: Option<Text<'a>>,
    }
}

#[derive(Serialize, JsonSchema, Default)]
struct Output {
    /// Whether the file was stored, or the link made.
    success: bool,
    /// What happened.
    message: String,
    /// Pass this to later calls.
    conversation_id: String,
    /// A file in the conversation.
    file: Option<FileEntry>,
    /// Where the user can upload, when no content was sent.
    upload_url: Option<String>,
    /// When that link stops working, in RFC 3339.
    expires_at: Option<String>,
}

fn define(offer: &Offer) -> Option<Definition> {
    let limits = &offer.settings.limits;
    offer.store.then(|| Definition {
        title: "Upload a file",
        description: format!(
            "Puts a file in a conversation's /data, where code run in the same conversation finds it. \
             Replaces a file of the same name. Send `text` or `content`, up to {} MiB. For a file that only the \
             user has, such as a spreadsheet, send neither: you get a link to give them, where they can upload \
             up to {} MiB.",
            limits.tool_upload_mb, limits.put_upload_mb
        ),
        input: Input::schema(),
        output: Schema::of::<Output>(),
        annotations: ToolAnnotations::new().read_only(false).destructive(true).open_world(false),
    })
}

async fn upload(call: Call) -> Result<Reply, Error> {
    let wants_json_text = call.wants_json_text();
    let Call {
        app,
        requester,
        arguments,
        ..
    } = call;
    let reply =
        async { store_or_link(app.workspaces()?, &requester, Input::read(&arguments)?).await }
            .await;
    if !wants_json_text {
        return reply;
    }
    // Clients of other servers parse the text as JSON, also after a failure.
    Ok(match reply {
        Ok(reply) => reply.with_json_text(),
        Err(error) => {
            let given = arguments
                .text("conversation_id")
                .ok()
                .flatten()
                .unwrap_or_default();
            let conversation_id = excerpt(&given, MAX_CONVERSATION_CHARS);
            Reply {
                is_error: true,
                ..Reply::json(&Output {
                    message: error.message,
                    conversation_id,
                    ..Output::default()
                })
            }
        }
    })
}

async fn store_or_link(
    workspaces: &Workspaces,
    requester: &Requester,
    input: Input<'_>,
) -> Result<Reply, Error> {
    let conversation_id = input
        .conversation_id
        .as_deref()
        .map_or_else(new_conversation_id, Into::into);
    let reminder = format!("conversation_id: {conversation_id} (pass it to later calls)");
    let limits = &workspaces.limits;

    let Some(content) = input.bytes()? else {
        let UploadLink { url, expires } = workspaces
            .upload_link(requester, &conversation_id, input.filename.as_deref())
            .await?;
        let message = format!(
            "Nothing is stored yet. Ask the user to open {url} in a browser, or to run `curl -T FILE` with it. It \
             works for {} minutes and takes up to {} MiB. When they are done, list_files shows what arrived.",
            UPLOAD_LINK_LIFE.as_secs() / 60,
            limits.put_upload_mb
        );
        let (text, expires_at) = (
            format!("{message}\n{reminder}"),
            Some(format!("{expires:.0}")),
        );
        return Ok(Reply::new(
            text,
            &Output {
                success: true,
                message,
                conversation_id,
                file: None,
                upload_url: Some(url),
                expires_at,
            },
        ));
    };
    // Text with escapes is a second copy of the content, and the save may wait for its turn.
    drop((input.text, input.content));
    let name = input
        .filename
        .ok_or_else(|| Error::invalid("`filename` is required: the file's path within /data."))?;
    let upload = workspaces.upload(requester, &conversation_id, &name)?;
    let size = content.len() as u64;
    if size > u64::from(limits.tool_upload_mb) * MIB {
        return Err(Error::invalid(format!(
            "The file has {size} bytes, and upload_file takes at most {} MiB. Call it without content to get a link \
             that takes {} MiB.",
            limits.tool_upload_mb, limits.put_upload_mb
        )));
    }
    let saved = workspaces
        .save(upload, Some(size), stream::iter([Ok(content)]))
        .await?;
    let file = workspaces.link_to(&saved, &requester.base_url);
    let first = if saved.is_first {
        " It is the first file of a new conversation."
    } else {
        ""
    };
    let text = format!("{}{first}\n{reminder}\nurl: {}", saved.message, file.url);
    Ok(Reply::new(
        text,
        &Output {
            success: true,
            message: saved.message,
            conversation_id,
            file: Some((&file).into()),
            ..Output::default()
        },
    ))
}

impl Input<'_> {
    /// `None` asks for a link. One empty string is an empty file; two are a client that fills in every option.
    fn bytes(&self) -> Result<Option<Bytes>, Error> {
        if self.path.is_some() {
            return Err(Error::invalid(
                "`path` works only through `kubectl sandglass mcp`, since this server cannot see your files. Send \
                 `text` or `content`, or neither to get an upload link.",
            ));
        }
        let [encoded, text] =
            [&self.content, &self.text].map(|given| given.as_ref().map(|given| &*given.0));
        match (encoded, text) {
            (None, None) | (Some(""), Some("")) => Ok(None),
            (Some(encoded), None | Some("")) => Ok(Some(content::decode(encoded)?.into())),
            (None | Some(""), Some(text)) => Ok(Some(Bytes::copy_from_slice(text.as_bytes()))),
            (Some(_), Some(_)) => Err(Error::invalid("Send either `content` or `text`, not both.")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::arguments::Arguments;

    fn content_of(arguments: &str) -> Result<Option<Bytes>, Error> {
        Input::read(&Arguments::of(arguments))?.bytes()
    }

    #[test]
    fn content_is_told_from_unused_options() {
        for (arguments, expected) in [
            (r#"{"text": "QUJD"}"#, Some("QUJD")),
            (
                r#"{"content": "QUJD", "text": "", "path": ""}"#,
                Some("ABC"),
            ),
            (r#"{"content": "", "text": " "}"#, Some(" ")),
            (r#"{"content": ""}"#, Some("")),
            (r#"{"content": null, "text": ""}"#, Some("")),
            (r#"{"content": "", "text": ""}"#, None),
            ("{}", None),
        ] {
            assert_eq!(
                content_of(arguments).unwrap(),
                expected.map(Bytes::from),
                "{arguments}"
            );
        }
        for arguments in [
            r#"{"content": "QUJD", "text": "ABC"}"#,
            r#"{"path": "a.csv"}"#,
        ] {
            assert!(content_of(arguments).is_err(), "{arguments}");
        }
    }
}
