//! The callers: each makes one call after another, in a conversation of its own.

use std::cell::Cell;
use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use sandglass_crds::Execution;
use sandglass_e2e::{Mcp, Outcome, Value, json};

use crate::ledger;

/// As a client would wait, so that an outage does not become thousands of refused calls.
const BACK_OFF: Duration = Duration::from_millis(500);
const KEYED_ATTEMPTS: usize = 40;

/// One call, and all that the product said of it.
#[derive(Debug, Default)]
pub struct Call {
    /// What its program prints and reports, and the name and content of its file.
    pub id: String,
    pub conversation: Option<String>,
    pub in_session: bool,
    pub exit_code: i32,
    /// A file of this name was uploaded ahead of the call, and the gateway said that it has it.
    pub upload: Option<String>,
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
    pub ledger_port: u16,
    pub progress: &'a Progress,
}

impl Load<'_> {
    pub async fn caller(&self, number: u64, has_session: bool, mut random: StdRng) -> Vec<Call> {
        let (conversation, mut calls) = (format!("{}-{number}", self.name), Vec::new());
        while !self.progress.is_stopped.get() {
            let in_session = has_session && random.random_bool(0.85);
            let mut call = Call {
                id: format!("{conversation}-{}", calls.len()),
                conversation: (in_session || random.random_bool(0.6)).then(|| conversation.clone()),
                exit_code: if !in_session && random.random_bool(0.1) {
                    3
                } else {
                    0
                },
                in_session,
                ..Call::default()
            };
            if call.conversation.is_some() && random.random_bool(0.1) {
                call.upload = self
                    .upload(&conversation, format!("{}-upload", call.id))
                    .await;
            }
            // Some linger, so that faults find code running.
            let pause_ms = if random.random_bool(0.5) {
                random.random_range(0..1500)
            } else {
                0
            };
            call.answer = self.execute(&call, pause_ms, random.random_bool(0.5)).await;
            if call.is_served() {
                self.progress.served.update(|count| count + 1);
            } else {
                tokio::time::sleep(BACK_OFF).await;
            }
            calls.push(call);
        }
        calls
    }

    async fn execute(&self, call: &Call, pause_ms: u32, is_keyed: bool) -> Option<Answer> {
        let Call { id, exit_code, .. } = call;
        let [start, end] =
            ["start", "end"].map(|stage| ledger::report(self.ledger_port, id, stage));
        let pause = if pause_ms > 0 {
            format!("sleep {}", f64::from(pause_ms) / 1000.0)
        } else {
            ":".into()
        };
        let code = format!(
            "# {id}\n{start}\necho {id} >{id}\necho {id} ${{state:-empty}}\nstate=kept\n{pause}\n{end}\n(exit {exit_code})"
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

    async fn upload(&self, conversation: &str, name: String) -> Option<String> {
        let arguments =
            json!({"conversation_id": conversation, "filename": name, "text": format!("{name}\n")});
        (self.try_call("upload_file", &arguments).await?["isError"] != true).then_some(name)
    }

    async fn try_call(&self, tool: &str, arguments: &Value) -> Option<Value> {
        let request = self
            .mcp
            .post("tools/call", json!({"name": tool, "arguments": arguments}));
        let mut reply: Value = request.send().await.ok()?.json().await.ok()?;
        Some(reply["result"].take()).filter(Value::is_object)
    }
}
