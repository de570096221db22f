//! Median times as an SVG. They span three orders of magnitude, so they are dots on a logarithmic axis.

use super::time;
use crate::results::Results;
use crate::rows::Row;

const WIDTH: f64 = 860.0;
const LEFT: f64 = 190.0;
const TOP: f64 = 76.0;
const LINE: f64 = 30.0;
/// The axis starts at 1 ms, and each power of ten takes this much.
const DECADE: f64 = 140.0;
const TICKS: [&str; 5] = ["1 ms", "10 ms", "100 ms", "1 s", "10 s"];
const OURS: &str = "#0b6bcb";
const THEIRS: &str = "#b45309";
const GREY: &str = "#57606a";

/// A title, our samples, and those to compare them with.
type Line = (
    &'static str,
    (Row, &'static str),
    Option<(Row, &'static str)>,
);

const LINES: [Line; 10] = [
    (
        "Warm print(1)",
        (Row::Warm, "calls"),
        Some((Row::Peer, "calls")),
    ),
    ("One call a second", (Row::Paced, "calls"), None),
    ("A call in a session", (Row::Sessions, "calls"), None),
    ("JavaScript", (Row::Languages, "javascript"), None),
    ("TypeScript", (Row::Languages, "typescript"), None),
    ("Bash", (Row::Languages, "bash"), None),
    ("Slowest of 10 at once", (Row::Burst, "slowest"), None),
    (
        "pandas and a plot",
        (Row::Pandas, "calls"),
        Some((Row::Pandas, "peer")),
    ),
    ("Go", (Row::Go, "calls"), Some((Row::Go, "go-build"))),
    (
        "Empty pool",
        (Row::Cold, "calls"),
        Some((Row::Cold, "peer")),
    ),
];

pub fn draw(results: &Results) -> String {
    let bottom = TOP + LINE * LINES.len() as f64;
    let height = bottom + 30.0;
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">"#
        ),
        r#"<rect width="100%" height="100%" fill="white"/>"#.into(),
        text(
            (16.0, 22.0),
            "start",
            "black",
            "Time from request to result: medians, on a logarithmic axis",
        ),
        text((16.0, 44.0), "start", OURS, "● Sandglass"),
        text(
            (120.0, 44.0),
            "start",
            THEIRS,
            "● llm-sandbox (for Go: go build)",
        ),
    ];
    for (power, tick) in (0..).zip(TICKS) {
        let x = x_of(10_f64.powi(power));
        parts.extend([
            stroke((x, TOP), (x, bottom), "#e1e4e8"),
            text((x, bottom + 14.0), "middle", GREY, tick),
        ]);
    }
    if let Some(floor) = results.median(Row::Floor, "calls") {
        let (x, label) = (x_of(floor), format!("the floor, {}", time(floor)));
        parts.extend([
            stroke((x, TOP), (x, bottom), GREY),
            text((x, TOP - 10.0), "middle", GREY, &label),
        ]);
    }
    for (place, (title, ours, theirs)) in LINES.into_iter().enumerate() {
        let y = TOP + LINE * (place as f64 + 0.5);
        let [ours, theirs] =
            [Some(ours), theirs].map(|it| it.and_then(|(row, series)| results.median(row, series)));
        parts.push(text((LEFT - 16.0, y), "end", "black", title));
        for (ms, colour) in [(ours, OURS), (theirs, THEIRS)] {
            parts.extend(ms.into_iter().flat_map(|ms| dot(ms, y, colour)));
        }
    }
    parts.join("\n") + "\n</svg>\n"
}

fn x_of(ms: f64) -> f64 {
    LEFT + DECADE * ms.max(1.0).log10()
}

fn dot(ms: f64, y: f64, colour: &str) -> [String; 2] {
    let x = x_of(ms);
    // A label goes on the side away from the other dot, unless the floor's line is there.
    let (shift, anchor) = if colour == OURS && ms > 200.0 {
        (-10.0, "end")
    } else {
        (10.0, "start")
    };
    [
        format!(r#"<circle cx="{x:.1}" cy="{y}" r="5" fill="{colour}"/>"#),
        text((x + shift, y), anchor, colour, &time(ms)),
    ]
}

fn text((x, y): (f64, f64), anchor: &str, colour: &str, content: &str) -> String {
    format!(
        r#"<text x="{x:.1}" y="{y}" dy="0.35em" text-anchor="{anchor}" fill="{colour}">{content}</text>"#
    )
}

fn stroke((x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) -> String {
    format!(r#"<path d="M{x1:.1} {y1}L{x2:.1} {y2}" stroke="{colour}"/>"#)
}
