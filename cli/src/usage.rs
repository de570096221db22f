//! `kubectl sandglass usage`: what a caller and its users have used, from the gateway's `/v1/usage`.

use anyhow::{Context, ensure};
use clap::ValueEnum;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::{
    connect,
    gateway::Gateway,
    ids::EndUser,
    terminal::{self, Format},
};

/// The most that the gateway gives at once.
const USERS_PER_PAGE: usize = 200;
const TOTAL: &str = "<total>";

#[derive(clap::Args)]
pub struct Options {
    /// What gets a line. With `day`, the JSON has no users.
    #[arg(long, default_value = "day")]
    by: By,
    /// The first day to count, such as 2026-03-01, in UTC. The default is the first that is kept.
    #[arg(long, value_name = "DAY")]
    from: Option<Date>,
    /// The last day to count. The default is today.
    #[arg(long, value_name = "DAY")]
    to: Option<Date>,
    #[command(flatten)]
    user: EndUser,
    /// How to print it.
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum By {
    Day,
    User,
}

#[derive(Serialize, Deserialize)]
struct Report {
    total: Figures,
    days: Vec<Day>,
    #[serde(skip_serializing_if = "Option::is_none")]
    users: Option<Vec<User>>,
    #[serde(skip_serializing)]
    next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct User {
    user: String,
    total: Figures,
    days: Vec<Day>,
}

#[derive(Serialize, Deserialize)]
struct Day {
    day: Date,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Figures {
    runs: u64,
    cpu_seconds: f64,
    stored_bytes: u64,
}

pub async fn run(connection: &connect::Options, options: Options) -> anyhow::Result<()> {
    ensure!(
        (options.from.zip(options.to)).is_none_or(|(from, to)| from <= to),
        "--from is after --to"
    );
    let gateway = connection.connect_as_caller().await?;
    let gateway = gateway.for_user(options.user.end_user.as_deref())?;
    let report = fetch(
        async |cursor| page(&gateway, &options, cursor).await,
        options.by,
    )
    .await?;
    Ok(terminal::print(&match options.output {
        Format::Table => report.table(),
        Format::Json => terminal::json(&report)?,
    })?)
}

async fn page(
    gateway: &Gateway,
    options: &Options,
    cursor: Option<String>,
) -> anyhow::Result<Report> {
    let limit = match options.by {
        By::Day => 1,
        By::User => USERS_PER_PAGE,
    };
    let query = [
        ("from", options.from.map(|day| day.to_string())),
        ("to", options.to.map(|day| day.to_string())),
        ("limit", Some(limit.to_string())),
        ("cursor", cursor),
    ];
    let mut url = gateway.url(["v1", "usage"])?;
    url.query_pairs_mut()
        .extend_pairs(query.into_iter().filter_map(|(name, it)| Some((name, it?))));
    let reply = gateway.get(url).await?.json().await;
    reply.context("cannot read the gateway's answer")
}

/// Joins the pages that `page` gives for each cursor. Users come in the order of their ids.
async fn fetch(
    page: impl AsyncFn(Option<String>) -> anyhow::Result<Report>,
    by: By,
) -> anyhow::Result<Report> {
    let mut report = page(None).await?;
    let mut users = report.users.take().unwrap_or_default();
    if by == By::User {
        let mut cursor = report.next_cursor.take();
        while cursor.is_some() {
            let next = page(cursor).await?;
            users.extend(next.users.into_iter().flatten());
            cursor = next.next_cursor;
        }
        users.sort_by(|one, other| one.user.cmp(&other.user));
        report.users = Some(users);
    }
    Ok(report)
}

impl Report {
    fn table(&self) -> String {
        let (first, mut rows): (_, Vec<_>) = match &self.users {
            Some(users) => {
                let row = |user: &User| user.total.row(terminal::id(&user.user));
                ("USER", users.iter().map(row).collect())
            }
            None => {
                let row = |day: &Day| day.figures.row(day.day.to_string());
                ("DAY", self.days.iter().map(row).collect())
            }
        };
        rows.push(self.total.row(TOTAL.into()));
        terminal::table([first, "RUNS", "CPU-SECONDS", "STORED"], rows)
    }
}

impl Figures {
    fn row(&self, name: String) -> [String; 4] {
        let cpu = format!("{:.1}", self.cpu_seconds);
        [name, self.runs.to_string(), cpu, size(self.stored_bytes)]
    }
}

/// In Kubernetes' units, such as `1.5Mi`.
fn size(bytes: u64) -> String {
    let units = [("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10)];
    match units.into_iter().find(|(_, bits)| bytes >> bits > 0) {
        Some((unit, bits)) => format!("{:.1}{unit}", bytes as f64 / (1u64 << bits) as f64),
        None => bytes.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn two_pages(cursor: Option<String>) -> anyhow::Result<Report> {
        let (user, next) = match cursor.as_deref() {
            None => ("zoë", Some("second")),
            Some("second") => ("\x1b[2J", None),
            Some(other) => panic!("the cursor {other:?}"),
        };
        let figures = |runs, bytes| json!({"runs": runs, "cpuSeconds": 0.26, "storedBytes": bytes});
        let day = json!({"day": "2026-03-01", "runs": 3, "cpuSeconds": 2, "storedBytes": 1024});
        Ok(serde_json::from_value(json!({
            "total": figures(3, 3 << 19),
            "days": [day],
            "users": [{"user": user, "total": figures(1, 1023), "days": []}],
            "next_cursor": next,
        }))?)
    }

    #[tokio::test]
    async fn users_come_from_every_page() {
        assert_eq!(
            fetch(two_pages, By::User).await.unwrap().table(),
            r#"USER          RUNS   CPU-SECONDS   STORED
"\u{1b}[2J"   1      0.3           1023
zoë           1      0.3           1023
<total>       3      0.3           1.5Mi
"#
        );
    }

    #[tokio::test]
    async fn days_come_without_a_part_of_the_users() {
        let report = fetch(two_pages, By::Day).await.unwrap();
        assert!(
            report
                .table()
                .contains("2026-03-01   3      2.0           1.0Ki")
        );
        let printed = json!(report);
        let keys: Vec<_> = printed.as_object().unwrap().keys().collect();
        assert!(
            keys.len() == 2 && printed["days"][0]["runs"] == 3,
            "{printed}"
        );
    }
}
