"""Runs job after job in one interpreter, as a notebook runs cells. It is imported by the first."""

import _signal  # type: ignore[import-not-found]
import builtins
import linecache
import os
import sys

from . import cell, display, program, protocol, variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# Tracebacks quote the code of this many calls.
_MAX_SOURCES = 200
_INTERRUPTED = 130


class _Interrupts:
    """Lets a timeout's SIGINT stop the caller's code, and nothing else."""

    def __init__(self) -> None:
        self.is_running = False

    def __call__(self, *_: object) -> None:
        if self.is_running:
            raise KeyboardInterrupt


def serve(job: protocol.Job) -> "NoReturn":
    """Runs `job` and every later one."""
    protocol.hide_wake()
    namespace = program.become_main(job.entry, {})
    # A module that one call writes can then be imported by the same call.
    sys.path.insert(1, "")
    vars(builtins)["display"] = display.display
    pid, interrupts, calls = os.getpid(), _Interrupts(), 0
    while True:
        calls += 1
        linecache.cache.pop(cell.name(calls - _MAX_SOURCES), None)
        _signal.signal(_signal.SIGINT, interrupts)
        try:
            interrupts.is_running = True
            code = _run(job, cell.name(calls), namespace)
            interrupts.is_running = False
        except KeyboardInterrupt:
            interrupts.is_running = False
            code = _INTERRUPTED
        _flush()
        # A child of a bare `os.fork()` returns here too, and must not take the next job.
        if os.getpid() != pid:
            os._exit(code)
        protocol.send_exit(code)
        job = protocol.next_job()


def _run(job: protocol.Job, name: str, namespace: dict[str, object]) -> int:
    try:
        given = variables.load(job.variables) if job.variables else {}
    except protocol.RejectedError as error:
        protocol.send(f"rejected {error}")
        return 1
    compiled = cell.parse(protocol.read(job.entry), name)
    if compiled is None:
        return 1
    namespace.update(given)
    os.environ.update(job.environment)
    _read_from(job.stdin)
    # The folder is a new one, with links to files that were not there before.
    sys.path_importer_cache.pop(os.path.dirname(job.entry), None)
    code = cell.run(compiled, namespace)
    display.finish_figures()
    return _INTERRUPTED if code == program.INTERRUPTED else code


def _read_from(path: str) -> None:
    """Makes the file standard input, for child processes too."""
    descriptor = os.open(path, os.O_RDONLY)
    if descriptor != 0:
        os.dup2(descriptor, 0)
        os.close(descriptor)
    # A new object, since the last may have read ahead, or been closed by `exit()`.
    sys.stdin = open(0, encoding="utf-8", errors="surrogateescape", closefd=False)  # noqa: SIM115


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            if stream is not None:
                stream.flush()
        except Exception:
            # The code may have closed a stream, or put anything in its place.
            continue
