//! From samples to tables and a chart.

mod chart;
mod costs;
mod targets;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::results::Results;
use crate::rows::Row;

const PAGE: &str = "docs/performance.md";
const PROXY_PART: &str = "proxy";
const APPLICATIONS_PART: &str = "applications";
const CHART: &str = "docs/performance.svg";

/// Every table in Markdown, with the name of its place in the page.
fn parts(results: &Results) -> [(&'static str, String); 7] {
    [
        ("machine", format!("{}\n", results.machine)),
        ("targets", targets::table(results)),
        ("stages", costs::stages(results)),
        ("cpu", costs::cpu(results)),
        ("sizing", costs::sizing(results)),
        (PROXY_PART, targets::proxy::table(results)),
        (APPLICATIONS_PART, targets::applications::table(results)),
    ]
}

/// The part that shows `row`, if that is one of those that are published apart.
fn own_part(row: Row) -> Option<&'static str> {
    if targets::proxy::ROWS.contains(&row) {
        Some(PROXY_PART)
    } else if targets::applications::ROWS.contains(&row) {
        Some(APPLICATIONS_PART)
    } else {
        None
    }
}

/// Whether any row of the part's group was run. All parts but two are one group.
fn has_results(results: &Results, part: &str) -> bool {
    let group = [PROXY_PART, APPLICATIONS_PART]
        .into_iter()
        .find(|own| *own == part);
    results.rows.keys().any(|row| own_part(*row) == group)
}

pub fn tables(results: &Results) -> String {
    let mut text = parts(results).map(|(_, table)| table).join("\n");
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

/// The proxy's table, the applications' table and the rest of the page are each left alone if none of their rows
/// was run. Otherwise, a row that was not shows as not measured.
pub fn publish(results: &Results) -> Result<()> {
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
    for (name, table) in parts(results) {
        if !has_results(results, name) {
            continue;
        }
        page = replace(&page, name, &table)
            .with_context(|| format!("{PAGE} has no place for '{name}'"))?;
    }
    fs::write(PAGE, page)?;
    if has_results(results, "targets") {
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
            ("egress", &["proxy"]),
            ("warm", &["machine", "targets", "stages", "cpu", "sizing"]),
        ] {
            let measured =
                serde_json::json!({"quick": false, "seconds": 0, "error": null, "samples": {}});
            let results = serde_json::json!({"machine": "", "rows": {row: measured}});
            let results = serde_json::from_value(results).unwrap();
            let mut changed = parts(&results).map(|(name, _)| name).to_vec();
            changed.retain(|name| has_results(&results, name));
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
