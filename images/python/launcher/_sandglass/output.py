"""Keeps output prompt without making a program that prints a lot slow.

The image runs Python unbuffered, so that what was written survives a timeout or a crash and keeps its
place among the output of children. But then `print(a, b)` is four system calls, each dear under gVisor,
so a stream that has had many writes changes to one for each line.
"""

import io
import sys

_UNBUFFERED_WRITES = 1000

# Whether the program has written to either stream.
is_used = False


def install() -> None:
    """Starts counting the writes to both streams."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            buffer_lines_when_busy(stream)


def buffer_lines_when_busy(stream: io.TextIOWrapper) -> None:
    """Counts the writes to one stream."""
    # An attribute of the instance hides the method, and costs nothing once it is removed.
    overrides = vars(stream.buffer)
    overrides.pop("write", None)
    write = stream.buffer.write
    writes = 0

    def counting_write(data: bytes) -> object:
        global is_used
        nonlocal writes
        is_used = True
        writes += 1
        written = write(data)
        if writes >= _UNBUFFERED_WRITES and overrides.pop("write", None) and stream.buffer:
            stream.reconfigure(line_buffering=True, write_through=False)
        return written

    overrides["write"] = counting_write
