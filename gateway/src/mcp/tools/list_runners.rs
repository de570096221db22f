//! `list_runners`: the languages, and what can be done with them here.

use rmcp::model::ToolAnnotations;
use sandglass_core::{Error, Offer};

use super::tool::{Call, Definition, Reply, Tool};
use crate::wire::{runners::Listing, schema::Schema};

pub static TOOL: Tool = Tool {
    name: "list_runners",
    define,
    call: |call| Box::pin(list(call)),
};

fn define(offer: &Offer) -> Option<Definition> {
    Some(Definition {
        title: "List languages",
        description:
            "Lists the languages that execute_code can run, with their versions and installed packages, \
                      and the limits and stored snippets."
                .to_owned(),
        input: Schema::default(),
        output: Listing::schema_within::<Listing>(offer),
        annotations: annotations(),
    })
}

pub fn annotations() -> ToolAnnotations {
    ToolAnnotations::new().read_only(true).open_world(false)
}

async fn list(call: Call) -> Result<Reply, Error> {
    Ok(Reply::json(&Listing::of(&call.offer())))
}
