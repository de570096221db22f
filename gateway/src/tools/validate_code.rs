//! `validate_code`: parses or compiles a program without running it.

use std::fmt::Write;

use rmcp::model::ToolAnnotations;
use sandglass_crds::{Diagnostic, Mode, Outcome};
use serde_json::json;

use super::{
    Call, Definition, Offer, Reply, Schema, Tool, ToolError,
    advice::ESCAPED_LINE_BREAKS,
    execute_code, request,
    result::{self, RunResult},
    schema::{array, boolean, integer, string},
};

pub static TOOL: Tool = Tool { name: "validate_code", define, call: |call| Box::pin(validate(call)) };

async fn validate(call: Call) -> Result<Reply, ToolError> {
    let for_other_clients = call.app.settings.gateway.list_all_tools;
    let result = request::run(call, |_, spec| {
        (spec.mode, spec.session) = (Mode::Check, None);
        Ok(())
    });
    let mut reply = reply(&result.await);
    if for_other_clients {
        reply.text = reply.structured.to_string();
    }
    Ok(reply)
}

fn reply(result: &RunResult) -> Reply {
    let mut errors = result.status.diagnostics.clone();
    if errors.is_empty() && result.outcome() == Outcome::CompileError {
        // A Runner's plain check command only prints its complaint.
        let printed = format!("{}{}", result.stdout(), result.stderr());
        errors.push(Diagnostic { line: 0, column: 0, message: printed.trim().to_owned() });
    }
    let mut text = match result.outcome() {
        Outcome::Ok => "The code is valid. It was not run.".to_owned(),
        Outcome::CompileError => {
            errors.iter().fold("The code is not valid.".to_owned(), |mut text, error| {
                let _ = write!(text, "\n- line {}, column {}: {}", error.line, error.column, error.message);
                text
            })
        }
        _ => format!("The code could not be checked.\n{}", result.text()),
    };
    if result.has_escaped_line_breaks && matches!(result.outcome(), Outcome::Ok | Outcome::CompileError) {
        let _ = write!(text, "\n{ESCAPED_LINE_BREAKS}");
    }
    let structured = result::without_nulls(json!({
        "valid": result.success(),
        "errors": errors,
        "outcome": result.outcome(),
        "message": result.message(),
        "execution": result.execution,
    }));
    // Finding a mistake is this tool working.
    Reply {
        is_error: !matches!(result.outcome(), Outcome::Ok | Outcome::CompileError),
        ..Reply::new(text, structured)
    }
}

fn define(offer: &Offer) -> Option<Definition> {
    let error = Schema::new()
        .required("line", integer("Counted from 1, or 0 if unknown."))
        .required("column", integer("Counted from 1, or 0 if unknown."))
        .required("message", string("What is wrong."));
    Some(Definition {
        title: "Check code",
        description:
            "Parses or compiles a program without running it, and gives the line and column of each \
                      error. There is no need to call it before execute_code, which reports the same errors."
                .to_owned(),
        input: execute_code::program_input(offer),
        output: result::verdict_schema()
            .required("valid", boolean("Whether the code was found to parse or compile."))
            .required("errors", array("Why it does not.", error.described("An error."))),
        annotations: ToolAnnotations::new().read_only(true).open_world(false),
    })
}
