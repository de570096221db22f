"""Runs job after job in one interpreter, as a notebook runs cells. It is imported by the first."""

import _signal  # type: ignore[import-not-found]
import linecache
import os
import sys

import _sandglass_site
from _sandglass_site import script_folder

from . import (
    call_functions,
    cell,
    ending,
    environment,
    modules,
    output,
    program,
    protocol,
    streams,
    variables,
)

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
    # As in a notebook, imports also follow the working directory.
    sys.path.insert(1, "")
    # At once, since this call may import by name a function that a later one gives `__file__`.
    script_folder.install()
    call_functions.install()
    outputs = (streams.Output("stdout", 1), streams.Output("stderr", 2))
    pid, interrupts, calls = os.getpid(), _Interrupts(), 0
    while True:
        calls += 1
        output.allow_rings(job)
        linecache.cache.pop(cell.name(calls - _MAX_SOURCES), None)
        _signal.signal(_signal.SIGINT, interrupts)
        try:
            interrupts.is_running = True
            code = _run(job, cell.name(calls), namespace)
            interrupts.is_running = False
        except KeyboardInterrupt:
            interrupts.is_running = False
            code = _INTERRUPTED
        for stream in outputs:
            stream.restore()
        output.end_rings()
        # A child of a bare `os.fork()` returns here too, and must not take the next job.
        if os.getpid() != pid:
            os._exit(code)
        protocol.send_exit(code)
        job = _next_job()


def _next_job() -> protocol.Job:
    # An alarm that a call left set would kill the interpreter, or raise an exception in the launcher.
    _signal.alarm(0)
    return protocol.next_job()


def _run(job: protocol.Job, name: str, namespace: dict[str, object]) -> int:
    try:
        if job.mode != "session":
            raise protocol.RejectedError(f"a Python session does not know the mode {job.mode!r}")
        given = variables.load(job.variables) if job.variables else {}
    except protocol.RejectedError as error:
        protocol.send(f"rejected {error}")
        return 1
    compiled = cell.parse(protocol.read(job.entry), name)
    if compiled is None:
        return 1
    namespace.update(given)
    environment.update(job.environment)
    streams.read_from(job.stdin)
    # The folder may have links to files that were not there before.
    sys.path_importer_cache.pop(os.path.dirname(job.entry), None)
    _note_replaced_modules()
    code = program.call(cell.execute, compiled, namespace)
    program.call(_finish_call, job, namespace)
    return _INTERRUPTED if code == program.INTERRUPTED else code


def _finish_call(job: protocol.Job, namespace: dict[str, object]) -> None:
    # As at the end of a script, the caller gets what was written to a file that is still open.
    for value in list(namespace.values()):
        if type(value) in ending.BUFFERED_FILES:
            streams.flush(value)
    _sandglass_site.finish_images()
    # So that the next call draws on a new figure.
    if figures := sys.modules.get("_sandglass_site.figures"):
        figures.start_over()
    modules.finish_call(job.entry)
    _note_replaced_modules()


def _note_replaced_modules() -> None:
    if replaced := _sandglass_site.replaced_modules():
        protocol.note(
            f"This session keeps the old version of {', '.join(replaced)}, which was loaded before another "
            "was installed. Send reset_state to start over with the new one."
        )
