//! From samples to tables and a chart.

mod chart;
mod costs;
mod targets;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use crate::results::Results;
use crate::rows::Row;

const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/performance.svg";

/// Tables that are published together.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Group {
    Main,
    Proxy,
    Applications,
    Conversations,
}

impl Group {
    fn of(row: Row) -> Self {
        if targets::proxy::ROWS.contains(&row) {
            Self::Proxy
        } else if targets::applications::ROWS.contains(&row) {
            Self::Applications
        } else if targets::conversations::ROWS.contains(&row) {
            Self::Conversations
        } else {
            Self::Main
        }
    }

    fn has_results(self, results: &Results) -> bool {
        results.rows.keys().any(|row| Self::of(*row) == self)
    }
}

/// Every table in Markdown, with its group and the name of its place in the page.
fn parts(results: &Results) -> [(Group, &'static str, String); 8] {
    [
        (Group::Main, "machine", format!("{}\n", results.machine)),
        (Group::Main, "targets", targets::table(results)),
        (Group::Main, "stages", costs::stages(results)),
        (Group::Main, "cpu", costs::cpu(results)),
        (Group::Main, "sizing", costs::sizing(results)),
        (Group::Proxy, "proxy", targets::proxy::table(results)),
        (
            Group::Applications,
            "applications",
            targets::applications::table(results),
        ),
        (
            Group::Conversations,
            "conversations",
            targets::conversations::table(results),
        ),
    ]
}

pub fn tables(results: &Results) -> String {
    let mut text = parts(results).map(|(_, _, table)| table).join("\n");
    for (row, measured) in &results.rows {
        text.extend(
            measured
                .quick
                .then(|| format!("\n{row}: a quick run, whose figures mean little")),
        );
        text.extend(
            measured
                .error
                .as_ref()
                .map(|error| format!("\n{row} failed: {error}")),
        );
    }
    text
}

pub fn save_chart(results: &Results, path: &Path) -> Result<()> {
    fs::write(path, chart::draw(results))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A group is left alone if none of its rows was run, or if `only` names another. Otherwise, a row that was not
/// run shows as not measured.
pub fn publish(results: &Results, only: Option<Group>) -> Result<()> {
    ensure!(
        !results.rows.is_empty(),
        "there are no results: run `cargo xtask bench`"
    );
    for (row, measured) in &results.rows {
        let is_sound = !measured.quick && measured.error.is_none();
        ensure!(
            is_sound,
            "the row '{row}' failed or was quick: run `cargo xtask bench {row}`"
        );
    }
    let mut page = fs::read_to_string(PAGE)?;
    let is_chosen = |group: Group| group.has_results(results) && only.is_none_or(|it| it == group);
    for (group, name, table) in parts(results) {
        if !is_chosen(group) {
            continue;
        }
        page = replace(&page, name, &table)
            .with_context(|| format!("{PAGE} has no place for '{name}'"))?;
    }
    fs::write(PAGE, page)?;
    if is_chosen(Group::Main) {
        save_chart(results, Path::new(CHART))?;
    }
    Ok(())
}

/// Puts `content` between the comments that mark its place.
fn replace(page: &str, name: &str, content: &str) -> Option<String> {
    let (open, close) = (format!("<!-- bench: {name} -->\n"), "<!-- end -->");
    let (before, rest) = page.split_once(&open)?;
    Some(format!(
        "{before}{open}{content}{close}{}",
        rest.split_once(close)?.1
    ))
}

/// A Markdown table whose first line is its head, padded so that a terminal shows it well too.
fn markdown(lines: &[Vec<String>]) -> String {
    let width = |column: usize| {
        lines
            .iter()
            .map(|line| line[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let format = |cells: &[String]| {
        let padded = cells
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("| {cell:0$} ", width(column)));
        padded.collect::<String>() + "|\n"
    };
    let Some((head, body)) = lines.split_first() else {
        return String::new();
    };
    let rule: Vec<_> = (0..head.len())
        .map(|column| "-".repeat(width(column)))
        .collect();
    [head, &rule]
        .into_iter()
        .chain(body)
        .map(|line| format(line))
        .collect()
}

/// To about three digits.
fn number(value: f64) -> String {
    let decimals = [100.0, 10.0]
        .iter()
        .take_while(|bound| value.abs() < **bound)
        .count();
    format!("{value:.decimals$}")
}

fn time(ms: f64) -> String {
    if ms < 1000.0 {
        format!("{} ms", number(ms))
    } else {
        format!("{} s", number(ms / 1000.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_changes_only_its_own_group_of_tables() {
        for (row, expected) in [
            ("users", &["applications"][..]),
            ("analyst", &["conversations"]),
            ("egress", &["proxy"]),
            ("warm", &["machine", "targets", "stages", "cpu", "sizing"]),
        ] {
            let measured =
                serde_json::json!({"quick": false, "seconds": 0, "error": null, "samples": {}});
            let results = serde_json::json!({"machine": "", "rows": {row: measured}});
            let results = serde_json::from_value(results).unwrap();
            let changed: Vec<_> = parts(&results)
                .into_iter()
                .filter_map(|(group, name, _)| group.has_results(&results).then_some(name))
                .collect();
            assert_eq!(changed, expected);
        }
    }

    #[test]
    fn only_the_marked_place_changes() {
        let page =
            "a\n<!-- bench: x -->\nold\n<!-- end -->\n<!-- bench: y -->\nkept\n<!-- end -->\n";
        assert_eq!(
            replace(page, "x", "new\n").unwrap(),
            page.replace("old", "new")
        );
        assert_eq!(replace(page, "z", ""), None);
    }
}
