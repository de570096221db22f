//! `end_session`: ends a kept interpreter.

use rmcp::model::ToolAnnotations;
use sandglass_core::{Error, Offer};

use super::tool::{Call, Definition, Reply, Tool, finish};
use crate::wire::{
    input::{Text, input},
    run_input::session_languages,
    run_output::Ending,
    schema::Schema,
};

pub static TOOL: Tool = Tool {
    name: "end_session",
    define,
    call: |call| Box::pin(end(call)),
};

input! {
    struct Input<'a> {
        /// The session's language.
        language: Text<'a>,
        /// The session's conversation.
        conversation_id: Text<'a>,
    }
}

fn define(offer: &Offer) -> Option<Definition> {
    offer.sessions().then(|| Definition {
        title: "End a session",
        description: format!(
            "Ends the interpreter that keep_state kept, with its variables and background processes. Files stay. \
             You may have {} sessions at a time, so end one that you no longer need.",
            offer.allowance.sessions
        ),
        input: Input::schema().one_of("language", &session_languages(offer)),
        output: Schema::of::<Ending>(),
        annotations: ToolAnnotations::new().read_only(false).destructive(true).idempotent(true).open_world(false),
    })
}

async fn end(call: Call) -> Result<Reply, Error> {
    let Input {
        language,
        conversation_id,
    } = Input::read(&call.arguments)?;
    let (language, conversation_id) = (language.into(), conversation_id.into());
    drop(call.arguments);
    let runs = &call.app.runs;
    let report = runs
        .end_session(&call.requester, language, conversation_id, call.waiter)
        .await;
    let ending = Ending::of(&report);
    let text = format!(
        "Outcome: {}\n{}",
        ending.outcome,
        ending.message.as_deref().unwrap_or_default()
    );
    Ok(finish(Reply::new(text, &ending), report))
}
