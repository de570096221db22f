//! The `background` argument, and the fields of a result whose run has not ended.

use sandglass_core::{
    Error, Offer,
    runs::{RUNNING, RunRequest},
};

use super::{call::Call, input::input, run_output::OUTCOMES, schema::Schema};

input! {
    struct Input {
        /// For a job that may take more than a minute. The call answers within 10 s. If the outcome is then
        /// Running, the run goes on, and wait_for_run gives its result.
        background: bool,
    }
}

/// Adjusts a run's request, for the tools that take `background`.
pub fn read(call: &Call, request: &mut RunRequest) -> Result<(), Error> {
    request.spec.background = Input::read(&call.arguments)?.background;
    Ok(())
}

/// Adds `background` to a run's arguments, if it is on offer.
pub fn add_to_input(schema: Schema, offer: &Offer) -> Schema {
    if !offer.background() {
        return schema;
    }
    let (usual, longest) = (offer.max_timeout_seconds(), offer.max_background_seconds());
    let limits = format!(
        "It can be up to {usual}. With background, the default and the most are {longest}."
    );
    (schema.and(Input::schema()))
        .explain("timeout_seconds", &limits)
        .between("timeout_seconds", 1, usual.max(longest).into())
}

/// Lets a run's result say that the run has not ended.
pub fn add_to_output(schema: Schema) -> Schema {
    let outcomes: Vec<_> = OUTCOMES
        .iter()
        .map(ToString::to_string)
        .chain([RUNNING.into()])
        .collect();
    let mut schema = (schema.one_of("outcome", &outcomes))
        .explain("outcome", "Running means that it has not ended.");
    let description =
        "While it is Running: pass this to wait_for_run, to get only the output after this.";
    schema.add(
        "cursor",
        serde_json::json!({"type": "string", "description": description}),
        false,
    );
    schema
}
