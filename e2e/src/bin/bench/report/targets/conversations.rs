//! The targets for the later calls of a conversation, and for the warm path that they are compared with.

use super::{Finding, Table};
use crate::report::{markdown, number, time};
use crate::results::{Results, Series};
use crate::rows::Row;

/// The table also reads `floor`, `warm` and `sustained`.
pub const ROWS: [Row; 9] = [
    Row::Bigfile,
    Row::Manyfiles,
    Row::Memory,
    Row::Imports,
    Row::Twice,
    Row::Prints,
    Row::Analyst,
    Row::Developer,
    Row::Installed,
];
/// Preparing Pods must not cost the node its rate of runs, which is this share of its rate of bare Pods.
const SUSTAINED_SHARE: f64 = 0.98;

/// It names its machine, since it can be published without the other tables.
pub fn table(results: &Results) -> String {
    let mut table = Table::new(results);
    table.warm_path();
    table.follow_ups();
    table.conversation(
        "The analyst's conversation, total wait",
        Row::Analyst,
        Some(3.0),
    );
    table.conversation(
        "The developer's conversation, total wait",
        Row::Developer,
        None,
    );
    format!("{}\n\n{}", results.machine, markdown(&table.lines))
}

impl Table<'_> {
    fn warm_path(&mut self) {
        self.add("The floor", "", self.plain(Row::Floor, "calls"));
        self.near_floor("Plain: warm `print(1)`", Row::Warm, "calls", 50, 2.0);
        self.near_floor("", Row::Warm, "calls", 99, 4.0);
        self.add(
            "Sustained rate",
            "no lower than 98%",
            self.sustained_share(),
        );
        self.add(
            "API server's CPU for a one-shot run",
            "a third less",
            self.api_server_cpu(),
        );
    }

    fn sustained_share(&self) -> Finding {
        let share = |results: &Results| {
            Some(results.median(Row::Sustained, "rate")? / results.median(Row::Sustained, "bare")?)
        };
        let (now, runs) = (
            share(self.results)?,
            self.results.series(Row::Sustained, "calls")?.count(),
        );
        let baseline = (self.results.baseline.as_deref().and_then(share))
            .map(|it| format!("; the baseline's is {:.1}%", 100.0 * it))
            .unwrap_or_default();
        let text = format!(
            "{:.1}% of the rate of bare Pods (n={runs}){baseline}",
            100.0 * now
        );
        Some((text, Some(now >= SUSTAINED_SHARE)))
    }

    fn api_server_cpu(&self) -> Finding {
        let cost = |results: &Results| {
            let runs = results.series(Row::Sustained, "calls")?.count();
            Some((results.median(Row::Sustained, "cpu.api-server")?, runs))
        };
        let (ms, runs) = cost(self.results)?;
        let Some((before, runs_before)) = self.results.baseline.as_deref().and_then(cost) else {
            return Some((format!("{} (n={runs}), with no baseline", time(ms)), None));
        };
        let text = format!(
            "{}, {:.0}% of the baseline's {} (n={runs}, {runs_before})",
            time(ms),
            100.0 * ms / before,
            time(before)
        );
        Some((text, Some(3.0 * ms <= 2.0 * before)))
    }

    fn follow_ups(&mut self) {
        for (measure, row, series, limit) in [
            (
                "Follow-up beside an untouched 100 MiB file",
                Row::Bigfile,
                "calls",
                2.0,
            ),
            ("Follow-up beside 5,000 files", Row::Manyfiles, "calls", 5.0),
            ("... in a session", Row::Manyfiles, "session", 5.0),
            ("Follow-up with `memory_mb`", Row::Memory, "calls", 2.0),
            (
                "Follow-up with a package that it does not import",
                Row::Installed,
                "calls",
                2.0,
            ),
            (
                "Follow-up that imports three large libraries again",
                Row::Imports,
                "calls",
                5.0,
            ),
        ] {
            let both = self
                .results
                .series(row, series)
                .zip(self.results.median(Row::Warm, "calls"));
            let finding = both.map(|(samples, plain)| {
                let ms = samples.median();
                let prepared = if series == "calls" {
                    self.prepared(row)
                } else {
                    String::new()
                };
                let text = format!(
                    "p50 {}, {}x plain (n={}){prepared}",
                    time(ms),
                    number(ms / plain),
                    samples.count()
                );
                (text, Some(ms <= limit * plain))
            });
            self.add(measure, &format!("within {limit}x"), finding);
        }
        let second = self.ratio(
            Row::Twice,
            "calls",
            ("first", "of the first"),
            f64::INFINITY,
        );
        let second = second.map(|(text, _)| (text + &self.prepared(Row::Twice), None));
        self.add("A second pandas call, back to back", "", second);
        self.add(
            "200,000 `print` calls",
            "within 2x",
            self.ratio(Row::Prints, "calls", ("file", "to a file"), 2.0),
        );
    }

    /// Only the faster of llm-sandbox's two kinds of session has a verdict.
    fn conversation(&mut self, measure: &str, row: Row, least_lead: Option<f64>) {
        let total = |side| self.results.series(row, side);
        let ours = total("calls").map(|it| (it.median(), it.count()));
        let finding = ours.map(|(ms, count)| {
            (
                format!("{} (n={count}){}", time(ms), self.prepared(row)),
                None,
            )
        });
        self.add(measure, "", finding);

        let pause = self.results.median(row, "peer-pause").unwrap_or(f64::NAN);
        let beside = |theirs: &Series, least: Option<f64>| {
            let lead = theirs.median() / ours?.0;
            let text = format!(
                "{}, {}x ours (n={}, {pause} s apart)",
                time(theirs.median()),
                number(lead),
                theirs.count()
            );
            Some((text, least.map(|least| lead >= least)))
        };
        let (kept, interactive) = (total("kept"), total("interactive"));
        let best = kept
            .as_ref()
            .zip(interactive.as_ref())
            .map(|(a, b)| a.median().min(b.median()));
        for (measure, theirs) in [
            ("... llm-sandbox, one session", kept),
            ("... llm-sandbox, one interactive session", interactive),
        ] {
            let least = least_lead.filter(|_| theirs.as_ref().map(Series::median) <= best);
            let target = least.map_or(String::new(), |least| format!("at least {least}x"));
            self.add(measure, &target, theirs.and_then(|it| beside(&it, least)));
        }
        self.add(
            "... one bare Pod",
            "",
            total("bare").and_then(|it| beside(&it, None)),
        );
    }

    /// How many of the row's calls found a prepared Pod. Empty if the operator does not count them.
    fn prepared(&self, row: Row) -> String {
        let count = |series| Some(self.results.series(row, series)?.sum());
        count("prepared.hit")
            .zip(count("prepared.miss"))
            .map_or(String::new(), |(hits, misses)| {
                format!("; hits {hits}, misses {misses}")
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn row(samples: Value) -> Value {
        json!({"quick": false, "seconds": 0, "error": null, "samples": samples})
    }

    /// The measure and the verdict of each line that has one.
    fn verdicts(results: Value) -> Vec<String> {
        let table = table(&serde_json::from_value(results).unwrap());
        let lines = table
            .lines()
            .skip(4)
            .map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
        lines
            .filter(|cells| !cells[4].is_empty())
            .map(|cells| format!("{}: {}", cells[1], cells[4]))
            .collect()
    }

    #[test]
    fn the_analyst_is_judged_against_the_faster_peer() {
        for (kept, interactive, expected) in [
            (
                90,
                29,
                "... llm-sandbox, one interactive session: **missed**",
            ),
            (30, 90, "... llm-sandbox, one session: met"),
        ] {
            let analyst = row(json!({"calls": [10], "kept": [kept], "interactive": [interactive]}));
            assert_eq!(
                verdicts(json!({"machine": "", "rows": {"analyst": analyst}})),
                [expected]
            );
        }
    }

    #[test]
    fn the_api_server_is_judged_against_the_baseline() {
        let costing = |ms| json!({"machine": "", "rows": {"sustained": row(json!({"calls": [1], "cpu.api-server": [ms]}))}});
        assert!(verdicts(costing(60)).is_empty());
        for (ms, expected) in [(60, "met"), (61, "**missed**")] {
            let mut results = costing(ms);
            results["baseline"] = costing(90);
            assert_eq!(
                verdicts(results),
                [format!("API server's CPU for a one-shot run: {expected}")]
            );
        }
    }
}
