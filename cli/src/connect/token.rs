//! The gateway's token. One from a file or a command can expire, and is then fetched again.

use std::{path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt},
    process::Command,
    sync::Mutex,
    time::timeout,
};

/// Long enough to sign in through a browser.
const COMMAND_DEADLINE: Duration = Duration::from_secs(120);
/// The gateway takes no longer one.
const MAX_TOKEN_BYTES: usize = 16 * 1024;
const SHELL: [&str; 2] = if cfg!(windows) {
    ["cmd", "/C"]
} else {
    ["/bin/sh", "-c"]
};

#[derive(Clone)]
pub enum Source {
    Fixed(String),
    File(PathBuf),
    Command(String),
}

#[derive(Clone)]
pub struct Token {
    source: Source,
    /// Locked during a fetch, so that requests in parallel run the command once.
    last: Arc<Mutex<Option<String>>>,
}

impl Token {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            last: Arc::default(),
        }
    }

    /// The token that was fetched last, unless there is none or it is `refused`.
    pub async fn get(&self, refused: Option<&str>) -> anyhow::Result<String> {
        let mut last = self.last.lock().await;
        match last.as_deref() {
            Some(token) if Some(token) != refused => Ok(token.to_owned()),
            _ => Ok(last.insert(self.source.fetch().await?).clone()),
        }
    }
}

impl Source {
    async fn fetch(&self) -> anyhow::Result<String> {
        match self {
            Self::Fixed(token) => Ok(token.clone()),
            Self::File(path) => async { checked(&read(File::open(path).await?).await?) }
                .await
                .with_context(|| {
                    format!("cannot get a token from --token-file {}", path.display())
                }),
            Self::Command(command) => timeout(COMMAND_DEADLINE, run(command))
                .await
                .with_context(|| format!("it ran for over {} s", COMMAND_DEADLINE.as_secs()))
                .flatten()
                .context("cannot get a token from --token-command"),
        }
    }
}

async fn run(command: &str) -> anyhow::Result<String> {
    let [shell, flag] = SHELL;
    // The bridge's standard input is the MCP stream.
    let mut child = Command::new(shell)
        .args([flag, command])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let output = read(child.stdout.take().context("it has no standard output")?).await?;
    let status = child.wait().await?;
    ensure!(status.success(), "it ended with {status}");
    checked(&output)
}

async fn read(source: impl AsyncRead + Unpin) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut limited = source.take(MAX_TOKEN_BYTES as u64 + 1);
    limited.read_to_end(&mut bytes).await?;
    ensure!(
        bytes.len() <= MAX_TOKEN_BYTES,
        "it gave more than {} KiB",
        MAX_TOKEN_BYTES / 1024
    );
    Ok(bytes)
}

fn checked(bytes: &[u8]) -> anyhow::Result<String> {
    let text = String::from_utf8_lossy(bytes);
    let token = text.trim_start_matches('\u{feff}').trim();
    ensure!(!token.is_empty(), "it gave nothing");
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "it must give the token alone, as one word of ASCII"
    );
    Ok(token.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_is_fetched_again_only_once_it_was_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cat = format!("cat {}", file.path().display());
        for source in [Source::File(file.path().into()), Source::Command(cat)] {
            let token = Token::new(source);
            std::fs::write(&file, "\u{feff}old\r\n").unwrap();
            assert_eq!(token.get(None).await.unwrap(), "old");
            std::fs::write(&file, "new").unwrap();
            assert_eq!(token.get(None).await.unwrap(), "old");
            assert_eq!(token.get(Some("old")).await.unwrap(), "new");
            std::fs::write(&file, "newer").unwrap();
            assert_eq!(token.get(Some("old")).await.unwrap(), "new");
        }
    }

    #[tokio::test]
    async fn a_source_that_gives_no_token_is_named_with_the_cause() {
        let command = |text: &str| Source::Command(text.into());
        for (source, cause) in [
            (Source::File("/absent".into()), "--token-file /absent"),
            (command("echo token; exit 3"), "exit status: 3"),
            (command("cat"), "gave nothing"),
            (command("echo Your token is: 1"), "token alone"),
            (command("yes"), "16 KiB"),
        ] {
            let error = format!("{:#}", source.fetch().await.unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
