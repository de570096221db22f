"""Keeps output prompt without making a program that prints a lot slow.

The image runs Python unbuffered, so that what was written survives a timeout or a crash and keeps its
place among the output of children. But then `print(a, b)` is four system calls, each slow under gVisor.
So a stream that has had many writes goes into a ring in shared memory, or failing that passes on whole lines.
"""

import io
import os
import sys

from . import protocol

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# After so many writes a stream tries for its ring, and after so many tries it is line-buffered instead.
_WRITES_PER_TRY = 200
_TRIES = 5

# Whether the program has written to either stream.
is_used = False
# The inode of each stream's pipe, while the supervisor reads rings.
_pipes: dict[int, int] = {}
_started_as: dict[int, int] = {}
_pid = os.getpid()


def install() -> None:
    """Starts counting the writes to both streams."""
    _started_as.update({descriptor: os.fstat(descriptor).st_ino for descriptor in (1, 2)})
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            batch_when_busy(stream)


def allow_rings(job: protocol.Job) -> None:
    """An older supervisor reads none."""
    _pipes.update(_started_as if "ring" in job.events else {})


def end_rings() -> None:
    """Call it when a session's job ends. The supervisor reads no ring between jobs."""
    _pipes.clear()
    _leave_rings()


def _leave_rings() -> None:
    """Takes both streams back to their pipes."""
    if ring := sys.modules.get(f"{__package__}.ring"):
        ring.leave_all()


def batch_when_busy(stream: io.TextIOWrapper) -> None:
    """Counts the writes to one stream."""
    # An attribute of the instance hides the method, and costs nothing once it is removed.
    overrides = vars(stream.buffer)
    overrides.pop("write", None)
    write, descriptor = stream.buffer.write, stream.fileno()
    writes = 0
    keeps_newlines = True

    def counting_write(data: bytes) -> object:
        global is_used
        nonlocal writes
        is_used = True
        writes += 1
        written = write(data)
        if writes % _WRITES_PER_TRY == 0 and overrides.pop("write", None) and stream.buffer:
            is_plain = keeps_newlines and stream.write_through and stream.encoding.lower() == "utf-8"
            if _enter_ring(stream, descriptor, is_plain, count_again):
                writes = 0
            elif writes < _TRIES * _WRITES_PER_TRY:
                count_again()
            else:
                stream.reconfigure(line_buffering=True, write_through=False)
        return written

    def leaving_rings_first(name: str) -> "Callable[..., object]":
        def method(*args: object, **options: object) -> object:
            nonlocal keeps_newlines
            keeps_newlines &= options.get("newline") not in ("\r", "\r\n")
            _leave_rings()
            return getattr(io.TextIOWrapper, name)(stream, *args, **options)

        return method

    vars(stream).update({name: leaving_rings_first(name) for name in ("reconfigure", "close", "detach")})

    def count_again() -> None:
        overrides["write"] = counting_write

    count_again()


def _enter_ring(
    stream: io.TextIOWrapper, descriptor: int, is_plain: bool, on_leaving: "Callable[[], None]"
) -> bool:
    """Not in a forked child, beside a child that may write too, or where the descriptor is redirected."""
    if os.getpid() != _pid or _pipes.get(descriptor) != os.fstat(descriptor).st_ino or _has_children():
        return False
    from . import ring

    has_entered = ring.enter(stream, is_plain, on_leaving)
    # Another thread may have ended the job meanwhile.
    if not _pipes:
        ring.leave_all()
    return has_entered


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
