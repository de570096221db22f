//! `get_capabilities`.

use sandglass_core::{Error, Offer};
use schemars::JsonSchema;
use serde::Serialize;

use crate::mcp::tools::{
    list_runners,
    tool::{Call, Definition, Reply, Tool},
};
use crate::wire::{runners::Listing, schema::Schema};

pub const TOOL: Tool = Tool {
    name: "get_capabilities",
    define,
    call: |call| Box::pin(list(call)),
};

#[derive(Serialize, JsonSchema)]
struct Output {
    #[serde(flatten)]
    listing: Listing,
    /// What is on.
    features: Features,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Features {
    /// Conversation workspaces and the file tools.
    files: bool,
    /// The network argument.
    network: bool,
    /// The snippet_name argument.
    snippets: bool,
    /// The variables argument.
    variables: bool,
    /// The environment argument.
    environment: bool,
    /// Output as progress notifications.
    progress: bool,
    /// Variables that last between calls.
    keep_state: bool,
}

fn define(offer: &Offer) -> Option<Definition> {
    Some(Definition {
        title: "List capabilities",
        description: "As list_runners, and says which features are on.".to_owned(),
        input: Schema::default(),
        output: Listing::schema_within::<Output>(offer),
        annotations: list_runners::annotations(),
    })
}

async fn list(call: Call) -> Result<Reply, Error> {
    let offer = call.offer();
    let features = Features {
        files: offer.store,
        network: offer.network(),
        snippets: !offer.snippets.is_empty(),
        variables: true,
        environment: true,
        progress: true,
        keep_state: offer.sessions(),
    };
    Ok(Reply::json(&Output {
        listing: Listing::of(&offer),
        features,
    }))
}
