//! `wait_for_run` and `cancel_run`: collecting a run that was started with `background`.

use rmcp::model::ToolAnnotations;
use sandglass_core::{
    Error, Offer,
    runs::{DEFAULT_WAIT_SECONDS, MAX_WAIT_SECONDS, WaitRequest},
};
use sandglass_crds::Outcome;

use super::{
    execute_code::{output_schema, reply},
    tool::{Call, Definition, Reply, Tool},
};
use crate::wire::input::{OrZero, Text, input};

pub static WAIT: Tool = Tool {
    name: "wait_for_run",
    define: define_wait,
    call: |call| Box::pin(wait(call)),
};

pub static CANCEL: Tool = Tool {
    name: "cancel_run",
    define: define_cancel,
    call: |call| Box::pin(cancel(call)),
};

input! {
    struct WaitInput<'a> {
        /// The name that execute_code gave.
        execution: Text<'a>,
        /// How long to wait for the run's end.
        wait_seconds: Option<OrZero>,
        /// The last result's cursor, to get only the output since then.
        cursor: Option<Text<'a>>,
    }
}

input! {
    struct CancelInput<'a> {
        /// The name that execute_code gave.
        execution: Text<'a>,
    }
}

fn define_wait(offer: &Offer) -> Option<Definition> {
    offer.background().then(|| Definition {
        title: "Wait for a run",
        description: "Waits for a background run. Gives its whole result if it ends in time. Otherwise the outcome \
                      is Running, with the new output: call again. A result is kept for an hour after the run ends."
            .into(),
        input: WaitInput::schema()
            .explain("wait_seconds", &format!("The default is {DEFAULT_WAIT_SECONDS}, as clients may give up after 30."))
            .between("wait_seconds", 0, MAX_WAIT_SECONDS),
        output: output_schema(offer),
        annotations: ToolAnnotations::new().read_only(true).open_world(false),
    })
}

fn define_cancel(offer: &Offer) -> Option<Definition> {
    offer.background().then(|| Definition {
        title: "Cancel a run",
        description: "Stops a background run, and gives its final result with the output so far."
            .into(),
        input: CancelInput::schema(),
        output: output_schema(offer),
        annotations: ToolAnnotations::new()
            .read_only(false)
            .destructive(true)
            .idempotent(true)
            .open_world(false),
    })
}

async fn wait(call: Call) -> Result<Reply, Error> {
    let (input, wants_json_text) = (WaitInput::read(&call.arguments)?, call.wants_json_text());
    let request = WaitRequest {
        execution: &input.execution,
        cursor: input
            .cursor
            .map(|text| text.parse())
            .transpose()?
            .unwrap_or_default(),
        seconds: input
            .wait_seconds
            .map_or(DEFAULT_WAIT_SECONDS, |given| given.0),
        until_output: false,
    };
    let report = call
        .app
        .runs
        .wait(&call.requester, request, call.waiter)
        .await?;
    Ok(reply(report, wants_json_text))
}

async fn cancel(call: Call) -> Result<Reply, Error> {
    let (input, wants_json_text) = (CancelInput::read(&call.arguments)?, call.wants_json_text());
    let runs = &call.app.runs;
    let report = runs
        .cancel(
            &call.requester,
            &input.execution,
            DEFAULT_WAIT_SECONDS,
            call.waiter,
        )
        .await?;
    // That is what the model asked for, so it is no error here.
    let was_cancelled = report.outcome() == Some(Outcome::Cancelled);
    let reply = reply(report, wants_json_text);
    Ok(Reply {
        is_error: reply.is_error && !was_cancelled,
        ..reply
    })
}
