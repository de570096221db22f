"""What the languages share: the shape of a toolchain, and how its errors reach the caller."""

import os
import subprocess
from typing import NamedTuple, Protocol

from .protocol import WORKSPACE, Job

HOME = os.path.dirname(os.path.dirname(__file__))
BUILD = "/tmp/.build"
BINARY = f"{BUILD}/main"


class Diagnostic(NamedTuple):
    message: str
    path: str | None = None
    line: int = 0
    column: int = 0

    def describe(self, entry: str) -> str:
        """The message, after the name of its file unless that is the entry point."""
        if self.path in (None, entry):
            return self.message
        return f"{resolve(self.path or '').removeprefix(f'{WORKSPACE}/')}: {self.message}"


class BuildError(Exception):
    """The code does not compile. `output` is what the tool printed, for the caller to read."""

    def __init__(self, output: str, diagnostics: list[Diagnostic]) -> None:
        super().__init__(output)
        self.output = output
        self.diagnostics = diagnostics or [Diagnostic(output.strip() or "the compiler failed")]


class Toolchain(Protocol):
    """Made while the Pod waits in its pool, so it can start a slow tool ahead of the call."""

    def build(self, job: Job) -> list[str]:
        """Gives the command that runs the program, or raises `BuildError`."""


def resolve(path: str) -> str:
    """One name for a workspace file, which a compiler may have reached through the entry point's folder."""
    return os.path.realpath(path)


def is_callers(path: str, job: Job) -> bool:
    return path == job.entry or resolve(path).startswith(f"{WORKSPACE}/")


def start(*command: str) -> subprocess.Popen[str]:
    """Starts a tool, with pipes that keep it off the program's streams."""
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace")


def run(*command: str) -> tuple[bool, str]:
    """Gives whether a tool succeeded, and its standard error."""
    tool = start(*command)
    _, errors = tool.communicate()
    return tool.returncode == 0, errors
