//! The text view of a run's result, which is written for a model to read.

use std::{borrow::Cow, fmt::Write};

use sandglass_crds::{Outcome, SessionStatus};

use sandglass_core::{runs::RunReport, terminal, workspaces::folder_line};

/// The files whose links the text spells out. A link is several times as long as a name.
const MAX_LINKS_IN_TEXT: usize = 20;
/// What cursor movements may add to a stream's length in the text.
const SCREEN_SLACK_CHARS: usize = 2000;

/// `is_partial` says that running out of time was expected.
pub fn text(report: &RunReport, is_partial: bool) -> String {
    let status = &report.status;
    let details = [
        is_partial.then(|| "partial output".to_owned()),
        status.exit_code.map(|code| format!("exit code {code}")),
        status.signal.clone(),
        status.duration_ms.map(|ms| format!("{ms} ms")),
        status
            .retry_after_seconds
            .map(|seconds| format!("retry in {seconds} s")),
        report
            .execution
            .as_ref()
            .map(|name| format!("execution {name}")),
    ];
    let details = details.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let mut text = format!("Outcome: {}", report.outcome_name());
    let mut section = |heading: &str, body: &str| {
        let _ = write!(text, "{heading}{}", body.strip_suffix('\n').unwrap_or(body));
    };
    if !details.is_empty() {
        section(" ", &format!("({details})"));
    }
    if let Some(message) = report.message() {
        section("\n", &message);
    }
    let stdout = on_screen(report.stdout(), report.files.stdout_screen.as_deref());
    let stderr = on_screen(report.stderr(), report.files.stderr_screen.as_deref());
    for (name, output, url, is_from_whole) in [
        (
            "stdout",
            &stdout,
            &report.files.stdout_url,
            report.files.stdout_screen.is_some(),
        ),
        (
            "stderr",
            &stderr,
            &report.files.stderr_url,
            report.files.stderr_screen.is_some(),
        ),
    ] {
        let state = if is_from_whole {
            "as a terminal shows it"
        } else {
            "truncated"
        };
        let saved = url
            .as_ref()
            .map(|url| format!(" ({state}; saved at {url})"))
            .unwrap_or_default();
        if !output.is_empty() {
            section(&format!("\n\n{name}{saved}:\n"), output);
        }
    }
    let never_ran = matches!(
        report.outcome(),
        Some(Outcome::Rejected | Outcome::Unavailable)
    );
    if stdout.is_empty() && stderr.is_empty() && !never_ran {
        section(
            "\n\n",
            if report.is_running() {
                "(no new output)"
            } else {
                "(no output)"
            },
        );
    }
    if !report.files.files.is_empty() {
        section("\n\n", "Files, each with its download link:");
    }
    for (index, file) in report.files.files.iter().enumerate() {
        if index == MAX_LINKS_IN_TEXT {
            let links = if report.files.links_start_alike {
                "start in the same way"
            } else {
                "list_files gives"
            };
            section("\n", &format!("More files, whose links {links}:"));
        }
        let short =
            (index >= MAX_LINKS_IN_TEXT).then(|| format!("{} ({} bytes)", file.name, file.size));
        section("\n- ", &short.unwrap_or_else(|| file.to_string()));
    }
    if !status.folders.is_empty() {
        section(
            "\n\n",
            "Folders with new or changed files, which list_files shows:",
        );
    }
    for folder in &status.folders {
        section("\n- ", &folder_line(folder));
    }
    for (index, package) in status.packages.iter().enumerate() {
        let version = package.version.as_deref().unwrap_or_default();
        section(
            if index == 0 { "\n\nPackages: " } else { ", " },
            &format!("{} {version}", package.name),
        );
    }
    if let Some(execution) = report.execution.as_ref().filter(|_| report.is_running()) {
        let arguments = format!("execution \"{execution}\" and cursor \"{}\"", report.cursor);
        section("\n\nFor its result, call wait_for_run with ", &arguments);
    }
    if let Some(state) = status.session.filter(|_| !report.is_running()) {
        section("\n\nSession: ", session_summary(state));
    }
    if let Some(conversation) = &report.conversation {
        section("\n\nconversation_id: ", conversation);
    }
    text
}

/// A stream as a terminal would show it. `whole` is that for the saved copy of a truncated one.
fn on_screen<'a>(stream: &'a str, whole: Option<&'a str>) -> Cow<'a, str> {
    match whole {
        Some(whole) => whole.into(),
        None if terminal::has_controls(stream) => {
            terminal::render(stream, stream.chars().count() + SCREEN_SLACK_CHARS).into()
        }
        None => stream.into(),
    }
}

fn session_summary(session: SessionStatus) -> &'static str {
    match (session.continued, session.alive) {
        (true, true) => "continued, and its variables are kept for the next call with keep_state",
        (false, true) => "its variables are kept for the next call with keep_state",
        (_, false) => "none is kept, so the next call with keep_state starts with no variables",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::wire::run_output::RunOutput;

    fn report(status: Value) -> RunReport {
        RunReport {
            execution: Some("run".into()),
            status: serde_json::from_value(status).unwrap(),
            ..RunReport::default()
        }
    }

    #[test]
    fn the_text_labels_each_stream() {
        let report = report(
            json!({"outcome": "Error", "exitCode": 1, "durationMs": 3, "stdout": "7\n", "stderr": "no"}),
        );
        assert_eq!(
            text(&report, false),
            "Outcome: Error (exit code 1, 3 ms, execution run)\n\nstdout:\n7\n\nstderr:\nno"
        );
    }

    #[test]
    fn the_text_is_what_a_terminal_shows_and_the_structure_is_exact() {
        let stdout = "\x1b[32m1%\r99%\x1b[0m\n";
        let report = report(json!({"outcome": "Ok", "stdout": stdout, "message": "A note."}));
        assert_eq!(
            text(&report, false),
            "Outcome: Ok (execution run)\nA note.\n\nstdout:\n99%"
        );
        assert_eq!(json!(RunOutput::of(&report))["stdout"], stdout);
    }

    #[test]
    fn a_folder_is_one_line_and_its_files_count_as_listed() {
        let folders = json!([{"name": "photos", "fileCount": 2500, "size": 7}]);
        let status = json!({"outcome": "Ok", "folders": folders, "fileCount": 2500});
        let report = RunReport {
            conversation: Some("chat".into()),
            ..report(status)
        };
        assert!(
            text(&report, false)
                .ends_with("- photos/ (2500 files, 7 bytes)\n\nconversation_id: chat")
        );
        assert_eq!(
            (&json!(RunOutput::of(&report))["folders"], report.message()),
            (&folders, None)
        );
    }

    #[test]
    fn silence_is_stated() {
        assert!(text(&report(json!({"outcome": "Ok"})), false).ends_with("(no output)"));
    }
}
