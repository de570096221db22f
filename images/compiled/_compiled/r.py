"""Parses R, for Rscript to run. Rscript alone would run the lines that come before a syntax error."""

import re

from .protocol import Job
from .toolchain import BuildError, Diagnostic, start

_RSCRIPT = "/usr/bin/Rscript"
_PARSE = """
path <- readLines("stdin")
tryCatch(invisible(parse(path, keep.source = FALSE)), error = function(error) {
  message(conditionMessage(error))
  quit(status = 1)
})
"""
# The parser puts the position before its message, and the lexer after it.
_POSITION = re.compile(r":(\d+):(\d+)(?:: |\))")


class Parser:
    def __init__(self) -> None:
        self._parser = start(_RSCRIPT, "--vanilla", "--default-packages=NULL", "-e", _PARSE)

    def build(self, job: Job) -> list[str]:
        _, output = self._parser.communicate(f"{job.entry}\n")
        if self._parser.returncode == 0:
            return [_RSCRIPT, job.entry]
        first_line = output.partition("\n")[0]
        position = _POSITION.search(first_line)
        if not position:
            raise BuildError(output, [])
        message = first_line[position.end() :] or first_line
        raise BuildError(output, [Diagnostic(message, job.entry, int(position[1]), int(position[2]))])


def toolchain() -> Parser:
    return Parser()
