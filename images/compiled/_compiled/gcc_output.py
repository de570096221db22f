"""Reads what GCC and its linker print."""

import re

from .protocol import Job
from .toolchain import Diagnostic, is_callers

_MESSAGE = re.compile(r"(?P<path>/.+?):(?P<line>\d+):(?:(?P<column>\d+):)? +(?P<text>.*)")
_INCLUDED_FROM = re.compile(r"(?:In file included| +) from (?P<path>/.+?):(?P<line>\d+)[,:]")
_LINK_ERROR = re.compile(
    r"(?:(?:\S*ld: )?(?P<path>/[^:]+):(?P<line>\d+):)?.*?"
    r"(?P<text>(?:undefined reference|multiple definition) [^;]*)"
)
_HEADER = re.compile(r"^\.+ (.*)\n", re.MULTILINE)
_GUARD_ADVICE = re.compile(r"^Multiple include guards may be useful for:\n(?:/.*\n)*", re.MULTILINE)


def split_headers(output: str) -> tuple[list[str], str]:
    """Separates the paths that `-H` lists from the rest of the output."""
    return _HEADER.findall(output), _GUARD_ADVICE.sub("", _HEADER.sub("", output))


def errors(output: str, job: Job) -> list[Diagnostic]:
    return _diagnostics(output, job, ("error: ", "fatal error: "))


def warnings(output: str, job: Job) -> list[Diagnostic]:
    return _diagnostics(output, job, ("warning: ",))


def _diagnostics(output: str, job: Job, kinds: tuple[str, ...]) -> list[Diagnostic]:
    """A message about a library's template is placed at the caller's line that GCC last named before it."""
    found = []
    place: tuple[str | None, int, int] = (None, 0, 0)
    for line in output.splitlines():
        match = _INCLUDED_FROM.match(line) or _MESSAGE.match(line)
        if not match:
            continue
        fields = match.groupdict()
        if is_callers(fields["path"], job):
            place = (fields["path"], int(fields["line"]), int(fields.get("column") or 0))
        if fields.get("text", "").startswith(kinds):
            found.append(Diagnostic(fields["text"].partition(": ")[2], *place))
    return found


def link_errors(output: str) -> list[Diagnostic]:
    matches = filter(None, map(_LINK_ERROR.match, output.splitlines()))
    return [Diagnostic(match["text"], match["path"], int(match["line"] or 0)) for match in matches]
