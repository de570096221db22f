//! `kubectl sandglass cp`.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use sandglass_crds::FileName;
use serde_json::json;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::{gateway::Gateway, ids::EndUser};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  kubectl sandglass cp sales.csv :                   into a new conversation, whose id is printed
  kubectl sandglass cp sales.csv ID:data/2026.csv    into a conversation, under another name
  kubectl sandglass cp ID:chart.png .                out of a conversation
  kubectl sandglass cp ID:report.txt -               to standard output")]
pub struct Options {
    /// A local file, or CONVERSATION:NAME.
    source: String,
    /// A local file or folder, `-`, or [CONVERSATION]:[NAME].
    destination: String,
    #[command(flatten)]
    user: EndUser,
}

#[derive(Debug, PartialEq, Eq)]
enum Place<'a> {
    Local(&'a Path),
    Remote {
        conversation: &'a str,
        name: &'a str,
    },
}

impl<'a> Place<'a> {
    /// As with scp, a slash before the first colon makes a path local.
    fn parse(text: &'a str) -> Self {
        match text.split_once(':') {
            Some((conversation, name))
                if !conversation.contains('/') && !Path::new(text).is_absolute() =>
            {
                Self::Remote { conversation, name }
            }
            _ => Self::Local(Path::new(text)),
        }
    }
}

pub async fn run(gateway: Gateway, options: Options) -> anyhow::Result<()> {
    let gateway = &gateway.for_user(options.user.end_user.as_deref())?;
    match (
        Place::parse(&options.source),
        Place::parse(&options.destination),
    ) {
        (Place::Local(path), Place::Remote { conversation, name }) => {
            let own = path.file_name().unwrap_or_default().to_string_lossy();
            let name = if name.is_empty() || name.ends_with('/') {
                format!("{name}{own}")
            } else {
                name.into()
            };
            let receipt = gateway
                .upload(path, Some(conversation).filter(|id| !id.is_empty()), &name)
                .await?;
            let text = |pointer| {
                receipt
                    .pointer(pointer)
                    .and_then(|value| value.as_str())
                    .unwrap_or_default()
            };
            println!("{}:{}", text("/conversation_id"), text("/file/name"));
            Ok(())
        }
        (Place::Remote { conversation, name }, Place::Local(path)) => {
            let name = FileName::new(name)
                .map_err(|cause| anyhow!("{name:?} cannot be a file's name: {cause}"))?;
            download(
                gateway,
                &link(gateway, conversation, &name).await?,
                &name,
                path,
            )
            .await
        }
        _ => {
            bail!(
                "give one local path and one CONVERSATION:NAME; write a local name with a colon as ./NAME"
            )
        }
    }
}

/// The file's download link. `read_file` gives it in one call, and follows symbolic links within the workspace.
async fn link(gateway: &Gateway, conversation: &str, name: &FileName) -> anyhow::Result<String> {
    let arguments = json!({"conversation_id": conversation, "filename": name, "length": 4});
    let found = gateway
        .call("read_file", arguments)
        .await
        .map_err(|error| {
            // The gateway's words are for a model, which knows what "this conversation" is.
            match error
                .to_string()
                .strip_prefix("This conversation has no file named")
            {
                Some(rest) => anyhow!("the conversation {conversation} has no file{rest}"),
                None => error,
            }
        })?;
    found["file"]["url"]
        .as_str()
        .map(str::to_owned)
        .context("the gateway gave no link")
}

async fn download(
    gateway: &Gateway,
    link: &str,
    name: &FileName,
    path: &Path,
) -> anyhow::Result<()> {
    if path == Path::new("-") {
        return stream(gateway, link, tokio::io::stdout()).await;
    }
    let own = Path::new(name.as_str()).file_name().unwrap_or_default();
    let path = if path.is_dir() {
        path.join(own)
    } else {
        path.to_owned()
    };
    let create = async |path: &Path| {
        tokio::fs::File::create(path)
            .await
            .with_context(|| format!("cannot write {}", path.display()))
    };
    // Renaming over a device or a pipe would replace it.
    if path.exists() && !path.is_file() {
        return stream(gateway, link, create(&path).await?).await;
    }
    // A download that fails must leave the earlier file as it was.
    let partial: PathBuf =
        path.with_file_name(format!(".sandglass-{:08x}.part", rand::random::<u32>()));
    let written = async {
        stream(gateway, link, create(&partial).await?).await?;
        tokio::fs::rename(&partial, &path)
            .await
            .with_context(|| format!("cannot write {}", path.display()))
    };
    written
        .await
        .inspect_err(|_| drop(std::fs::remove_file(&partial)))
}

async fn stream(
    gateway: &Gateway,
    link: &str,
    mut output: impl AsyncWrite + Unpin,
) -> anyhow::Result<()> {
    let mut response = gateway.download(link).await?;
    while let Some(chunk) = response
        .chunk()
        .await
        .context("the download was cut short")?
    {
        output.write_all(&chunk).await?;
    }
    Ok(output.flush().await?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_before_any_slash_names_a_conversation() {
        assert_eq!(
            Place::parse("id:a/b:c"),
            Place::Remote {
                conversation: "id",
                name: "a/b:c"
            }
        );
        assert_eq!(
            Place::parse(":"),
            Place::Remote {
                conversation: "",
                name: ""
            }
        );
        for local in ["a.csv", "./a:b", "/tmp/a:b", "-"] {
            assert_eq!(Place::parse(local), Place::Local(Path::new(local)));
        }
    }
}
