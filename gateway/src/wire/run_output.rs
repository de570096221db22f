//! The structured view of a run's result. The MCP door adds a text for models.

use sandglass_core::{Offer, runs::RunReport};
use sandglass_crds::{Outcome, Package};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    entry::{FileEntry, FolderEntry},
    schema::Schema,
};

pub const OUTCOMES: [Outcome; 11] = [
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

/// The fields that every tool which runs code gives.
#[derive(Serialize, JsonSchema)]
pub struct Ending {
    /// How it ended. The code did not run after CompileError, Rejected or Unavailable, and may have after
    /// Cancelled or Lost.
    #[schemars(extend("enum" = OUTCOMES))]
    pub outcome: String,
    /// The cause of the outcome, or advice.
    pub message: Option<String>,
    /// The name of the Execution resource, if one was made.
    pub execution: Option<String>,
}

/// What a run left in its conversation.
#[derive(Serialize, JsonSchema)]
pub struct ChangedFiles {
    /// The files that the run added or changed.
    files: Vec<FileEntry>,
    /// Folders with more such files, which are too many to list or are a tool's own.
    folders: Option<Vec<FolderEntry>>,
    /// Pass it to later calls to use the same files.
    conversation_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunOutput {
    #[serde(flatten)]
    ending: Ending,
    /// Whether the call did what was asked.
    pub success: bool,
    /// The program's exit code, if it exited.
    exit_code: Option<i32>,
    /// The signal that killed the program, if one did.
    signal: Option<String>,
    /// Standard output.
    stdout: String,
    /// Standard error.
    stderr: String,
    /// Whether the middle of either stream was left out.
    truncated: bool,
    /// A link to standard output, when it was truncated.
    stdout_url: Option<String>,
    /// A link to standard error, when it was truncated.
    stderr_url: Option<String>,
    /// How long the program ran.
    duration_ms: u64,
    /// Its peak memory, or 0 if unknown.
    memory_bytes: u64,
    #[serde(flatten)]
    changed: ChangedFiles,
    /// The packages that the run installed, or asked for and found.
    packages: Option<Vec<Package>>,
    /// The kept interpreter, when the call asked for one.
    session: Option<Session>,
    /// When overloaded, how long to wait before trying again.
    retry_after_seconds: Option<u32>,
    // Only some tools can give it. See `background::add_to_output`.
    #[schemars(skip)]
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Session {
    /// Whether the code ran with the variables of earlier calls.
    continued: bool,
    /// Whether the next call with keep_state will find variables.
    alive: bool,
}

/// The names that clients of other servers expect.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompatibleFields {
    /// Standard output.
    output: String,
    /// Standard error, then the cause of a failure.
    error_output: String,
    /// How long the program ran, in milliseconds.
    execution_time: u64,
    /// Its peak memory in bytes, or 0 if unknown.
    memory_used: u64,
    /// The language that ran.
    language: String,
    /// The names of the variables.
    injected_variables: Vec<String>,
}

impl Ending {
    pub fn of(report: &RunReport) -> Self {
        Self {
            outcome: report.outcome_name(),
            message: report.message(),
            execution: report.execution.clone(),
        }
    }
}

impl ChangedFiles {
    pub fn of(report: &RunReport) -> Self {
        Self {
            files: report.files.files.iter().map(FileEntry::from).collect(),
            folders: FolderEntry::if_any(&report.status.folders),
            conversation_id: report.conversation.clone(),
        }
    }
}

impl RunOutput {
    pub fn of(report: &RunReport) -> Self {
        let status = &report.status;
        Self {
            ending: Ending::of(report),
            success: is_ok(report),
            exit_code: status.exit_code,
            signal: status.signal.clone(),
            stdout: report.stdout().into(),
            stderr: report.stderr().into(),
            truncated: status.truncated.unwrap_or(false),
            stdout_url: report.files.stdout_url.clone(),
            stderr_url: report.files.stderr_url.clone(),
            duration_ms: status.duration_ms.unwrap_or(0),
            memory_bytes: status.memory_bytes.unwrap_or(0),
            changed: ChangedFiles::of(report),
            packages: Some(status.packages.clone()).filter(|packages| !packages.is_empty()),
            session: status
                .session
                .filter(|_| !report.is_running())
                .map(|session| Session {
                    continued: session.continued,
                    alive: session.alive,
                }),
            retry_after_seconds: status.retry_after_seconds,
            cursor: report.is_running().then(|| report.cursor.to_string()),
        }
    }

    /// The schema of `T`, which has these fields among its own, for one installation.
    pub fn schema_within<T: JsonSchema>(offer: &Offer) -> Schema {
        Schema::of::<T>()
            .offer_if(offer.store, &["stdoutUrl", "stderrUrl", "folders"])
            .offer_if(offer.store || offer.sessions(), &["conversation_id"])
            .offer_if(offer.packages(), &["packages"])
            .offer_if(offer.sessions(), &["session"])
    }
}

impl CompatibleFields {
    pub fn of(report: &RunReport) -> Self {
        Self {
            output: report.stdout().into(),
            error_output: with_cause(&[report.stderr()], report),
            execution_time: report.status.duration_ms.unwrap_or(0),
            memory_used: report.status.memory_bytes.unwrap_or(0),
            language: report.language.clone(),
            injected_variables: report.variables.clone(),
        }
    }
}

pub fn is_ok(report: &RunReport) -> bool {
    report.outcome() == Some(Outcome::Ok)
}

/// The streams, and then the cause of any failure. Clients of other servers read no `message`.
pub fn with_cause(streams: &[&str], report: &RunReport) -> String {
    let cause = report
        .message()
        .filter(|_| !is_ok(report))
        .unwrap_or_default();
    join(&[streams, &[&cause]].concat())
}

/// Joins texts so that each starts on a line of its own.
fn join(texts: &[&str]) -> String {
    texts
        .iter()
        .filter(|text| !text.is_empty())
        .fold(String::new(), |mut joined, text| {
            if !joined.is_empty() && !joined.ends_with('\n') {
                joined.push('\n');
            }
            joined + text
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streams_are_joined_without_running_lines_together() {
        assert_eq!(join(&["a", "", "b\n", "c"]), "a\nb\nc");
        assert_eq!(join(&["a", "", ""]), "a");
    }
}
