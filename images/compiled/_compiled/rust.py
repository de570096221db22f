"""Builds Rust with rustc."""

import json
from typing import Any

from .gcc_output import link_errors
from .protocol import Job
from .toolchain import BINARY, BuildError, Diagnostic, is_callers, run

# Debug assertions keep the overflow checks that `cargo run` has.
_FLAGS = ["--edition=2021", "--crate-name=main", "-Copt-level=2", "-Cdebug-assertions", "--error-format=json"]


class Rustc:
    def build(self, job: Job) -> list[str]:
        succeeded, output = run("rustc", *_FLAGS, job.entry, "-o", BINARY)
        if succeeded:
            return [BINARY]
        # A compiler that crashes does not say so in JSON.
        reports = [json.loads(line) for line in output.split("\n") if line.startswith("{")]
        errors = [report for report in reports if report["level"] == "error"]
        text = "".join(error["rendered"] for error in errors) or output
        causes = [error for error in errors if not error["message"].startswith("aborting due to")]
        raise BuildError(text, link_errors(text) or [_diagnostic(error, job) for error in causes])


def _diagnostic(error: dict[str, Any], job: Job) -> Diagnostic:
    span = next((span for span in error["spans"] if span["is_primary"]), None)
    # An error inside a library's macro is placed where the macro is used.
    while span and span["expansion"] and not is_callers(span["file_name"], job):
        span = span["expansion"]["span"]
    if not span:
        return Diagnostic(error["message"])
    message = ": ".join(filter(None, [error["message"], span["label"]]))
    return Diagnostic(message, span["file_name"], span["line_start"], span["column_start"])


def toolchain() -> Rustc:
    return Rustc()
