"""Ends the program as the interpreter would, without making the caller wait for memory to be freed."""

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import gc
import io
import os
import sys

import _sandglass_site

from . import program, protocol

BUFFERED_FILES = {io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom}
# Once flushed, these have nothing to do in their finalizers that a caller could see.
_PLAIN_FILES = BUFFERED_FILES | {io.BufferedReader, io.FileIO, io.BytesIO, io.StringIO}


def finish(code: int, launcher_pid: int) -> None:
    """Does the visible part of shutting down, reports the exit code if nothing else is owed, and exits."""
    # A child of a bare `os.fork()` returns here too, and its exit is not the run's.
    if os.getpid() != launcher_pid:
        raise SystemExit(code)

    if threading := sys.modules.get("threading"):
        _join_threads(threading)
    _sandglass_site.finish_images()
    atexit._run_exitfuncs()
    settled = _flush_files()

    if code == program.INTERRUPTED:
        # Raised out of the launcher, it makes the interpreter die of the signal. It is already printed.
        sys.excepthook = lambda *_: None
        raise KeyboardInterrupt
    if settled and _thread._count() == 0:
        if protocol.had_children():
            # They may be waiting for its pipes to close, and the supervisor gives them time to finish.
            os._exit(code)
        try:
            protocol.send_exit(code)
        except OSError:
            # The program closed the event pipe. The process's own exit says the same.
            raise SystemExit(code) from None
        # Freeing the memory would take the processor from the result on its way out. The supervisor
        # kills this process later.
        _signal.pause()
        os._exit(code)
    raise SystemExit(code)


def _join_threads(threading: object) -> None:
    """The interpreter calls this private function too. A workspace's own threading.py has none."""
    if shutdown := getattr(threading, "_shutdown", None):
        shutdown()


def _flush_files() -> bool:
    """Flushes what the program left open. False if only a real shutdown can finish the work.

    That is so when any object has a finalizer, such as a ZipFile that has yet to write its directory.
    """
    objects = gc.get_objects()
    kinds = set(map(type, objects))
    files = [file for file in objects if type(file) in BUFFERED_FILES] if kinds & BUFFERED_FILES else []
    settled = not any(hasattr(kind, "__del__") for kind in kinds - _PLAIN_FILES)
    for file in (*files, sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            if file is not None and not getattr(file, "closed", False):
                file.flush()
        except Exception:
            settled = False
    return settled
