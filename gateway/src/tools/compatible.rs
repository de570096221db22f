//! The tools of other code-execution servers, so that their clients need only a new URL.
//!
//! Those clients parse the first text block as JSON.

use sandglass_crds::Outcome;
use serde_json::{Value, json};

use super::{
    Call, Definition, Offer, Reply, Schema, Tool, ToolError, execute_code, list_runners, request,
    result::{self, RunResult, without_nulls},
    schema::{array, boolean, integer, integer_between, string},
};

const DEFAULT_BUDGET_SECONDS: u32 = 10;
const MAX_BUDGET_SECONDS: u32 = 30;
/// A workspace can hold far more, which no model could read.
const MAX_FILES_LISTED: usize = 1000;

pub static TOOLS: &[Tool] = &[
    Tool { name: "run_code", define: define_run_code, call: |call| Box::pin(run_code(call)) },
    Tool {
        name: "execute_code_with_variables",
        define: define_variables,
        call: |call| Box::pin(variables(call)),
    },
    Tool { name: "execute_code_partial", define: define_partial, call: |call| Box::pin(partial(call)) },
    Tool { name: "get_capabilities", define: define_capabilities, call: |call| Box::pin(capabilities(call)) },
];

async fn run_code(call: Call) -> Result<Reply, ToolError> {
    let (app, caller, base_url) = (call.app.clone(), call.caller.clone(), call.base_url.clone());
    let mut result = request::run(call, |call, spec| {
        // These clients always send one, so without a store it cannot be an error.
        spec.workspace.take_if(|_| call.app.files.is_none());
        Ok(())
    })
    .await;
    let mut notes: Vec<_> = result.message().into_iter().collect();
    let mut files = std::mem::take(&mut result.files.files);
    if let (Some(store), Some(conversation)) = (&app.files, &result.conversation) {
        // The code has run, so failing to list must not look like a failed run.
        match store.list(&caller, &base_url, conversation, MAX_FILES_LISTED).await {
            Ok((listed, total)) => {
                files = listed;
                if total > files.len() {
                    notes.push(format!("Only {MAX_FILES_LISTED} of the {total} files are listed."));
                }
            }
            Err(error) => notes.push(format!("Only this run's files are listed. {error}")),
        }
    }
    let structured = without_nulls(json!({
        "success": result.success(),
        "output": join(&[result.stdout(), result.stderr(), &explanation(&result)]),
        "files": files,
        "outcome": result.outcome(),
        "message": Some(notes.join("\n")).filter(|message| !message.is_empty()),
        "execution": result.execution,
        "conversation_id": result.conversation,
    }));
    Ok(result.reply(structured.to_string(), structured))
}

fn define_run_code(offer: &Offer) -> Option<Definition> {
    Some(Definition {
        title: "Run code in a conversation",
        description:
            "As execute_code, but gives both streams as one text, and lists all of the conversation's files."
                .to_owned(),
        input: execute_code::program_input(offer)
            .optional_if(offer.store, "conversationId", execute_code::conversation_id())
            .optional_if(offer.network(), "network", execute_code::network())
            .optional("environment", execute_code::environment()),
        output: result::verdict_schema()
            .required("success", boolean("Whether the outcome is Ok."))
            .required("output", string("Standard output, then standard error, then the cause of a failure."))
            .required("files", result::files_schema("Every file in the workspace, up to 1,000."))
            .optional_if(
                offer.store,
                "conversation_id",
                string("Pass it to later calls to use the same files."),
            ),
        annotations: execute_code::annotations(offer),
    })
}

async fn variables(call: Call) -> Result<Reply, ToolError> {
    let result = request::run(call, |_, _| Ok(())).await;
    let mut structured = without_nulls(json!({
        "success": result.success(),
        "outcome": result.outcome(),
        "message": result.message(),
        "execution": result.execution,
        "files": result.files.files,
        "folders": result.folders(),
        "conversation_id": result.conversation,
    }));
    add_variables_fields(&mut structured, &result);
    Ok(result.reply(structured.to_string(), structured))
}

pub fn add_variables_fields(structured: &mut Value, result: &RunResult) {
    structured["output"] = result.stdout().into();
    structured["errorOutput"] = join(&[result.stderr(), &explanation(result)]).into();
    structured["executionTime"] = result.status.duration_ms.unwrap_or(0).into();
    structured["memoryUsed"] = result.status.memory_bytes.unwrap_or(0).into();
    structured["language"] = result.language.as_str().into();
    structured["injectedVariables"] = result.variables.as_slice().into();
}

/// Adds the fields of [`add_variables_fields`].
pub fn variables_schema(schema: Schema) -> Schema {
    schema
        .required("output", string("Standard output."))
        .required("errorOutput", string("Standard error, then the cause of a failure."))
        .required("executionTime", integer("How long the program ran, in milliseconds."))
        .required("memoryUsed", integer("Its peak memory in bytes, or 0 if unknown."))
        .required("language", string("The language that ran."))
        .required("injectedVariables", array("The names of the variables.", string("A name.")))
}

fn define_variables(offer: &Offer) -> Option<Definition> {
    let output = result::verdict_schema()
        .required("success", boolean("Whether the outcome is Ok."))
        .required("files", result::files_schema("The files that the run added or changed."))
        .optional_if(offer.store, "folders", result::folders_schema())
        .optional_if(offer.store, "conversation_id", string("Pass it to later calls to use the same files."));
    Some(Definition {
        title: "Run code with variables",
        description: "As execute_code, with other names for the fields of the result.".to_owned(),
        input: execute_code::input(offer),
        output: variables_schema(output),
        annotations: execute_code::annotations(offer),
    })
}

async fn partial(call: Call) -> Result<Reply, ToolError> {
    let mut result = request::run(call, |call, spec| {
        let max = max_budget(&Offer::new(&call.app, &call.caller));
        let given = call.arguments.count("budget_seconds")?.or(spec.timeout_seconds.map(u64::from));
        let budget = given.map_or(Ok(DEFAULT_BUDGET_SECONDS.min(max)), u32::try_from).ok();
        let budget = budget.filter(|budget| *budget <= max);
        let refusal = || ToolError::new(format!("`budget_seconds` must be from 1 to {max}."));
        spec.timeout_seconds = Some(budget.ok_or_else(refusal)?);
        Ok(())
    })
    .await;
    result.partial = result.outcome() == Outcome::TimedOut;
    if result.partial {
        result.status.message = Some("The time budget ran out. This is the output so far.".to_owned());
    }
    let (text, mut structured) = (result.text(), result.structured());
    structured["partial"] = result.partial.into();
    Ok(result.reply(text, structured))
}

fn max_budget(offer: &Offer) -> u32 {
    MAX_BUDGET_SECONDS.min(offer.max_timeout_seconds())
}

fn define_partial(offer: &Offer) -> Option<Definition> {
    let budget =
        format!("How long to let it run. The default is {}.", DEFAULT_BUDGET_SECONDS.min(max_budget(offer)));
    Some(Definition {
        title: "Run code for a while",
        description:
            "As execute_code, for a program that may not finish: running out of time is not an error, and \
                      gives the output so far."
                .to_owned(),
        input: execute_code::program_input(offer)
            .optional("budget_seconds", integer_between(&budget, 1, max_budget(offer).into())),
        output: result::schema(offer)
            .required("partial", boolean("Whether the program was stopped before its end.")),
        annotations: execute_code::annotations(offer),
    })
}

/// Each feature's name, meaning and state.
fn features(offer: &Offer) -> [(&'static str, &'static str, bool); 7] {
    [
        ("files", "Conversation workspaces and the file tools.", offer.store),
        ("network", "The network argument.", offer.network()),
        ("snippets", "The snippet_name argument.", !offer.snippets.is_empty()),
        ("variables", "The variables argument.", true),
        ("environment", "The environment argument.", true),
        ("progress", "Output as progress notifications.", true),
        ("keepState", "Variables that last between calls.", offer.sessions()),
    ]
}

async fn capabilities(call: Call) -> Result<Reply, ToolError> {
    let offer = Offer::new(&call.app, &call.caller);
    let mut structured = list_runners::listing(&offer);
    structured["features"] = features(&offer).into_iter().map(|(name, _, on)| (name, on)).collect();
    Ok(Reply::json(structured))
}

fn define_capabilities(offer: &Offer) -> Option<Definition> {
    let features = (features(offer).into_iter())
        .fold(Schema::new(), |schema, (name, meaning, _)| schema.required(name, boolean(meaning)));
    Some(Definition {
        title: "List capabilities",
        description: "As list_runners, and says which features are on.".to_owned(),
        input: Schema::new(),
        output: list_runners::output(offer).required("features", features.described("What is on.")),
        annotations: list_runners::annotations(),
    })
}

/// These clients read no `message`, so the cause of a failure goes where they do look.
fn explanation(result: &RunResult) -> String {
    result.message().filter(|_| !result.success()).unwrap_or_default()
}

/// Joins texts so that each starts on a line of its own.
fn join(texts: &[&str]) -> String {
    texts.iter().filter(|text| !text.is_empty()).fold(String::new(), |mut joined, text| {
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
