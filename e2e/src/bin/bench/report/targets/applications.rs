//! The targets for an application's users and for REST. Each row has its own baseline, so it can be run alone.

use super::{Table, UNCHANGED};
use crate::report::{markdown, time};
use crate::results::Results;
use crate::rows::Row;
use crate::seed::CONVERSATIONS_PER_USER;

pub const ROWS: [Row; 2] = [Row::Rest, Row::Users];

/// It names its machine, since it can be published without the other tables.
pub fn table(results: &Results) -> String {
    let mut table = Table::new(results);
    table.users();
    table.rest();
    format!("{}\n\n{}", results.machine, markdown(&table.lines))
}

impl Table<'_> {
    fn users(&mut self) {
        let stored = self.results.median(Row::Users, "many.users").map(|users| {
            let conversations = users * CONVERSATIONS_PER_USER as f64;
            (
                format!("{users} users, {conversations} conversations"),
                None,
            )
        });
        self.add("Stored", "", stored);
        let baseline = format!("with {CONVERSATIONS_PER_USER}");
        for (measure, series) in [
            ("A call that writes a file", "calls"),
            ("Listing a user's conversations", "listings"),
            ("Erasing a conversation", "erase.conversation"),
            ("Erasing a user", "erase.user"),
        ] {
            let (many, few) = (format!("many.{series}"), format!("few.{series}"));
            let finding = self.ratio(Row::Users, &many, (&few, &baseline), 1.5);
            self.add(measure, "within 1.5x", finding);
        }
        for (measure, series, percent) in [
            ("The slowest of those calls", "many.calls", 100),
            ("Usage, with a page of 50 users", "many.usage", 50),
        ] {
            let finding = self.results.series(Row::Users, series).map(|samples| {
                let ms = time(samples.percentile(percent));
                (format!("{ms} (n={})", samples.count()), None)
            });
            self.add(measure, "", finding);
        }
        self.add(
            "Memory with them stored",
            "under 32 and 64 MiB",
            self.mib(Row::Users, "many.memory", [32.0, 64.0]),
        );
    }

    fn rest(&mut self) {
        for (measure, series) in [
            ("Warm `print(1)` by REST", "calls"),
            ("Listing the Runners by REST", "runners"),
        ] {
            let (rest, mcp) = (format!("rest.{series}"), format!("mcp.{series}"));
            let finding = self.ratio(Row::Rest, &rest, (&mcp, "by MCP"), UNCHANGED);
            self.add(measure, "no slower (within 10%)", finding);
        }
    }
}
