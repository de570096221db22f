//! How much the rows measure, where a flag can say so.

use clap::{Args, value_parser};

#[derive(Args, Clone, Copy)]
pub struct Amounts {
    /// Take very few samples, to see that the rows work
    #[arg(long)]
    pub quick: bool,
    /// Calls between two waits for a node at rest, in the `warm` row. With 1 it takes four times as long
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u16).range(1..=10))]
    pub round: u16,
    /// Calls in the `warm` row
    #[arg(long, default_value_t = 200, value_parser = value_parser!(u16).range(10..=500))]
    pub warm_calls: u16,
    /// Seconds of calls in the `sustained` row. Bare Pods get a quarter of that, and at least 20
    #[arg(long, default_value_t = 120, value_parser = value_parser!(u64).range(20..=300))]
    pub sustained_seconds: u64,
    /// Samples in each row from `bigfile` to `prints`, and in `installed`
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u16).range(1..=25))]
    pub samples: u16,
    /// Seconds before each follow-up
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(5..=10))]
    pub pause: u64,
    /// Times that each side holds the analyst's and the developer's conversation
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u16).range(1..=25))]
    pub conversations: u16,
    /// Seconds between those calls for llm-sandbox and the bare Pod, which do no work in a pause
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(0..=5))]
    pub peer_pause: u64,
}
