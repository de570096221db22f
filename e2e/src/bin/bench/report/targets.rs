//! The targets, and whether the samples meet them.

pub mod applications;
pub mod conversations;
pub mod proxy;

use super::{markdown, number, time};
use crate::results::Results;
use crate::rows::Row;

/// How far latency may drift and still count as unchanged.
const UNCHANGED: f64 = 1.1;

/// What was found, and whether it meets the target if there is one.
type Finding = Option<(String, Option<bool>)>;

struct Table<'a> {
    results: &'a Results,
    lines: Vec<Vec<String>>,
}

pub fn table(results: &Results) -> String {
    let mut table = Table::new(results);
    table.latency();
    table.throughput();
    table.files();
    table.memory();
    markdown(&table.lines)
}

impl<'a> Table<'a> {
    fn new(results: &'a Results) -> Self {
        let head = ["Measure", "Result", "Target", "Verdict"].map(String::from);
        Self {
            results,
            lines: vec![head.into()],
        }
    }

    fn latency(&mut self) {
        self.add("The floor", "", self.plain(Row::Floor, "calls"));
        self.near_floor("Warm `print(1)`", Row::Warm, "calls", 50, 1.5);
        self.near_floor("", Row::Warm, "calls", 99, 4.0);
        self.ahead(
            "",
            Row::Warm,
            ("pooled llm-sandbox", Row::Peer, "calls"),
            40.0,
        );
        self.near_floor(
            "... only the first call after each rest",
            Row::Warm,
            "first",
            50,
            1.5,
        );
        self.near_floor("One call a second", Row::Paced, "calls", 50, 2.5);
        let tail = self
            .results
            .series(Row::Paced, "calls")
            .map(|it| (format!("p99 {}", time(it.percentile(99))), None));
        self.add("", "", tail);
        for language in ["JavaScript", "TypeScript", "Bash"] {
            self.near_floor(
                &format!("Warm {language}"),
                Row::Languages,
                &language.to_lowercase(),
                50,
                3.0,
            );
        }
        self.ahead(
            "Warm pandas and a plot",
            Row::Pandas,
            ("pooled llm-sandbox", Row::Pandas, "peer"),
            15.0,
        );
        self.ahead("Warm Go", Row::Go, ("`go build`", Row::Go, "go-build"), 3.0);
        self.ahead(
            "Empty pool",
            Row::Cold,
            ("cold llm-sandbox", Row::Cold, "peer"),
            2.0,
        );
        self.near_floor(
            "10 calls at once, pool of 10",
            Row::Burst,
            "calls",
            100,
            8.0,
        );
        self.add(
            "A call in a session",
            "no slower than a warm run",
            self.like_warm(Row::Sessions, 1.0),
        );
    }

    fn throughput(&mut self) {
        let median = |row, series| self.results.median(row, series);
        let rate = median(Row::Sustained, "rate");
        let share = rate
            .zip(median(Row::Sustained, "bare"))
            .map(|(rate, bare)| {
                let text = format!(
                    "{} runs/s, {:.0}% of {} bare Pods/s",
                    number(rate),
                    100.0 * rate / bare,
                    number(bare)
                );
                (text, Some(rate >= 0.85 * bare))
            });
        let sessions = median(Row::Sessions, "rate")
            .zip(rate)
            .map(|(calls, rate)| {
                (
                    format!(
                        "{} calls/s, {}x one-shot runs",
                        number(calls),
                        number(calls / rate)
                    ),
                    Some(calls >= 20.0 * rate),
                )
            });
        let simulated = median(Row::Scale, "rate")
            .zip(median(Row::Scale, "full-rate"))
            .map(|(short, full)| {
                (
                    format!(
                        "{} runs/s; {} with full output",
                        number(short),
                        number(full)
                    ),
                    None,
                )
            });
        // The delete of the Execution is an hour away, so it is added and not counted.
        let writes = median(Row::Writes, "by-refill")
            .zip(median(Row::Writes, "by-reply"))
            .map(|(all, early)| {
                (
                    format!("{all} + 1 at expiry; {early} before the reply"),
                    Some(all + 1.0 <= 8.0 && early <= 4.0),
                )
            });
        let seconds = median(Row::Sustained, "seconds").unwrap_or(120.0);
        self.add(&format!("Sustained for {seconds} s"), "at least 85%", share);
        self.add("Sustained over 8 sessions", "at least 20x", sessions);
        self.add("Simulated sandboxes", "", simulated);
        self.add("Our API writes per run", "at most 8; 4", writes);
    }

    fn files(&mut self) {
        for (measure, case, limit) in [
            ("a 1 MiB file", "1-mib", 50.0),
            ("a 100 MiB file", "100-mib", 4000.0),
            ("1,000 files", "1000-files", 1000.0),
        ] {
            let added = |way| {
                let samples = self.results.series(Row::Files, &format!("{case}.{way}"))?;
                Some((
                    samples.median() - self.results.median(Row::Files, &format!("none.{way}"))?,
                    samples.count(),
                ))
            };
            let finding = added("in")
                .zip(added("out"))
                .map(|((inward, count), (outward, _))| {
                    (
                        format!("in {}, out {} (n={count})", time(inward), time(outward)),
                        Some(inward.max(outward) < limit),
                    )
                });
            self.add(
                &format!("Time added by {measure}"),
                &format!("under {}", time(limit)),
                finding,
            );
        }
        self.add(
            "Memory added by 100 MiB in and out",
            "at most 32 MiB each",
            self.mib(Row::Files, "rise", [32.0; 2]),
        );
    }

    fn memory(&mut self) {
        let count = self
            .results
            .median(Row::Scale, "executions")
            .map_or("many".into(), |count| count.to_string());
        for (measure, row, when) in [
            ("Memory, idle".into(), Row::Idle, "idle"),
            (
                format!("Memory after making {count} full Executions"),
                Row::Scale,
                "loaded",
            ),
            (
                "... and after a restart with them".into(),
                Row::Scale,
                "restarted",
            ),
        ] {
            self.add(
                &measure,
                "under 32 and 64 MiB",
                self.mib(row, when, [32.0, 64.0]),
            );
        }
        self.add(
            "Warm `print(1)` with them",
            "unchanged (within 10%)",
            self.like_warm(Row::Scale, UNCHANGED),
        );
    }

    fn plain(&self, row: Row, series: &str) -> Finding {
        let samples = self.results.series(row, series)?;
        Some((
            format!(
                "p50 {}, p99 {} (n={})",
                time(samples.median()),
                time(samples.percentile(99)),
                samples.count()
            ),
            None,
        ))
    }

    fn near_floor(&mut self, measure: &str, row: Row, series: &str, percent: usize, limit: f64) {
        let both = self
            .results
            .series(row, series)
            .zip(self.results.median(Row::Floor, "calls"));
        let finding = both.map(|(samples, floor)| {
            let ms = if percent == 50 {
                samples.median()
            } else {
                samples.percentile(percent)
            };
            let which = if percent == 100 {
                "slowest".into()
            } else {
                format!("p{percent}")
            };
            let text = format!(
                "{which} {}, {}x the floor (n={})",
                time(ms),
                number(ms / floor),
                samples.count()
            );
            (text, Some(ms <= limit * floor))
        });
        self.add(measure, &format!("within {limit}x"), finding);
    }

    fn ahead(
        &mut self,
        measure: &str,
        row: Row,
        (peer, peer_row, series): (&str, Row, &str),
        least: f64,
    ) {
        let finding = self
            .results
            .series(row, "calls")
            .zip(self.results.series(peer_row, series))
            .map(|(ours, theirs)| {
                let (lead, counts) = (
                    theirs.median() / ours.median(),
                    format!("n={}, {}", ours.count(), theirs.count()),
                );
                let (ours, theirs) = (time(ours.median()), time(theirs.median()));
                (
                    format!(
                        "{ours}, {}x faster than {peer}'s {theirs} ({counts})",
                        number(lead)
                    ),
                    Some(lead >= least),
                )
            });
        self.add(measure, &format!("at least {least}x"), finding);
    }

    fn like_warm(&self, row: Row, limit: f64) -> Finding {
        let (samples, warm) = (
            self.results.series(row, "calls")?,
            self.results.median(Row::Warm, "calls")?,
        );
        let ms = samples.median();
        let text = format!(
            "p50 {}, {}x warm `print(1)` (n={})",
            time(ms),
            number(ms / warm),
            samples.count()
        );
        Some((text, Some(ms <= limit * warm)))
    }

    /// The ratio of two medians, which must be at most `limit`.
    fn ratio(
        &self,
        row: Row,
        series: &str,
        (baseline, described): (&str, &str),
        limit: f64,
    ) -> Finding {
        let (ms, baseline_ms, count) = self.medians(row, series, baseline)?;
        let ratio = ms / baseline_ms;
        let text = format!(
            "p50 {}, {}x the {} {described} (n={count})",
            time(ms),
            number(ratio),
            time(baseline_ms)
        );
        Some((text, Some(ratio <= limit)))
    }

    /// Both medians, and the size of the first series.
    fn medians(&self, row: Row, series: &str, baseline: &str) -> Option<(f64, f64, usize)> {
        let samples = self.results.series(row, series)?;
        Some((
            samples.median(),
            self.results.median(row, baseline)?,
            samples.count(),
        ))
    }

    /// Of the largest replica.
    fn mib(&self, row: Row, when: &str, limits: [f64; 2]) -> Finding {
        let of = |server| {
            Some(
                self.results
                    .series(row, &format!("{when}.{server}"))?
                    .largest(),
            )
        };
        let (gateway, operator) = (of("gateway")?, of("operator")?);
        let text = format!(
            "gateway {} MiB, operator {} MiB",
            number(gateway),
            number(operator)
        );
        Some((text, Some(gateway < limits[0] && operator < limits[1])))
    }

    fn add(&mut self, measure: &str, target: &str, finding: Finding) {
        let (result, is_met) = finding.unwrap_or(("not measured".into(), None));
        let verdict = is_met.map_or("", |is_met| if is_met { "met" } else { "**missed**" });
        self.lines
            .push(vec![measure.into(), result, target.into(), verdict.into()]);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn verdicts_follow_the_samples_and_a_missing_row_has_none() {
        let row = |ms: f64| json!({"quick": false, "seconds": 0, "error": null, "samples": {"calls": [ms]}});
        for (warm, expected) in [
            (30.0, ["met", "met", "met"]),
            (31.0, ["**missed**", "met", "**missed**"]),
        ] {
            let rows = json!({"floor": row(20.0), "warm": row(warm), "peer": row(1200.0)});
            let table =
                table(&serde_json::from_value(json!({"machine": "", "rows": rows})).unwrap());
            let verdicts = table
                .lines()
                .skip(2)
                .map(|line| line.split('|').nth(4).unwrap().trim());
            assert_eq!(
                verdicts
                    .filter(|verdict| !verdict.is_empty())
                    .collect::<Vec<_>>(),
                expected
            );
        }
    }
}
