//! The calls of a conversation, and the check of what came back.

use std::fmt::Write;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

const CSV_BYTES: usize = 50_000_000;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// The name of the CSV file that is uploaded before the first call.
    pub upload: Option<String>,
    /// A program that makes files before the first call. It is not timed.
    pub setup: Option<String>,
    pub calls: Vec<Call>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub code: String,
    /// Text that its output must contain.
    pub shows: String,
    /// A PNG or a Word file that it makes, and that the caller fetches.
    pub makes: Option<String>,
}

/// What one side did with one call.
#[derive(Deserialize)]
pub struct Reply {
    pub ms: f64,
    pub stdout: String,
}

impl Script {
    /// Requires that each reply shows what it should, and equals that of `reference`, which is another side's.
    pub fn check(&self, side: &str, replies: &[Reply], reference: &[Reply]) -> Result<()> {
        ensure!(
            replies.len() == self.calls.len(),
            "{side} answered {} calls",
            replies.len()
        );
        for ((call, reply), other) in self.calls.iter().zip(replies).zip(reference) {
            ensure!(
                reply.stdout.contains(&call.shows) && reply.stdout == other.stdout,
                "{side} printed {:?}, but it should contain {:?} and equal {:?}",
                reply.stdout,
                call.shows,
                other.stdout
            );
        }
        Ok(())
    }
}

/// 50 MB of orders, the same every time. Discounts raise the units sold, and one rating in six is missing.
pub fn orders() -> Result<String> {
    const REGIONS: [&str; 4] = ["north", "south", "east", "west"];
    const CATEGORIES: [&str; 5] = ["furniture", "garden", "kitchen", "lighting", "textiles"];
    const CHANNELS: [&str; 2] = ["online", "store"];
    const RATINGS: [&str; 6] = ["", "1", "2", "3", "4", "5"];
    // A linear congruential generator, whose low bits are poor.
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let mut csv =
        String::from("order,date,customer,region,category,channel,units,price,discount,rating\n");
    let mut order = 0;
    while csv.len() < CSV_BYTES {
        order += 1;
        let (month, day, customer) = (1 + below(12), 1 + below(28), below(50_000));
        let (region, category, channel) =
            (REGIONS[below(4)], CATEGORIES[below(5)], CHANNELS[below(2)]);
        let discount = below(30);
        let (units, price, cents) = (1 + below(8) + discount / 10, 5 + below(200), below(100));
        let rating = RATINGS[below(6)];
        writeln!(
            csv,
            "{order},2025-{month:02}-{day:02},C{customer:05},{region},{category},{channel},{units},{price}.{cents:02},0.{discount:02},{rating}"
        )?;
    }
    Ok(csv)
}
