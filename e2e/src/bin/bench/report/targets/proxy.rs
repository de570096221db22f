//! The targets for packages and egress. Each row has its own baseline, so it can be run alone.

use super::{Finding, Table, UNCHANGED};
use crate::report::{markdown, number, time};
use crate::results::Results;
use crate::rows::Row;

pub const ROWS: [Row; 3] = [Row::Packages, Row::Egress, Row::Unused];

/// It names its machine, since it can be published without the other tables.
pub fn table(results: &Results) -> String {
    let mut table = Table::new(results);
    table.proxy();
    format!("{}\n\n{}", results.machine, markdown(&table.lines))
}

impl Table<'_> {
    fn proxy(&mut self) {
        self.add(
            "Time added by a small cached wheel",
            "under 1.00 s",
            self.added(Row::Packages, "calls", "plain", 1000.0),
        );
        self.add(
            "Warm `print(1)` with egress",
            "within 1.5x",
            self.ratio(Row::Egress, "calls", ("plain", "without"), 1.5),
        );
        for (measure, connection) in [
            ("Time that the proxy adds to a request", "kept"),
            ("... with a new TLS connection for each", "new"),
        ] {
            let (proxied, direct) = (
                format!("proxied.{connection}"),
                format!("direct.{connection}"),
            );
            self.add(
                measure,
                "under 10.0 ms",
                self.added(Row::Egress, &proxied, &direct, 10.0),
            );
        }
        let memory = self.results.series(Row::Egress, "memory").map(|peaks| {
            let mib = peaks.largest();
            (format!("{} MiB at its peak", number(mib)), Some(mib < 64.0))
        });
        self.add(
            "The proxy's memory with 200 streams",
            "under 64 MiB",
            memory,
        );
        self.add(
            "Warm `print(1)` beside an unused proxy",
            "unchanged (within 10%)",
            self.ratio(
                Row::Unused,
                "with.calls",
                ("without.calls", "without"),
                UNCHANGED,
            ),
        );
    }

    /// The difference between two medians, which must be under `limit_ms`.
    fn added(&self, row: Row, series: &str, baseline: &str, limit_ms: f64) -> Finding {
        let (ms, baseline_ms, count) = self.medians(row, series, baseline)?;
        let added = ms - baseline_ms;
        let text = format!(
            "{}: {} against {} (n={count})",
            time(added),
            time(ms),
            time(baseline_ms)
        );
        Some((text, Some(added < limit_ms)))
    }
}
