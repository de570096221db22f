//! `execute_code`: runs a program.

use rmcp::model::ToolAnnotations;

use super::{
    Call, Definition, Offer, Reply, Schema, Tool, ToolError, compatible,
    description::description,
    request, result,
    schema::{array, boolean, choice, integer_between, map, string},
    session,
};

pub static TOOL: Tool = Tool { name: "execute_code", define, call: |call| Box::pin(execute(call)) };

async fn execute(call: Call) -> Result<Reply, ToolError> {
    let for_other_clients = call.app.settings.gateway.list_all_tools;
    let result = request::run(call, |_, _| Ok(())).await;
    let mut structured = result.structured();
    let text = if for_other_clients {
        compatible::add_variables_fields(&mut structured, &result);
        structured.to_string()
    } else {
        result.text()
    };
    Ok(result.reply(text, structured))
}

fn define(offer: &Offer) -> Option<Definition> {
    let output = result::schema(offer);
    Some(Definition {
        title: "Run code",
        description: description(offer),
        input: input(offer),
        output: if offer.settings.gateway.list_all_tools {
            compatible::variables_schema(output)
        } else {
            output
        },
        annotations: annotations(offer),
    })
}

/// A run touches nothing outside its own sandbox and workspace, unless it has network.
pub fn annotations(offer: &Offer) -> ToolAnnotations {
    ToolAnnotations::new().read_only(false).destructive(false).idempotent(false).open_world(offer.network())
}

/// `language` and `code`, both required.
pub fn program_input(offer: &Offer) -> Schema {
    Schema::new().required("language", language(offer)).required("code", code())
}

fn language(offer: &Offer) -> serde_json::Value {
    choice("The language of the code.", &offer.languages())
}

fn code() -> serde_json::Value {
    string("The whole program, as plain source text.")
}

pub fn conversation_id() -> serde_json::Value {
    string(
        "Selects the files in /data. Reuse the conversation_id that an earlier result gave. Leave it out on a \
         first call; do not invent one.",
    )
}

pub fn network() -> serde_json::Value {
    boolean("Lets the program reach the internet. It starts more slowly, so set it only when needed.")
}

pub fn environment() -> serde_json::Value {
    map("Environment variables, as names and string values. They are deleted when the run or its session ends, so they suit credentials.")
}

pub fn input(offer: &Offer) -> Schema {
    // A flat schema cannot say "these two, or that one", so with snippets nothing is required.
    let program = if offer.snippets.is_empty() {
        program_input(offer)
    } else {
        Schema::new()
            .optional("language", choice("The language of the code. Required with code.", &offer.languages()))
            .optional(
                "code",
                string("The whole program, as plain source text. Required unless you name a snippet."),
            )
            .optional(
                "snippet_name",
                string("A stored program from list_runners, in place of language and code."),
            )
    };
    let file = Schema::new()
        .required("filename", string("Its path, relative to the working directory."))
        .required("content", string("Its text."));
    let timeout = format!("The time limit. The default is {}.", offer.default_timeout_seconds());
    let memory = "The memory limit in MiB. The space in /data and /tmp grows with it. Leave it out unless a run ends \
         OutOfMemory or OutOfDisk: it makes the start slower. list_runners gives each language's default.";
    let variables =
        "Values for the program, by name. They become variables, or in some languages a JSON file.";
    let key = "A unique string. If the call is repeated with it, the first result is returned and nothing runs twice.";
    let (min_memory, max_memory) = (offer.settings.limits.min_memory_mb.into(), offer.max_memory_mb().into());
    session::add_input(program, offer)
        .optional("stdin", string("Text for the program's standard input."))
        .optional("timeout_seconds", integer_between(&timeout, 1, offer.max_timeout_seconds().into()))
        .optional("memory_mb", integer_between(memory, min_memory, max_memory))
        .optional("variables", map(variables))
        .optional("environment", environment())
        .optional_if(offer.network(), "network", network())
        .optional(
            "additional_files",
            array("Modules or data to put beside the program, for this run only.", file.described("A file.")),
        )
        .optional("entrypoint_filename", string("A name for the file that holds the code, such as main.py."))
        .optional_if(offer.store || offer.sessions(), "conversation_id", conversation_id())
        .optional("idempotency_key", string(key))
}
