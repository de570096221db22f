//! Where time and processors go, and what follows from that for larger clusters.

use super::{markdown, number};
use crate::metrics::STAGES;
use crate::results::Results;
use crate::rows::Row;

const PARTS: [(&str, &str); 6] = [
    ("Gateway", "cpu.gateway"),
    ("Operator", "cpu.operator"),
    ("API server", "cpu.api-server"),
    ("etcd", "cpu.etcd"),
    ("Scheduler and controllers", "cpu.controllers"),
    ("All else", "cpu.rest"),
];
const RATES: [f64; 3] = [10.0, 100.0, 1000.0];

fn line(title: &str, values: impl IntoIterator<Item = Option<f64>>) -> Vec<String> {
    [title.into()]
        .into_iter()
        .chain(
            values
                .into_iter()
                .map(|value| value.map_or("".into(), number)),
        )
        .collect()
}

/// The means of the operator's `sandglass_stage_seconds` over each row, or their median if it was noted by rounds.
pub fn stages(results: &Results) -> String {
    let head = ["Mean ms"]
        .into_iter()
        .chain(STAGES)
        .chain(["Pool misses"])
        .map(String::from)
        .collect();
    let mut lines = vec![head];
    for (title, row, prefix) in [
        ("Warm `print(1)`", Row::Warm, ""),
        ("One call a second", Row::Paced, ""),
        ("10 calls at once", Row::Burst, ""),
        ("pandas and a plot", Row::Pandas, ""),
        ("Go", Row::Go, ""),
        ("Empty pool", Row::Cold, ""),
        ("A call in a session", Row::Sessions, ""),
        ("Sustained", Row::Sustained, ""),
        ("Simulated", Row::Scale, "simulated."),
    ] {
        let mut cells = line(
            title,
            STAGES.map(|stage| results.median(row, &format!("{prefix}stage.{stage}"))),
        );
        cells.push(
            results
                .series(row, &format!("{prefix}misses"))
                .map_or("".into(), |counts| counts.sum().to_string()),
        );
        lines.push(cells);
    }
    markdown(&lines)
}

pub fn cpu(results: &Results) -> String {
    let rows = [Row::Sustained, Row::Scale, Row::Sessions];
    let mut lines = vec![
        ["CPU ms per run", "Real Pods", "Simulated Pods", "Sessions"]
            .map(String::from)
            .into(),
    ];
    lines.extend(
        PARTS.map(|(title, series)| line(title, rows.map(|row| results.median(row, series)))),
    );
    lines.push(line(
        "Runs a second",
        rows.map(|row| results.median(row, "rate")),
    ));
    lines.push(line(
        "Processors busy, %",
        rows.map(|row| Some(100.0 * results.median(row, "busy")?)),
    ));
    markdown(&lines)
}

/// Our servers' cost comes from the simulation, where their idle work is spread over many runs. That of
/// the rest comes from real Pods, as only a real kubelet writes statuses and events.
pub fn sizing(results: &Results) -> String {
    let head = ["Busy cores, extrapolated".into()]
        .into_iter()
        .chain(RATES.map(|rate| format!("{rate} runs/s")));
    let mut lines = vec![head.collect()];
    for (title, series) in PARTS {
        let (title, row) = match title {
            "Gateway" | "Operator" => (title, Row::Scale),
            "All else" => ("Sandbox nodes", Row::Sustained),
            _ => (title, Row::Sustained),
        };
        lines.push(line(
            title,
            RATES.map(|rate| Some(rate * results.median(row, series)? / 1000.0)),
        ));
    }
    markdown(&lines)
}
