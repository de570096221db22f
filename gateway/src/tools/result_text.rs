//! The text view of a run's result, which is written for a model to read.

use std::{borrow::Cow, fmt::Write};

use sandglass_crds::Outcome;

use super::{result::RunResult, session};
use crate::{files, terminal};

/// The files whose links the text spells out. A link is several times as long as a name.
const MAX_LINKS_IN_TEXT: usize = 20;
/// What cursor movements may add to a stream's length in the text.
const SCREEN_SLACK_CHARS: usize = 2000;

impl RunResult {
    pub fn text(&self) -> String {
        let status = &self.status;
        let details = [
            self.partial.then(|| "partial output".to_owned()),
            status.exit_code.map(|code| format!("exit code {code}")),
            status.signal.clone(),
            status.duration_ms.map(|ms| format!("{ms} ms")),
            status.retry_after_seconds.map(|seconds| format!("retry in {seconds} s")),
            self.execution.as_ref().map(|name| format!("execution {name}")),
        ];
        let details = details.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let mut text = format!("Outcome: {}", self.outcome());
        let mut section = |heading: &str, body: &str| {
            let _ = write!(text, "{heading}{}", body.strip_suffix('\n').unwrap_or(body));
        };
        if !details.is_empty() {
            section(" ", &format!("({details})"));
        }
        if let Some(message) = self.message() {
            section("\n", &message);
        }
        let stdout = on_screen(self.stdout(), self.files.stdout_screen.as_deref());
        let stderr = on_screen(self.stderr(), self.files.stderr_screen.as_deref());
        for (name, output, url, is_from_whole) in [
            ("stdout", &stdout, &self.files.stdout_url, self.files.stdout_screen.is_some()),
            ("stderr", &stderr, &self.files.stderr_url, self.files.stderr_screen.is_some()),
        ] {
            let state = if is_from_whole { "as a terminal shows it" } else { "truncated" };
            let saved = url.as_ref().map(|url| format!(" ({state}; saved at {url})")).unwrap_or_default();
            if !output.is_empty() {
                section(&format!("\n\n{name}{saved}:\n"), output);
            }
        }
        let never_ran = matches!(self.outcome(), Outcome::Rejected | Outcome::Unavailable);
        if stdout.is_empty() && stderr.is_empty() && !never_ran {
            section("\n\n", "(no output)");
        }
        if !self.files.files.is_empty() {
            section("\n\n", "Files, each with its download link:");
        }
        for (index, file) in self.files.files.iter().enumerate() {
            if index == MAX_LINKS_IN_TEXT {
                section("\n", "More files, whose links start in the same way:");
            }
            let short = (index >= MAX_LINKS_IN_TEXT).then(|| format!("{} ({} bytes)", file.name, file.size));
            section("\n- ", &short.unwrap_or_else(|| file.to_string()));
        }
        if !status.folders.is_empty() {
            section("\n\n", "Folders with new or changed files, which list_files shows:");
        }
        for folder in &status.folders {
            section("\n- ", &files::folder_line(folder));
        }
        if let Some(state) = status.session {
            section("\n\nSession: ", session::summary(state));
        }
        if let Some(conversation) = &self.conversation {
            section("\n\nconversation_id: ", conversation);
        }
        text
    }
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
