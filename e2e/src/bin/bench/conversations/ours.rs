//! A conversation with Sandglass, in one-shot calls.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sandglass_e2e::json;
use tokio::time::{Instant, sleep};

use super::script::{Reply, Script};
use crate::context::{Bench, ms_since};
use crate::conversation::Conversation;

/// How long the model thinks before each call.
const THINKING: Duration = Duration::from_secs(5);

pub async fn hold(bench: &Bench, script: &Script, csv: &str) -> Result<Vec<Reply>> {
    let conversation = Conversation::new(bench, json!({"timeout_seconds": 100}));
    if let Some(name) = &script.upload {
        conversation.upload(name, csv.into()).await?;
    }
    if let Some(code) = &script.setup {
        conversation.run(code).await;
    }
    let mut replies = Vec::new();
    for call in &script.calls {
        sleep(THINKING).await;
        let start = Instant::now();
        let result = conversation.run(&call.code).await.result;
        match call.makes.as_deref() {
            Some(name) if name.ends_with(".png") => {
                ensure!(
                    !result.blocks("image").is_empty(),
                    "no image came back: {result:?}"
                );
            }
            Some(name) => {
                let link = result.file(name)["url"]
                    .as_str()
                    .context("a file has a link")?;
                ensure!(
                    bench.download(link).await?.starts_with(b"PK"),
                    "{name} is no Word file"
                );
            }
            None => {}
        }
        replies.push(Reply {
            ms: ms_since(start),
            stdout: result.stdout().into(),
        });
    }
    conversation.erase().await?;
    Ok(replies)
}
