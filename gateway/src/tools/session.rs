//! Kept sessions: the arguments that ask for one, the words that describe one, and `end_session`.

use kube::ResourceExt;
use rmcp::model::ToolAnnotations;
use sandglass_crds::{SessionAction, SessionStatus};
use serde_json::{Value, json};

use super::{
    Arguments, Call, Definition, Offer, Reply, Schema, Tool, ToolError, request,
    result::{self, without_nulls},
    schema::{boolean, choice, string},
};

pub static END_TOOL: Tool = Tool { name: "end_session", define, call: |call| Box::pin(end(call)) };

/// Every Execution has code. That of one which ends a session is never sent anywhere.
const NO_CODE: &str = "(end of session)";

/// What a call's arguments ask of its session, if they ask for one.
pub fn action(arguments: &Arguments) -> Result<Option<SessionAction>, ToolError> {
    let (keep, reset) = (arguments.flag("keep_state")?, arguments.flag("reset_state")?);
    Ok(if reset { Some(SessionAction::Reset) } else { keep.then_some(SessionAction::Keep) })
}

/// The languages in which the caller may have a session.
fn languages(offer: &Offer) -> Vec<String> {
    let runners = offer.runners.iter().filter(|runner| runner.spec.sessions);
    runners.map(|runner| runner.name_any()).collect()
}

/// Adds the arguments, where sessions are offered.
pub fn add_input(input: Schema, offer: &Offer) -> Schema {
    let languages = languages(offer).join(", ");
    let only = if languages.is_empty() { languages } else { format!(" Only for {languages}.") };
    let keep = format!(
        "Runs the code like a notebook cell, in an interpreter that is kept for this conversation_id and \
         language. Variables, imports and functions last, also after an error or, usually, a timeout. The value of a \
         final expression is shown. Await whatever must finish. Send it on every call that needs the state. \
         The first call fixes memory_mb and network. The state is lost when memory runs out, or after {} s \
         without a call.{only}",
        offer.settings.sessions.idle_seconds
    );
    let reset = "Like keep_state, but first discards the kept variables. Files stay.";
    let offered = offer.sessions();
    input.optional_if(offered, "keep_state", boolean(&keep)).optional_if(
        offered,
        "reset_state",
        boolean(reset),
    )
}

/// The schema of a result's `session`.
pub fn schema() -> Value {
    Schema::new()
        .required("continued", boolean("Whether the code ran with the variables of earlier calls."))
        .required("alive", boolean("Whether the next call with keep_state will find variables."))
        .described("The kept interpreter, when the call asked for one.")
}

/// The same for the text view.
pub fn summary(session: SessionStatus) -> &'static str {
    match (session.continued, session.alive) {
        (true, true) => "continued, and its variables are kept for the next call with keep_state",
        (false, true) => "its variables are kept for the next call with keep_state",
        (_, false) => "none is kept, so the next call with keep_state starts with no variables",
    }
}

async fn end(mut call: Call) -> Result<Reply, ToolError> {
    let language = call.arguments.required_text("language", "the session's language")?;
    let conversation = call.arguments.required_text("conversation_id", "the session's conversation")?;
    let arguments = json!({"language": language, "conversation_id": conversation, "code": NO_CODE});
    call.arguments = Arguments::parse(&arguments.to_string().into())?;
    let result = request::run(call, |_, spec| {
        spec.session = Some(SessionAction::End);
        Ok(())
    })
    .await;
    let (outcome, message) = (result.outcome(), result.message());
    let text = format!("Outcome: {outcome}\n{}", message.as_deref().unwrap_or_default());
    let structured = json!({"outcome": outcome, "message": message, "execution": result.execution});
    Ok(result.reply(text, without_nulls(structured)))
}

fn define(offer: &Offer) -> Option<Definition> {
    offer.sessions().then(|| Definition {
        title: "End a session",
        description: format!(
            "Ends the interpreter that keep_state kept, with its variables and background processes. Files stay. \
             You may have {} sessions at a time, so end one that you no longer need.",
            offer.allowance.sessions
        ),
        input: Schema::new()
            .required("language", choice("The session's language.", &languages(offer)))
            .required("conversation_id", string("The session's conversation.")),
        output: result::verdict_schema(),
        annotations: ToolAnnotations::new().read_only(false).destructive(true).idempotent(true).open_world(false),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_implies_a_session() {
        for (arguments, expected) in [
            (r#"{"keep_state": false, "reset_state": null}"#, None),
            (r#"{"keep_state": "true"}"#, Some(SessionAction::Keep)),
            (r#"{"reset_state": true}"#, Some(SessionAction::Reset)),
            (r#"{"keep_state": true, "reset_state": true}"#, Some(SessionAction::Reset)),
        ] {
            assert_eq!(action(&Arguments::of(arguments)).unwrap(), expected, "{arguments}");
        }
    }
}
