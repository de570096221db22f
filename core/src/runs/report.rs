//! All that there is to tell a caller about one run.

use jiff::Timestamp;
use sandglass_crds::{ExecutionStatus, Outcome};

use super::{
    advice,
    cursor::Cursor,
    submission::{RunResult, Verdict},
    wait::was_claimed,
};
use crate::{
    error::{Error, ErrorKind},
    workspaces::{NEW_CONVERSATION, RunFiles},
};

/// What replies give in place of an outcome, for a run that has not ended.
pub const RUNNING: &str = "Running";

#[derive(Default)]
pub struct RunReport {
    /// While the run goes on, it has only the output that the caller had not seen.
    pub status: ExecutionStatus,
    /// How much of the output the caller will have seen with this report.
    pub cursor: Cursor,
    pub is_being_cancelled: bool,
    /// When the Execution was made, if this call read it.
    pub created: Option<Timestamp>,
    /// The kind of error for which the gateway itself refused the request, if it did.
    pub refusal: Option<ErrorKind>,
    /// The Execution's name, if one was made.
    pub execution: Option<String>,
    /// Present when the caller named one, or has files or a session to come back to.
    pub conversation: Option<String>,
    pub files: RunFiles,
    /// The Runner's name.
    pub language: String,
    /// The names of the variables that the program was given.
    pub variables: Vec<String>,
    pub conversation_was_given: bool,
    /// The code came inside a Markdown fence.
    pub was_fenced: bool,
    pub has_escaped_line_breaks: bool,
    /// The run seems to have looked for files, in a conversation that had never held any.
    pub expected_missing_files: bool,
    /// What the door adds about its own arguments.
    pub hint: Option<String>,
}

/// A bad request is an outcome like any other.
impl From<Error> for RunReport {
    fn from(error: Error) -> Self {
        let outcome = match error.kind {
            ErrorKind::Unavailable => Outcome::Unavailable,
            _ => Outcome::Rejected,
        };
        let report = Self {
            refusal: Some(error.kind),
            ..Self::default()
        };
        report.ended(Verdict(outcome, error.message).into())
    }
}

impl RunReport {
    pub(super) fn ended(
        self,
        RunResult {
            execution,
            conversation,
            mut status,
        }: RunResult,
    ) -> Self {
        let cursor = self.cursor.after(&status);
        if status.outcome.is_none() {
            [status.stdout, status.stderr] = self.cursor.unseen(&status).map(Some);
        }
        let useful = self.conversation_was_given
            || status.outcome.is_none()
            || status.session.is_some_and(|session| session.alive)
            || !status.files.is_empty()
            || !status.packages.is_empty()
            || status.file_count.is_some_and(|count| count > 0)
            || status.stdout_file.is_some()
            || status.stderr_file.is_some();
        Self {
            execution,
            conversation: conversation.filter(|_| useful),
            status,
            cursor,
            ..self
        }
    }

    /// Absent while the run goes on.
    pub fn outcome(&self) -> Option<Outcome> {
        self.status.outcome
    }

    /// The outcome as replies give it, which can be [`RUNNING`].
    pub fn outcome_name(&self) -> String {
        self.outcome()
            .map_or(RUNNING.into(), |outcome| outcome.to_string())
    }

    pub fn is_running(&self) -> bool {
        self.outcome().is_none()
    }

    pub fn stdout(&self) -> &str {
        self.status.stdout.as_deref().unwrap_or_default()
    }

    pub fn stderr(&self) -> &str {
        self.status.stderr.as_deref().unwrap_or_default()
    }

    /// The operator's message, and what only the gateway knows about the call.
    pub fn message(&self) -> Option<String> {
        let mut notes: Vec<String> = self
            .status
            .message
            .iter()
            .chain(&self.hint)
            .cloned()
            .collect();
        if self.is_running() {
            let state = match (self.is_being_cancelled, was_claimed(&self.status)) {
                (true, _) => "The run has been cancelled, and has yet to stop.",
                (false, true) => "The run goes on.",
                (false, false) => "The run is waiting for a sandbox.",
            };
            notes.insert(0, state.to_owned());
        }
        if self.was_fenced {
            notes.push("The Markdown fence around the code was removed.".to_owned());
        }
        if self.has_escaped_line_breaks {
            notes.push(advice::ESCAPED_LINE_BREAKS.to_owned());
        }
        if self.expected_missing_files {
            notes.push(
                if self.conversation_was_given {
                    NEW_CONVERSATION
                } else {
                    advice::NO_CONVERSATION
                }
                .to_owned(),
            );
        }
        notes.extend(self.files.notes.iter().cloned());
        if self.files.stdout_url.is_some() || self.files.stderr_url.is_some() {
            notes.push(
                "To page through the saved output, pass the last part of its link to read_file."
                    .to_owned(),
            );
        }
        let (listed, made) = (
            self.status.files.len(),
            self.status.file_count.unwrap_or(0) as usize,
        );
        let in_folders: usize = self
            .status
            .folders
            .iter()
            .map(|folder| folder.file_count as usize)
            .sum();
        if made > listed + in_folders {
            notes.push(format!(
                "Only {listed} of the {made} files are listed; list_files shows the rest."
            ));
        }
        Some(notes.join("\n")).filter(|message| !message.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_made_up_conversation_is_returned_only_with_files() {
        let conversation = |conversation_was_given, files| {
            let status = serde_json::from_value(json!({"outcome": "Ok", "files": files})).unwrap();
            let result = RunResult {
                execution: None,
                conversation: Some("chat".into()),
                status,
            };
            RunReport {
                conversation_was_given,
                ..RunReport::default()
            }
            .ended(result)
            .conversation
            .is_some()
        };
        assert!(!conversation(false, json!([])));
        assert!(conversation(true, json!([])));
        assert!(conversation(false, json!([{"name": "a", "size": 1}])));
    }
}
