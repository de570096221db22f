//! The callers: each makes one call after another, in a conversation of its own.

use std::cell::Cell;
use std::pin::pin;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use sandglass_crds::Execution;
use sandglass_e2e::{Mcp, Outcome, Value, json};

use crate::ledger::{self, Ledger};

/// As a client would wait, so that an outage does not become thousands of refused calls.
const BACK_OFF: Duration = Duration::from_millis(500);
/// The pause between the calls of a caller that thinks, in which a Pod can be prepared for it. On the busy node
/// that takes some seconds, so some calls come too early and some find the Pod.
const THINKING_MS: std::ops::Range<u64> = 0..14_000;
const KEYED_ATTEMPTS: usize = 40;

/// A file's name and its content, which is absent if the file was deleted.
pub type FileChange = (String, Option<String>);

/// One call, and all that the product said of it.
#[derive(Debug, Default)]
pub struct Call {
    /// What its program prints and reports, and the name and content of its file.
    pub id: String,
    pub conversation: Option<String>,
    pub in_session: bool,
    pub exit_code: i32,
    /// What the gateway acknowledged of the uploads and deletes around this call.
    pub file_changes: Vec<FileChange>,
    /// How many of those were made while its program ran.
    pub changes_during_run: usize,
    /// Nothing if the connection broke.
    pub answer: Option<Answer>,
    /// Several if a keyed call was `Unavailable` and was repeated.
    pub executions: Vec<Execution>,
}

#[derive(Debug, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    #[serde(default)]
    pub stdout: String,
    pub message: Option<String>,
}

impl Call {
    /// `Ok` always promises the run's files. `Error` does too, unless its message says otherwise.
    pub fn was_promised_its_file(&self) -> bool {
        let disclaims =
            |message: &String| message.contains("none of its changes to files were kept");
        self.answer.as_ref().is_some_and(|it| {
            it.outcome == Outcome::Ok
                || it.outcome == Outcome::Error && !it.message.as_ref().is_some_and(disclaims)
        })
    }

    pub fn is_served(&self) -> bool {
        self.answer
            .as_ref()
            .is_some_and(|it| matches!(it.outcome, Outcome::Ok | Outcome::Error))
    }
}

#[derive(Default)]
pub struct Progress {
    served: Cell<usize>,
    is_stopped: Cell<bool>,
}

impl Progress {
    pub fn served(&self) -> usize {
        self.served.get()
    }

    pub fn stop(&self) {
        self.is_stopped.set(true);
    }
}

pub struct Load<'a> {
    pub mcp: Mcp,
    /// Every call's id starts with it.
    pub name: &'a str,
    pub ledger: &'a Ledger,
    pub progress: &'a Progress,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    KeepsSession,
    OneShot,
    /// Like a model: it pauses between its calls, which are all in a conversation that is worth a prepared Pod.
    Thinks,
}

impl Load<'_> {
    pub async fn caller(&self, number: u64, habit: Habit, mut random: StdRng) -> Vec<Call> {
        let (conversation, mut calls) = (format!("{}-{number}", self.name), Vec::new());
        let (has_session, thinks) = (habit == Habit::KeepsSession, habit == Habit::Thinks);
        if thinks {
            self.upload(&conversation, "large".into(), &"x".repeat(600_000))
                .await;
        }
        while !self.progress.is_stopped.get() {
            let in_session = has_session && random.random_bool(0.85);
            let mut call = Call {
                id: format!("{conversation}-{}", calls.len()),
                conversation: (in_session || thinks || random.random_bool(0.6))
                    .then(|| conversation.clone()),
                exit_code: if !in_session && random.random_bool(0.1) {
                    3
                } else {
                    0
                },
                in_session,
                ..Call::default()
            };
            self.ledger.open(&call.id);
            if thinks {
                tokio::time::sleep(Duration::from_millis(random.random_range(THINKING_MS))).await;
            }
            if call.conversation.is_some() && random.random_bool(if thinks { 0.5 } else { 0.1 }) {
                let name = format!("{}-upload", call.id);
                call.file_changes
                    .extend(self.upload(&conversation, name, "before").await);
            }
            let changes_files = call.conversation.is_some() && random.random_bool(0.2);
            // Some linger, so that faults find code running.
            let pause_ms = if random.random_bool(0.5) {
                random.random_range(0..1500)
            } else {
                0
            };
            let is_keyed = random.random_bool(0.5);
            if changes_files {
                self.execute_while_files_change(&mut call, &conversation, pause_ms, is_keyed)
                    .await;
            } else {
                call.answer = self.execute(&call, &pause(pause_ms), is_keyed).await;
            }
            if call.is_served() {
                self.progress.served.update(|count| count + 1);
            } else {
                tokio::time::sleep(BACK_OFF).await;
            }
            calls.push(call);
        }
        calls
    }

    /// While the program runs, one file is added, one deleted, and one replaced that the program has removed.
    async fn execute_while_files_change(
        &self,
        call: &mut Call,
        conversation: &str,
        pause_ms: u32,
        is_keyed: bool,
    ) {
        let id = call.id.clone();
        let [added, deleted, replaced] =
            ["added", "deleted", "replaced"].map(|it| format!("{id}-{it}"));
        for name in [&deleted, &replaced] {
            self.upload(conversation, name.clone(), "before").await;
        }
        let wait = ledger::wait_to_go_on(&id);
        let middle = format!("rm -f {replaced}\n{wait}\n{}", pause(pause_ms));

        let (answer, (changes, was_running)) = {
            let mut answer = pin!(self.execute(call, &middle, is_keyed));
            tokio::select! {
                early = &mut answer => (early, (Vec::new(), false)),
                () = self.ledger.started(&id) => tokio::join!(answer, async {
                    let changes = [
                        self.upload(conversation, added, "during").await,
                        self.upload(conversation, replaced, "during").await,
                        self.delete(conversation, deleted).await,
                    ];
                    let was_running = !self.ledger.marks(&id).iter().any(|mark| mark.is_end);
                    self.ledger.let_go_on(&id);
                    (changes.into_iter().flatten().collect(), was_running)
                }),
            }
        };
        call.answer = answer;
        call.changes_during_run = if was_running { changes.len() } else { 0 };
        call.file_changes.extend(changes);
    }

    /// `middle` is what the program does between its two marks, besides saving its file and printing.
    async fn execute(&self, call: &Call, middle: &str, is_keyed: bool) -> Option<Answer> {
        let Call { id, exit_code, .. } = call;
        let [start, end] = ["start", "end"].map(|stage| ledger::report(id, stage));
        // A program that misses the upload before it prints what it should not.
        let uploads = call
            .file_changes
            .iter()
            .map(|(name, _)| format!("[ -e {name} ] || echo stale\n"));
        let uploads: String = uploads.collect();
        let code = format!(
            "# {id}\n{start}\n{uploads}echo {id} >{id}\necho {id} ${{state:-empty}}\nstate=kept\n{middle}\n{end}\n(exit {exit_code})"
        );
        let arguments = json!({
            "language": "bash",
            "code": code,
            "conversation_id": call.conversation,
            "keep_state": call.in_session,
            "idempotency_key": is_keyed.then_some(id),
        });
        // Only a key makes it safe to repeat a call that broke.
        let mut answer: Option<Answer> = None;
        for attempt in 0..if is_keyed { KEYED_ATTEMPTS } else { 1 } {
            if attempt > 0 {
                tokio::time::sleep(BACK_OFF).await;
            }
            let result = self.try_call("execute_code", &arguments).await;
            answer = result.map(|result| {
                serde_json::from_value(result["structuredContent"].clone())
                    .unwrap_or_else(|error| panic!("{id} got no run's result ({error}): {result}"))
            });
            if answer
                .as_ref()
                .is_some_and(|it| it.outcome != Outcome::Unavailable)
            {
                break;
            }
        }
        answer
    }

    async fn upload(&self, conversation: &str, name: String, text: &str) -> Option<FileChange> {
        let arguments = json!({"conversation_id": conversation, "filename": name, "text": text});
        let result = self.try_call("upload_file", &arguments).await?;
        (result["isError"] != true).then(|| (name, Some(text.to_owned())))
    }

    async fn delete(&self, conversation: &str, name: String) -> Option<FileChange> {
        let arguments = json!({"conversation_id": conversation, "filename": name});
        let result = self.try_call("delete_file", &arguments).await?;
        (result["isError"] != true).then_some((name, None))
    }

    async fn try_call(&self, tool: &str, arguments: &Value) -> Option<Value> {
        let request = self
            .mcp
            .post("tools/call", json!({"name": tool, "arguments": arguments}));
        let mut reply: Value = request.send().await.ok()?.json().await.ok()?;
        Some(reply["result"].take()).filter(Value::is_object)
    }
}

/// Bash that does nothing for so long.
fn pause(milliseconds: u32) -> String {
    match milliseconds {
        0 => ":".into(),
        _ => format!("sleep {}", f64::from(milliseconds) / 1000.0),
    }
}
