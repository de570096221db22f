//! A run's result in its two views, text and structured, each of which is enough alone.
//!
//! The text is put together in `result_text`.

use sandglass_crds::{ExecutionStatus, Outcome, OutputFolder};
use serde_json::{Value, json};

use super::{
    Offer, Reply, Schema, advice,
    schema::{array, boolean, choice, integer, string},
    session,
};
use crate::{
    files::{self, NEW_CONVERSATION, RunFiles},
    runs::Finished,
};

const OUTCOMES: [Outcome; 11] = [
    Outcome::Ok,
    Outcome::Error,
    Outcome::Signalled,
    Outcome::CompileError,
    Outcome::TimedOut,
    Outcome::OutOfMemory,
    Outcome::OutOfDisk,
    Outcome::Cancelled,
    Outcome::Rejected,
    Outcome::Unavailable,
    Outcome::Lost,
];

#[derive(Default)]
pub struct RunResult {
    pub status: ExecutionStatus,
    pub execution: Option<String>,
    /// Present when the caller named one, or has files or a session to come back to.
    pub conversation: Option<String>,
    pub files: RunFiles,
    /// Running out of time was expected, and is not a failure.
    pub partial: bool,
    pub language: String,
    pub variables: Vec<String>,
    pub conversation_was_given: bool,
    pub timeout_ms: Option<u64>,
    pub was_fenced: bool,
    pub has_escaped_line_breaks: bool,
    /// The run seems to have looked for files, in a conversation that had never held any.
    pub was_new: bool,
}

impl RunResult {
    pub fn ended(self, Finished { execution, conversation, status }: Finished) -> Self {
        let useful = self.conversation_was_given
            || status.session.is_some_and(|session| session.alive)
            || !status.files.is_empty()
            || status.file_count.is_some_and(|count| count > 0)
            || status.stdout_file.is_some()
            || status.stderr_file.is_some();
        Self { execution, conversation: conversation.filter(|_| useful), status, ..self }
    }

    pub fn outcome(&self) -> Outcome {
        self.status.outcome.unwrap_or(Outcome::Lost)
    }

    pub fn success(&self) -> bool {
        self.outcome() == Outcome::Ok || self.partial
    }

    pub fn stdout(&self) -> &str {
        self.status.stdout.as_deref().unwrap_or_default()
    }

    pub fn stderr(&self) -> &str {
        self.status.stderr.as_deref().unwrap_or_default()
    }

    /// The folders whose changed files are not listed one by one, if there are any.
    pub fn folders(&self) -> Option<&[OutputFolder]> {
        Some(self.status.folders.as_slice()).filter(|folders| !folders.is_empty())
    }

    /// The operator's message, and what only the gateway knows about the call.
    pub fn message(&self) -> Option<String> {
        let mut notes: Vec<String> = self.status.message.iter().cloned().collect();
        if let Some(ms) = self.timeout_ms.filter(|_| self.outcome() == Outcome::TimedOut) {
            notes.push(format!(
                "`timeout` is in milliseconds, so {ms} allowed {} s. To give seconds, use `timeout_seconds`.",
                ms.div_ceil(1000)
            ));
        }
        if self.was_fenced {
            notes.push("The Markdown fence around the code was removed.".to_owned());
        }
        if self.has_escaped_line_breaks {
            notes.push(advice::ESCAPED_LINE_BREAKS.to_owned());
        }
        if self.was_new {
            notes.push(
                if self.conversation_was_given { NEW_CONVERSATION } else { advice::NO_CONVERSATION }
                    .to_owned(),
            );
        }
        notes.extend(self.files.notes.iter().cloned());
        if self.files.stdout_url.is_some() || self.files.stderr_url.is_some() {
            notes.push(
                "To page through the saved output, pass the last part of its link to read_file.".to_owned(),
            );
        }
        let (listed, made) = (self.status.files.len(), self.status.file_count.unwrap_or(0) as usize);
        let in_folders: usize = self.status.folders.iter().map(|folder| folder.file_count as usize).sum();
        if made > listed + in_folders {
            notes.push(format!("Only {listed} of the {made} files are listed; list_files shows the rest."));
        }
        Some(notes.join("\n")).filter(|message| !message.is_empty())
    }

    pub fn structured(&self) -> Value {
        let status = &self.status;
        without_nulls(json!({
            "success": self.success(),
            "outcome": self.outcome(),
            "exitCode": status.exit_code,
            "signal": status.signal,
            "stdout": self.stdout(),
            "stderr": self.stderr(),
            "truncated": status.truncated.unwrap_or(false),
            "stdoutUrl": self.files.stdout_url,
            "stderrUrl": self.files.stderr_url,
            "durationMs": status.duration_ms.unwrap_or(0),
            "memoryBytes": status.memory_bytes.unwrap_or(0),
            "files": self.files.files,
            "folders": self.folders(),
            "conversation_id": self.conversation,
            "session": status.session,
            "execution": self.execution,
            "message": self.message(),
            "retryAfterSeconds": status.retry_after_seconds,
        }))
    }

    /// A reply with this run's images and verdict around the given views.
    pub fn reply(self, text: String, structured: Value) -> Reply {
        Reply { text, structured, is_error: !self.success(), images: self.files.images }
    }
}

/// Output schemas have no nullable types, so what is unknown is left out.
pub fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

/// The fields that every tool that runs code gives.
pub fn verdict_schema() -> Schema {
    let meaning = "How it ended. The code did not run after CompileError, Rejected or Unavailable, and may \
                   have after Cancelled or Lost.";
    Schema::new()
        .required("outcome", choice(meaning, &OUTCOMES.map(|outcome| outcome.to_string())))
        .optional("message", string("The cause of the outcome, or advice."))
        .optional("execution", string("The name of the Execution resource, if one was made."))
}

pub fn files_schema(description: &str) -> Value {
    let file = Schema::new()
        .required("name", string("Its path under /data."))
        .required("url", string("A download link that needs no token."))
        .required("size", integer("Its size in bytes."))
        .required("mimeType", string("Its media type."));
    array(description, file.described("A file."))
}

pub fn folders_schema() -> Value {
    files::folders_schema("Folders with more such files, which are too many to list or are a tool's own.")
}

/// The schema of [`RunResult::structured`].
pub fn schema(offer: &Offer) -> Schema {
    verdict_schema()
        .required("success", boolean("Whether the call did what was asked."))
        .optional("exitCode", integer("The program's exit code, if it exited."))
        .optional("signal", string("The signal that killed the program, if one did."))
        .required("stdout", string("Standard output."))
        .required("stderr", string("Standard error."))
        .required("truncated", boolean("Whether the middle of either stream was left out."))
        .optional_if(offer.store, "stdoutUrl", string("A link to standard output, when it was truncated."))
        .optional_if(offer.store, "stderrUrl", string("A link to standard error, when it was truncated."))
        .required("durationMs", integer("How long the program ran."))
        .required("memoryBytes", integer("Its peak memory, or 0 if unknown."))
        .required("files", files_schema("The files that the run added or changed."))
        .optional_if(offer.store, "folders", folders_schema())
        .optional_if(
            offer.store || offer.sessions(),
            "conversation_id",
            string("Pass it to later calls to use the same files."),
        )
        .optional_if(offer.sessions(), "session", session::schema())
        .optional("retryAfterSeconds", integer("When overloaded, how long to wait before trying again."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finished(result: RunResult, status: Value) -> RunResult {
        let status = serde_json::from_value(status).unwrap();
        result.ended(Finished { execution: Some("run".into()), conversation: Some("chat".into()), status })
    }

    #[test]
    fn the_text_labels_each_stream() {
        let status =
            json!({"outcome": "Error", "exitCode": 1, "durationMs": 3, "stdout": "7\n", "stderr": "no"});
        assert_eq!(
            finished(RunResult::default(), status).text(),
            "Outcome: Error (exit code 1, 3 ms, execution run)\n\nstdout:\n7\n\nstderr:\nno"
        );
    }

    #[test]
    fn the_text_is_what_a_terminal_shows_and_the_structure_is_exact() {
        let stdout = "\x1b[32m1%\r99%\x1b[0m\n";
        let result =
            finished(RunResult::default(), json!({"outcome": "Ok", "stdout": stdout, "message": "A note."}));
        assert_eq!(result.text(), "Outcome: Ok (execution run)\nA note.\n\nstdout:\n99%");
        assert_eq!(result.structured()["stdout"], stdout);
    }

    #[test]
    fn a_folder_is_one_line_and_its_files_count_as_listed() {
        let folders = json!([{"name": "photos", "fileCount": 2500, "size": 7}]);
        let result =
            finished(RunResult::default(), json!({"outcome": "Ok", "folders": folders, "fileCount": 2500}));
        assert!(result.text().ends_with("- photos/ (2500 files, 7 bytes)\n\nconversation_id: chat"));
        assert_eq!((&result.structured()["folders"], result.message()), (&folders, None));
    }

    #[test]
    fn silence_is_stated() {
        assert!(finished(RunResult::default(), json!({"outcome": "Ok"})).text().ends_with("(no output)"));
    }

    #[test]
    fn a_made_up_conversation_is_returned_only_with_files() {
        let conversation = |given, files| {
            let result = RunResult { conversation_was_given: given, ..RunResult::default() };
            finished(result, json!({"outcome": "Ok", "files": files})).conversation.is_some()
        };
        assert!(!conversation(false, json!([])));
        assert!(conversation(true, json!([])));
        assert!(conversation(false, json!([{"name": "a", "size": 1}])));
    }

    #[test]
    fn a_run_that_milliseconds_cut_short_says_so() {
        let message = |outcome| {
            finished(RunResult { timeout_ms: Some(30), ..RunResult::default() }, json!({"outcome": outcome}))
                .message()
        };
        assert!(
            message("TimedOut").unwrap().contains("30 allowed 1 s. To give seconds, use `timeout_seconds`")
        );
        assert_eq!(message("Ok"), None);
    }
}
