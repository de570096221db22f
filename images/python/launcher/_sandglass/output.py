"""Keeps output prompt without making a program that prints a lot slow.

The image runs Python unbuffered, so that what was written survives a timeout or a crash and keeps its
place among the output of children. But then `print(a, b)` is four system calls, each dear under gVisor,
so a stream that has had many writes changes to one for each line.
"""

import io
import sys

_UNBUFFERED_WRITES = 1000


def install() -> None:
    """Starts counting the writes to both streams."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            _buffer_lines_when_busy(stream)


def _buffer_lines_when_busy(stream: io.TextIOWrapper) -> None:
    # An attribute of the instance hides the method, and costs nothing once it is removed.
    overrides = vars(stream.buffer)
    write = stream.buffer.write
    writes = 0

    def counting_write(data: bytes) -> object:
        nonlocal writes
        writes += 1
        written = write(data)
        if writes >= _UNBUFFERED_WRITES and overrides.pop("write", None):
            stream.reconfigure(line_buffering=True, write_through=False)
        return written

    overrides["write"] = counting_write
