//! A run's result in its two views, text and structured, each of which is enough alone.

use std::fmt::Write;

use sandglass_crds::{ExecutionStatus, Outcome};
use serde_json::{Value, json};

use super::{
    Offer, Reply, Schema,
    schema::{array, boolean, choice, integer, string},
    session,
};
use crate::{files::RunFiles, runs::Finished};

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
}

impl RunResult {
    pub fn ended(self, Finished { execution, conversation, status }: Finished) -> Self {
        let useful = self.conversation_was_given
            || status.session.is_some_and(|session| session.alive)
            || !status.files.is_empty()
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
        if self.files.stdout_url.is_some() || self.files.stderr_url.is_some() {
            notes.push(
                "To page through the saved output, pass the last part of its link to read_file.".to_owned(),
            );
        }
        let (listed, made) = (self.status.files.len(), self.status.file_count.unwrap_or(0) as usize);
        if made > listed {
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
            "conversation_id": self.conversation,
            "session": status.session,
            "execution": self.execution,
            "message": self.message(),
            "retryAfterSeconds": status.retry_after_seconds,
        }))
    }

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
        for (name, output, url) in [
            ("stdout", self.stdout(), &self.files.stdout_url),
            ("stderr", self.stderr(), &self.files.stderr_url),
        ] {
            let saved = url.as_ref().map(|url| format!(" (truncated; saved at {url})")).unwrap_or_default();
            if !output.is_empty() {
                section(&format!("\n\n{name}{saved}:\n"), output);
            }
        }
        let never_ran = matches!(self.outcome(), Outcome::Rejected | Outcome::Unavailable);
        if self.stdout().is_empty() && self.stderr().is_empty() && !never_ran {
            section("\n\n", "(no output)");
        }
        if !self.files.files.is_empty() {
            section("\n\n", "Files, each with its download link:");
        }
        for file in &self.files.files {
            section("\n- ", &file.to_string());
        }
        if let Some(state) = status.session {
            section("\n\nSession: ", session::summary(state));
        }
        if let Some(conversation) = &self.conversation {
            section("\n\nconversation_id: ", conversation);
        }
        text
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
