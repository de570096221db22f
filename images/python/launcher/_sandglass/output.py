"""Keeps output prompt without making a program that prints a lot slow.

The image runs Python unbuffered, so that what was written survives a timeout or a crash and keeps its
place among the output of children. But then `print(a, b)` is four system calls, each slow under gVisor.
So a stream that has had many writes passes on whole lines, and puts them into a ring in shared memory.
"""

import io
import os
import sys

from . import protocol

_UNBUFFERED_WRITES = 200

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


def leave_rings() -> None:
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

    def counting_write(data: bytes) -> object:
        global is_used
        nonlocal writes
        is_used = True
        writes += 1
        written = write(data)
        if writes >= _UNBUFFERED_WRITES and overrides.pop("write", None) and stream.buffer:
            writes = 0
            stream.reconfigure(line_buffering=True, write_through=False)
            if _has_own_pipe(descriptor):
                from . import ring

                if ring_write := ring.enter(descriptor, count_again):
                    overrides["write"] = ring_write
        return written

    def count_again() -> None:
        overrides["write"] = counting_write

    count_again()


def _has_own_pipe(descriptor: int) -> bool:
    """Not so in a forked child, or where the program has redirected the descriptor."""
    return os.getpid() == _pid and _pipes.get(descriptor) == os.fstat(descriptor).st_ino
