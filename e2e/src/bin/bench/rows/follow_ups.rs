//! Later calls of a conversation, which come after a model has thought for some seconds.

use std::time::Duration;

use anyhow::{Result, ensure};
use sandglass_e2e::json;
use sandglass_e2e::upstreams::Upstreams;
use tokio::time::sleep;

use super::latency::{PAUSE, PLOT};
use super::proxy::install_proxy;
use crate::context::Bench;
use crate::conversation::Conversation;
use crate::samples::Samples;

const BIG_FILE_BYTES: usize = 100 << 20;
/// Random, so that the store cannot take any two files for one.
const WRITE_MANY: &str = "import os\nfor n in range(5000):\n    with open(str(n), 'wb') as f: f.write(os.urandom(1024))\nprint(1)";
const FIND_MANY: &str = "import os\nprint(int(os.path.exists('4999')))";
const IMPORTS: &str = "import sklearn.linear_model, scipy.stats, seaborn\nprint(1)";
const FIND_PACKAGE: &str =
    "import os\nprint(int(os.path.isdir('/sandglass/packages/python/aiohttp')))";

pub async fn big_file(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let conversation = Conversation::new(bench, json!({}));
    let mut content = vec![0; BIG_FILE_BYTES];
    rand::fill(&mut content[..]);
    conversation.upload("big", content).await?;
    let code = format!("import os\nprint(int(os.path.getsize('big') == {BIG_FILE_BYTES}))");
    conversation.print_one(&code).await;
    follow_up(bench, conversation, &code, samples).await
}

/// A session's call starts and removes no Pod, so it can share the pause and go just before the other.
pub async fn many_files(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let session = Conversation::new(bench, json!({"keep_state": true}));
    let one_shot = Conversation::new(bench, json!({}));
    session.print_one(WRITE_MANY).await;
    one_shot.print_one(WRITE_MANY).await;
    // Writing the files took longer than a pause may.
    session.print_one(FIND_MANY).await;

    let before = bench.leader.scrape().await?;
    for _ in 0..bench.samples() {
        sleep(Duration::from_secs(bench.amounts.pause)).await;
        samples.add("session", session.print_one(FIND_MANY).await.ms);
        sleep(PAUSE).await;
        samples.add("calls", one_shot.print_one(FIND_MANY).await.ms);
    }
    bench.leader.scrape().await?.note_prepared(&before, samples);
    session.erase().await?;
    one_shot.erase().await
}

pub async fn memory(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let conversation = Conversation::new(bench, json!({"memory_mb": 1024}));
    conversation.print_one("print(1)").await;
    follow_up(bench, conversation, "print(1)", samples).await
}

pub async fn imports(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let conversation = Conversation::new(bench, json!({}));
    conversation.print_one(IMPORTS).await;
    follow_up(bench, conversation, IMPORTS, samples).await
}

/// aiohttp with its dependencies is the largest package of the tests' index.
pub async fn installed(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let upstreams = Upstreams::start().await;
    let release = install_proxy(bench, &upstreams).await;
    bench.leader.at_rest().await;
    let conversation = Conversation::new(bench, json!({}));
    let mut install = conversation.arguments("import aiohttp\nprint(1)");
    install["packages"] = json!(["aiohttp"]);
    bench.call(install).await;
    follow_up(bench, conversation, FIND_PACKAGE, samples).await?;
    release.restore().await;
    Ok(())
}

/// Two pandas calls with no pause between them.
pub async fn twice(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let before = bench.leader.scrape().await?;
    for _ in 0..bench.samples() {
        bench.leader.at_rest().await;
        let conversation = Conversation::new(bench, json!({}));
        for series in ["first", "calls"] {
            // A plot that is the same as before would not come back.
            let call = conversation.print_one(&PLOT.replace("Sales", series)).await;
            ensure!(
                !call.result.blocks("image").is_empty(),
                "no image came back: {:?}",
                call.result
            );
            samples.add(series, call.ms);
        }
        conversation.erase().await?;
    }
    bench.leader.scrape().await?.note_prepared(&before, samples);
    Ok(())
}

/// Each call waits for the clock and not for rest, as an agent's does.
async fn follow_up(
    bench: &Bench,
    conversation: Conversation<'_>,
    code: &str,
    samples: &mut Samples,
) -> Result<()> {
    let before = bench.leader.scrape().await?;
    for _ in 0..bench.samples() {
        sleep(Duration::from_secs(bench.amounts.pause)).await;
        samples.add("calls", conversation.print_one(code).await.ms);
    }
    bench.leader.scrape().await?.note_prepared(&before, samples);
    conversation.erase().await
}
