//! `validate_code`: parses or compiles a program without running it.

use std::fmt::Write;

use rmcp::model::ToolAnnotations;
use sandglass_core::{
    Error, Offer,
    runs::{ESCAPED_LINE_BREAKS, RunReport},
};
use sandglass_crds::{Diagnostic, Mode, Outcome};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    run_text,
    tool::{Call, Definition, Reply, Tool},
};
use crate::wire::{
    run_input,
    run_output::{Ending, is_ok},
    schema::Schema,
};

pub static TOOL: Tool = Tool {
    name: "validate_code",
    define,
    call: |call| Box::pin(validate(call)),
};

#[derive(Serialize, JsonSchema)]
struct Output {
    #[serde(flatten)]
    ending: Ending,
    /// Whether the code was found to parse or compile.
    valid: bool,
    /// Why it does not.
    errors: Vec<Diagnostic>,
}

async fn validate(call: Call) -> Result<Reply, Error> {
    let wants_json_text = call.wants_json_text();
    let report = run_input::run(call, |_, request| {
        request.spec.mode = Mode::Check;
        request.spec.session = None;
        Ok(())
    });
    let reply = reply(&report.await);
    Ok(if wants_json_text {
        reply.with_json_text()
    } else {
        reply
    })
}

fn reply(report: &RunReport) -> Reply {
    let mut errors = report.status.diagnostics.clone();
    if errors.is_empty() && report.outcome() == Some(Outcome::CompileError) {
        // A Runner's plain check command only prints its complaint.
        let printed = format!("{}{}", report.stdout(), report.stderr());
        errors.push(Diagnostic {
            line: 0,
            column: 0,
            message: printed.trim().to_owned(),
        });
    }
    let mut text = match report.outcome() {
        Some(Outcome::Ok) => "The code is valid. It was not run.".to_owned(),
        Some(Outcome::CompileError) => {
            errors
                .iter()
                .fold("The code is not valid.".to_owned(), |mut text, error| {
                    let _ = write!(
                        text,
                        "\n- line {}, column {}: {}",
                        error.line, error.column, error.message
                    );
                    text
                })
        }
        _ => format!(
            "The code could not be checked.\n{}",
            run_text::text(report, false)
        ),
    };
    if report.has_escaped_line_breaks
        && matches!(report.outcome(), Some(Outcome::Ok | Outcome::CompileError))
    {
        let _ = write!(text, "\n{ESCAPED_LINE_BREAKS}");
    }
    let output = Output {
        ending: Ending::of(report),
        valid: is_ok(report),
        errors,
    };
    // Finding a mistake is this tool working.
    Reply {
        is_error: !matches!(report.outcome(), Some(Outcome::Ok | Outcome::CompileError)),
        ..Reply::new(text, &output)
    }
}

fn define(offer: &Offer) -> Option<Definition> {
    Some(Definition {
        title: "Check code",
        description:
            "Parses or compiles a program without running it, and gives the line and column of each \
                      error. There is no need to call it before execute_code, which reports the same errors."
                .to_owned(),
        input: run_input::short_schema(offer, &[]),
        output: Schema::of::<Output>(),
        annotations: ToolAnnotations::new().read_only(true).open_world(false),
    })
}
