//! `upload_file` with a local `path`, which only the bridge can serve.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use super::message::Message;
use crate::gateway::Gateway;

const TOOL: &str = "upload_file";

/// The folders that the user has opened to the model, with symbolic links resolved.
pub struct LocalFiles(Vec<PathBuf>);

impl LocalFiles {
    pub fn new(folders: &[PathBuf]) -> anyhow::Result<Self> {
        let resolve = |folder: &PathBuf| {
            let resolved = folder
                .canonicalize()
                .ok()
                .filter(|resolved| resolved.is_dir());
            resolved.with_context(|| format!("--allow-dir {} is not a folder", folder.display()))
        };
        folders
            .iter()
            .map(resolve)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Adds `path` to a `tools/list` result.
    pub fn offer(&self, listing: &mut Value) {
        let mut tools = listing
            .get_mut("tools")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        if let Some(tool) = tools.find(|tool| tool["name"] == TOOL && !self.0.is_empty()) {
            let description = format!(
                "A file on the user's computer, in place of text or content. It must be under {}. filename \
                 defaults to its name.",
                self.folders()
            );
            tool["inputSchema"]["properties"]["path"] =
                json!({"type": "string", "description": description});
        }
    }

    /// The tool's result, if `message` is an upload by path.
    pub async fn upload(&self, gateway: &Gateway, message: &Message) -> Option<Value> {
        if message.method != "tools/call" || message.params.name.as_deref() != Some(TOOL) {
            return None;
        }
        let mut arguments: Value =
            serde_json::from_str(message.params.arguments.as_ref()?.get()).ok()?;
        if let Value::String(inner) = &arguments {
            arguments = serde_json::from_str(inner).ok()?;
        }
        let path = text(&arguments, "path")?;
        Some(
            match self
                .send(gateway, message, Path::new(&path), &arguments)
                .await
            {
                Ok(receipt) => {
                    let content = [json!({"type": "text", "text": receipt.to_string()})];
                    json!({"content": content, "structuredContent": receipt, "isError": false})
                }
                Err(cause) => {
                    json!({"content": [{"type": "text", "text": format!("{cause:#}")}], "isError": true})
                }
            },
        )
    }

    async fn send(
        &self,
        gateway: &Gateway,
        message: &Message,
        path: &Path,
        arguments: &Value,
    ) -> anyhow::Result<Value> {
        let text = |name| text(arguments, name);
        ensure!(
            text("content").or(text("text")).is_none(),
            "Send only one of `path`, `content` and `text`."
        );
        let (usual, other) = (text("conversation_id"), text("conversationId"));
        ensure!(
            usual.is_none() || other.is_none() || usual == other,
            "`conversation_id` and `conversationId` are the same argument and disagree."
        );
        let name = text("filename").unwrap_or_else(|| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into()
        });
        // The gateway never sees this message, so the ids in its `_meta` are applied here.
        let user = message.id_in_meta("sandglass.dev/user")?;
        let fixed = message.id_in_meta("sandglass.dev/conversation")?;
        let conversation = fixed.or(usual.as_deref()).or(other.as_deref());
        (gateway.clone().for_user(user)?)
            .upload(&self.resolve(path)?, conversation, &name)
            .await
    }

    /// A relative path is tried under each folder. One error serves a missing file and a forbidden one alike,
    /// so that the model cannot probe the rest of the disk.
    fn resolve(&self, path: &Path) -> anyhow::Result<PathBuf> {
        ensure!(
            !self.0.is_empty(),
            "`path` is off. The user can allow a folder with `--allow-dir FOLDER`."
        );
        (self
            .0
            .iter()
            .filter_map(|folder| folder.join(path).canonicalize().ok()))
        .find(|resolved| self.0.iter().any(|folder| resolved.starts_with(folder)))
        .with_context(|| {
            format!(
                "`path` must be a file under {}, as `--allow-dir` sets.",
                self.folders()
            )
        })
    }

    fn folders(&self) -> String {
        self.0
            .iter()
            .map(|folder| folder.display().to_string())
            .collect::<Vec<_>>()
            .join(" or ")
    }
}

fn text(arguments: &Value, name: &str) -> Option<String> {
    match &arguments[name] {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn no_path_leads_out_of_the_allowed_folders() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        for folder in ["open", "open-too"] {
            fs::create_dir(at(folder)).unwrap();
            fs::write(at(folder).join("a"), "").unwrap();
        }
        symlink(at("open-too/a"), at("open/outward")).unwrap();
        symlink("a", at("open/inward")).unwrap();
        let files = LocalFiles::new(&[at("open")]).unwrap();

        for path in [
            at("open/a"),
            "a".into(),
            "inward".into(),
            "../open/a".into(),
        ] {
            assert_eq!(
                files.resolve(&path).unwrap(),
                at("open/a").canonicalize().unwrap()
            );
        }
        for path in [
            at("open-too/a"),
            "../open-too/a".into(),
            "outward".into(),
            "missing".into(),
        ] {
            assert!(files.resolve(&path).is_err(), "{path:?}");
        }
        assert!(
            LocalFiles::new(&[])
                .unwrap()
                .resolve(&at("open/a"))
                .is_err()
        );
    }
}
