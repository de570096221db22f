//! The time from a client's request to its result.

use std::time::Duration;

use anyhow::{Result, ensure};
use futures::future::join_all;
use sandglass_e2e::{Scratch, json};
use tokio::time::{Instant, sleep, sleep_until};

use crate::context::{Bench, python};
use crate::peer::{self, Mode};
use crate::samples::Samples;

/// Between the calls of a round. It is shorter than the lull after which the operator starts refilling.
pub const PAUSE: Duration = Duration::from_millis(30);
const BURST: u32 = 10;

const LANGUAGES: [(&str, &str); 3] = [
    ("javascript", "console.log(1)"),
    ("typescript", "const one: number = 1; console.log(one)"),
    ("bash", "echo 1"),
];
pub const PLOT: &str = r#"
import matplotlib.pyplot as plt
import pandas as pd

sales = pd.DataFrame({"month": [n % 12 + 1 for n in range(1200)], "amount": range(1200)})
sales.groupby("month")["amount"].sum().plot(title="Sales")
plt.savefig("plot.png")
print(1)
"#;

/// A node takes seconds to come to rest, too long to wait before each of hundreds of calls. So a round
/// makes one call to each of several Runners, Python and copies of it, and each finds its own pool full.
pub struct WarmRunners {
    copies: Vec<Scratch>,
}

impl WarmRunners {
    pub async fn start(bench: &Bench) -> Self {
        let copies = join_all((1..bench.round).map(|_| bench.python_with_pool(1))).await;
        Self { copies }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let copies = self.copies.iter().map(|it| it.name.as_str());
        ["python"].into_iter().chain(copies)
    }
}

pub async fn warm(bench: &Bench, count: usize, samples: &mut Samples) -> Result<()> {
    let runners = WarmRunners::start(bench).await;
    let mut before = bench.leader.at_rest().await;
    for _ in 0..count.div_ceil(bench.round) {
        bench.leader.at_rest().await;
        for (place, runner) in runners.names().enumerate() {
            let ms = bench.call(python(runner)).await.ms;
            samples.add("calls", ms);
            samples.extend("first", (place == 0).then_some(ms));
            sleep(PAUSE).await;
        }
        // Round by round, as one pass of the canaries runs for longer than all of these calls together.
        let after = bench.leader.scrape().await?;
        after.note_stages(&before, samples);
        before = after;
    }
    Ok(())
}

pub async fn pooled_peer(bench: &Bench, samples: &mut Samples) -> Result<()> {
    samples.extend(
        "calls",
        peer::measure(bench, Mode::Pooled, "print(1)", None, bench.amount(5, 1)).await?,
    );
    Ok(())
}

/// Each call leaves on time, whatever became of those before it.
pub async fn paced(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let (before, start) = (bench.leader.at_rest().await, Instant::now());
    let calls = (0..bench.amount(200, 5)).map(async |second| {
        sleep_until(start + Duration::from_secs(second)).await;
        bench.call(python("python")).await.ms
    });
    samples.extend("calls", join_all(calls).await);
    bench.leader.scrape().await?.note_stages(&before, samples);
    Ok(())
}

pub async fn languages(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let mut order = LANGUAGES;
    for _ in 0..bench.amount(9, 1) {
        bench.leader.at_rest().await;
        for (language, code) in order {
            samples.add(
                language,
                bench
                    .call(json!({"language": language, "code": code}))
                    .await
                    .ms,
            );
            sleep(PAUSE).await;
        }
        order.rotate_left(1);
    }
    Ok(())
}

pub async fn pandas(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let before = bench.leader.at_rest().await;
    for _ in 0..bench.amount(3, 1) {
        let call = bench
            .call_at_rest(json!({"language": "python", "code": PLOT}))
            .await;
        ensure!(
            !call.result.blocks("image").is_empty(),
            "no image came back: {:?}",
            call.result
        );
        samples.add("calls", call.ms);
        bench.erase(call.result.string("conversation_id")).await?;
    }
    bench.leader.scrape().await?.note_stages(&before, samples);
    samples.extend(
        "peer",
        peer::measure(
            bench,
            Mode::Pooled,
            PLOT,
            Some("plot.png"),
            bench.amount(3, 1),
        )
        .await?,
    );
    Ok(())
}

pub async fn cold(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let (runner, count) = (bench.python_with_pool(0).await, bench.amount(5, 1));
    let before = bench.leader.at_rest().await;
    for _ in 0..count {
        samples.add("calls", bench.call_at_rest(python(&runner.name)).await.ms);
    }
    bench.leader.scrape().await?.note_stages(&before, samples);
    samples.extend(
        "peer",
        peer::measure(bench, Mode::Cold, "print(1)", None, count).await?,
    );
    Ok(())
}

pub async fn burst(bench: &Bench, samples: &mut Samples) -> Result<()> {
    let runner = bench.python_with_pool(BURST).await;
    let before = bench.leader.at_rest().await;
    for _ in 0..bench.amount(3, 1) {
        bench.leader.at_rest().await;
        let calls = join_all((0..BURST).map(|_| bench.call(python(&runner.name)))).await;
        samples.add(
            "slowest",
            calls.iter().map(|call| call.ms).fold(0.0, f64::max),
        );
        samples.extend("calls", calls.iter().map(|call| call.ms));
    }
    bench.leader.scrape().await?.note_stages(&before, samples);
    Ok(())
}
