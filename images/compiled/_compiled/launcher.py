"""One run, from the pool to the program."""

import codecs
import importlib
import os
import signal
import sys
from typing import NoReturn

from . import protocol
from .toolchain import BUILD, BuildError, Toolchain


def main(language: str) -> NoReturn:
    os.mkdir(BUILD)
    toolchain: Toolchain = importlib.import_module(f"{__package__}.{language}").toolchain()
    job = protocol.wait_for_job()
    if job.mode not in ("run", "check"):
        protocol.send(f"rejected this language's launcher has no mode {job.mode!r}")
        sys.exit(1)

    _drop_byte_order_mark(job.entry)
    try:
        command = toolchain.build(job)
    except BuildError as error:
        sys.stderr.write(error.output)
        for diagnostic in error.diagnostics:
            protocol.send(
                f"diagnostic {diagnostic.line} {diagnostic.column} {diagnostic.describe(job.entry)}"
            )
        sys.exit(1)
    if job.mode == "check":
        sys.exit(0)

    # Python ignores these two signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # The program takes this process's place, so its exit code and signals are the run's own.
    os.execve(command[0], command, {**os.environ, **job.environment})


def _drop_byte_order_mark(path: str) -> None:
    """Editors on Windows write one, and Java and R take it for code."""
    with open(path, "rb") as file:
        source = file.read()
    if source.startswith(codecs.BOM_UTF8):
        with open(path, "wb") as file:
            file.write(source.removeprefix(codecs.BOM_UTF8))
