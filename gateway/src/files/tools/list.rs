//! `list_files`.

use rmcp::model::ToolAnnotations;
use sandglass_crds::FileName;
use sandglass_store::{Area, Snapshot};
use serde_json::json;

use super::{conversation_input, file_schema, folder_name, open};
use crate::{
    files::{
        Failure, FileLink, Files, folder_line, folders_schema,
        lookup::NEW_CONVERSATION,
        overview::{Entry, Overview},
        pattern::Pattern,
    },
    tools::{Call, Definition, Offer, Reply, Schema, Tool, ToolError, schema},
};

/// A page ends when its links pass this size, which keeps it within what clients accept from a tool.
const PAGE_BYTES: usize = 24_000;
/// The part of the first page that summarised folders may take.
const FOLDER_BYTES: usize = 4000;

pub const TOOL: Tool = Tool { name: "list_files", define, call: |call| Box::pin(list(call)) };

fn define(offer: &Offer) -> Option<Definition> {
    let pattern =
        "Lists only files that match this glob: `*.csv` at any depth, or a path such as `src/**/*.py`.";
    let file = file_schema().optional("link", schema::string("Present for a symbolic link: its target."));
    offer.store.then(|| Definition {
        title: "List files",
        description:
            "Lists the files in a conversation's /data by name, with sizes and download links. A large \
                      folder, or one like .git, is one line until you name it as `folder`."
                .into(),
        input: conversation_input()
            .optional("folder", schema::string("Lists only what is in this folder, at any depth."))
            .optional("pattern", schema::string(pattern))
            .optional(
                "offset",
                schema::integer("To go on with a long list: the last result's `next_offset`."),
            ),
        output: Schema::new()
            .required("files", schema::array("The files, or a page of them.", file.described("A file.")))
            .optional("folders", folders_schema("On the first page: folders whose files come last."))
            .required("total", schema::integer("How many files there are on all pages."))
            .required("total_bytes", schema::integer("Their size."))
            .optional("next_offset", schema::integer("Present when there are more."))
            .optional("message", schema::string("Present when the conversation is new, or has expired.")),
        annotations: ToolAnnotations::new().read_only(true).open_world(false),
    })
}

/// What a call asks to see.
struct Query {
    folder: Option<FileName>,
    pattern: Option<Pattern>,
    offset: usize,
}

async fn list(call: Call) -> Result<Reply, ToolError> {
    let offset = call.arguments.count("offset")?.unwrap_or(0) as usize;
    let folder = call.arguments.text("folder")?.map(|path| folder_name(&path)).transpose()?.flatten();
    let pattern = call.arguments.text("pattern")?.map(|text| Pattern::new(&text)).transpose()?;
    let (files, snapshot) = open(&call).await?;
    let folder = match folder {
        Some(name) => find_folder(files, &snapshot, &name).await?,
        None => None,
    };
    let url = files.folder_url(&call.base_url, snapshot.id(), Area::Files);
    let query = Query { folder, pattern, offset };
    Ok(files.reserve_for_text(0).await?.run(move || query.answer(&snapshot, &url)).await?)
}

async fn find_folder(
    files: &Files,
    snapshot: &Snapshot,
    name: &FileName,
) -> Result<Option<FileName>, Failure> {
    let failure = match snapshot.resolve(name)? {
        Some(found) if snapshot.files().contains_key(&found) => {
            Failure::bad_request(format!("\"{name}\" is a file, not a folder. read_file shows it."))
        }
        Some(found) if !snapshot.is_folder(found.as_str()) => Failure::missing(snapshot, "folder", name),
        found => return Ok(found),
    };
    Err(files.with_advice(failure, snapshot, name).await)
}

impl Query {
    fn answer(&self, snapshot: &Snapshot, url: &str) -> Reply {
        let folder = self.folder.as_ref();
        let is_wanted = |(name, _): &Entry| self.pattern.as_ref().is_none_or(|it| it.matches(name, folder));
        let entries: Vec<_> = snapshot.files_in(folder).filter(is_wanted).collect();
        let (total, bytes) = (entries.len(), entries.iter().map(|(_, file)| file.size).sum::<u64>());
        let Overview { listed, mut folders, summarised } = match self.pattern {
            Some(_) => Overview { listed: entries, ..Overview::default() },
            None => Overview::new(&entries, folder),
        };

        // Paging reaches every file, but a page that starts before the summarised ones stops short of them.
        // It holds at least one file, so that `next_offset` always advances.
        let end = if self.offset < listed.len().max(1) { listed.len().max(1) } else { total };
        let wanted = listed.iter().chain(&summarised).take(end).skip(self.offset);
        let mut used = 0;
        let fits = |link: &FileLink| {
            used += link.name.len()
                + link.url.len()
                + link.mime_type.len()
                + link.link.as_ref().map_or(0, String::len);
            used <= PAGE_BYTES
        };
        let page: Vec<_> =
            wanted.map(|(name, file)| FileLink::of(url, name, file)).take_while(fits).collect();

        let mut structured = json!({"files": page, "total": total, "total_bytes": bytes});
        let notice =
            snapshot.expiry_notice().or((snapshot.version() == 0).then(|| NEW_CONVERSATION.to_owned()));
        let mut lines = Vec::from_iter(snapshot.expired().is_none().then(|| self.heading(total, bytes)));
        if let Some(notice) = notice {
            structured["message"] = json!(notice);
            lines.push(notice);
        }
        lines.extend(page.iter().map(FileLink::to_string));
        if self.offset == 0 && !folders.is_empty() {
            let (count, mut used) = (folders.len(), 0);
            folders.retain(|folder| {
                used += folder_line(folder).len();
                used <= FOLDER_BYTES
            });
            lines.push("Folders, whose files you can list with `folder` or `pattern`:".to_owned());
            lines.extend(folders.iter().map(folder_line));
            lines
                .extend((count > folders.len()).then(|| format!("[{} more folders]", count - folders.len())));
            structured["folders"] = json!(folders);
        }
        let next = self.offset + page.len();
        if next < total {
            structured["next_offset"] = json!(next);
            lines.push(format!("[{} more: call again with offset {next}]", total - next));
        }
        Reply::new(lines.join("\n"), structured)
    }

    fn heading(&self, total: usize, bytes: u64) -> String {
        let place =
            self.folder.as_ref().map_or_else(|| "/data".to_owned(), |folder| format!("/data/{folder}"));
        match (total, &self.folder, &self.pattern) {
            (0, None, None) => "This conversation has no files.".to_owned(),
            (0, _, Some(_)) => format!("No file in {place} matches `pattern`."),
            (_, _, Some(_)) => format!("Matching files in {place}: {total}, with {bytes} bytes in all."),
            _ => format!("Files in {place}: {total}, with {bytes} bytes in all."),
        }
    }
}
