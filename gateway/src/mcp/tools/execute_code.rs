//! `execute_code`: runs a program.

use rmcp::model::ToolAnnotations;
use sandglass_core::{Error, Offer};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    description::description,
    run_input,
    run_output::{CompatibleFields, RunOutput, finish},
    run_text::text,
    tool::{Call, Definition, Reply, Tool},
};

pub static TOOL: Tool = Tool {
    name: "execute_code",
    define,
    call: |call| Box::pin(execute(call)),
};

/// The output where clients of other servers are served too.
#[derive(Serialize, JsonSchema)]
struct FullOutput {
    #[serde(flatten)]
    run: RunOutput,
    #[serde(flatten)]
    compatible: CompatibleFields,
}

fn define(offer: &Offer) -> Option<Definition> {
    Some(Definition {
        title: "Run code",
        description: description(offer),
        input: run_input::schema(offer),
        output: if offer.settings.gateway.list_all_tools {
            RunOutput::schema_within::<FullOutput>(offer)
        } else {
            RunOutput::schema_within::<RunOutput>(offer)
        },
        annotations: annotations(offer),
    })
}

async fn execute(call: Call) -> Result<Reply, Error> {
    let wants_json_text = call.wants_json_text();
    let report = run_input::run(call, |_, _| Ok(())).await;
    let run = RunOutput::of(&report);
    let reply = if wants_json_text {
        Reply::json(&FullOutput {
            run,
            compatible: CompatibleFields::of(&report),
        })
    } else {
        Reply::new(text(&report, false), &run)
    };
    Ok(finish(reply, report))
}

/// A run touches nothing outside its own sandbox and workspace, unless it has network.
pub fn annotations(offer: &Offer) -> ToolAnnotations {
    ToolAnnotations::new()
        .read_only(false)
        .destructive(false)
        .idempotent(false)
        .open_world(offer.network())
}
