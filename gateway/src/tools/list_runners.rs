//! `list_runners`: the languages, and what can be done with them here.

use kube::ResourceExt;
use rmcp::model::ToolAnnotations;
use sandglass_crds::{Runner, names::READY};
use serde_json::{Value, json};

use super::{
    Call, Definition, Offer, Reply, Schema, Tool, ToolError, program,
    result::without_nulls,
    schema::{array, boolean, choice, integer, string},
};

pub static TOOL: Tool = Tool { name: "list_runners", define, call: |call| Box::pin(list(call)) };

async fn list(call: Call) -> Result<Reply, ToolError> {
    Ok(Reply::json(listing(&Offer::new(&call.app, &call.caller))))
}

pub fn listing(offer: &Offer) -> Value {
    let snippets = offer.snippets.iter().filter_map(|file| {
        Some(json!({"name": file, "language": program::runner_of(file, &offer.runners)?.name_any()}))
    });
    let limits = limits(offer).into_iter().map(|(name, _, value)| (name.to_owned(), json!(value)));
    json!({
        "runners": offer.runners.iter().map(|runner| describe(runner, offer)).collect::<Vec<_>>(),
        "limits": Value::Object(limits.collect()),
        "snippets": snippets.collect::<Vec<_>>(),
        "network": offer.network(),
    })
}

fn describe(runner: &Runner, offer: &Offer) -> Value {
    let spec = &runner.spec;
    let ready = runner.condition(READY);
    without_nulls(json!({
        "language": runner.name_any(),
        "aliases": spec.aliases,
        "version": spec.version,
        "description": spec.description,
        "image": spec.image,
        "packages": spec.packages,
        "entrypoint": spec.entrypoint,
        "variables": spec.variables,
        "cpuMillis": spec.resources.cpu_millis,
        "memoryMb": spec.resources.memory_mb.min(offer.max_memory_mb()),
        "ready": ready.is_some_and(|ready| ready.status == "True"),
        "message": ready.filter(|ready| ready.status != "True").map(|ready| &ready.message),
    }))
}

/// Each limit's name, meaning and value.
fn limits(offer: &Offer) -> Vec<(&'static str, &'static str, u64)> {
    let (limits, allowance) = (&offer.settings.limits, &offer.allowance);
    let mut all = vec![
        (
            "defaultTimeoutSeconds",
            "The time limit of a run that names none.",
            offer.default_timeout_seconds().into(),
        ),
        ("maxTimeoutSeconds", "The largest timeout_seconds.", offer.max_timeout_seconds().into()),
        ("maxMemoryMb", "The largest memory_mb.", offer.max_memory_mb().into()),
        ("processes", "Processes and threads in a run.", limits.processes.into()),
        ("openFiles", "Open files in a process.", limits.open_files.into()),
        ("tmpMb", "The least size of /tmp, which grows with memory.", limits.tmp_mb.into()),
        (
            "requestBytes",
            "Code, stdin, variables and additional files together.",
            limits.request_bytes as u64,
        ),
        ("outputChars", "Each output stream in a result.", limits.output_chars as u64),
        ("runsPerMinute", "This caller's rate.", allowance.runs_per_minute.into()),
        (
            "concurrentRuns",
            "This caller's runs at one time. Further ones wait.",
            allowance.concurrent_runs.into(),
        ),
    ];
    if offer.store {
        all.extend([
            ("uploadMb", "One upload in a tool call.", limits.tool_upload_mb.into()),
            ("workspaceMb", "One conversation's files.", limits.workspace_mb.into()),
            ("workspaceFiles", "The files and links in one conversation.", limits.workspace_files.into()),
        ]);
    }
    all
}

pub fn output(offer: &Offer) -> Schema {
    let package =
        Schema::new().required("name", string("Its name.")).optional("version", string("Its version."));
    let variables =
        "Native: as variables of the language. Json: in the file that $SANDGLASS_VARIABLES names.";
    let runner = Schema::new()
        .required("language", string("The name to pass as language."))
        .required("aliases", array("Other names that work.", string("A name.")))
        .optional("version", string("The language's version."))
        .optional("description", string("What to know when writing for it."))
        .required("image", string("The container image."))
        .required("packages", array("What is installed.", package.described("A package.")))
        .required("entrypoint", string("The default name of the file that holds the code."))
        .required("variables", choice(variables, &["Native", "Json"]))
        .required("cpuMillis", integer("CPU, in thousandths of a core."))
        .required("memoryMb", integer("The default memory limit in MiB."))
        .required("ready", boolean("Whether its sandboxes are starting as they should."))
        .optional("message", string("Why it is not ready."));
    let limits = (limits(offer).into_iter())
        .fold(Schema::new(), |schema, (name, meaning, _)| schema.required(name, integer(meaning)));
    let snippet = Schema::new()
        .required("name", string("The name to pass as snippet_name, with or without its extension."))
        .required("language", string("Its language."));
    Schema::new()
        .required(
            "runners",
            array("The languages that this caller may use.", runner.described("A language.")),
        )
        .required("limits", limits.described("The limits on this caller."))
        .required("snippets", array("Stored programs.", snippet.described("A snippet.")))
        .required("network", boolean("Whether a run may ask for network."))
}

pub fn annotations() -> ToolAnnotations {
    ToolAnnotations::new().read_only(true).open_world(false)
}

fn define(offer: &Offer) -> Option<Definition> {
    Some(Definition {
        title: "List languages",
        description:
            "Lists the languages that execute_code can run, with their versions and installed packages, \
                      and the limits and stored snippets."
                .to_owned(),
        input: Schema::new(),
        output: output(offer),
        annotations: annotations(),
    })
}
