"""Gives each call of a session the standard streams as the first had them."""

import io
import os
import sys

from . import output, protocol

_MAX_REPLACED = 16
# The program may replace the built-in.
_open = open

# A stream that is freed closes its descriptor, which could be in the middle of a later call.
_replaced: list[object] = []


class Output:
    """Standard output or error. The object stays the same, since loggers and the like hold on to it."""

    def __init__(self, name: str, descriptor: int) -> None:
        self.name = name
        self.descriptor = descriptor
        self.stream: io.TextIOWrapper = getattr(sys, name)
        self.file = self.stream.buffer
        self.encoding, self.errors = self.stream.encoding, self.stream.errors
        os.dup2(descriptor, protocol.STREAMS_ASIDE[descriptor], inheritable=False)
        # The program's own wrapper of this file closes it when it is freed.
        vars(self.file)["close"] = self.file.flush

    def restore(self) -> None:
        """Flushes what the call wrote, and undoes what it did to the stream and its descriptor."""
        current = getattr(sys, self.name, None)
        flush(current)
        flush(self.stream)
        if current is not self.stream:
            _replaced.append(current)
            del _replaced[:-_MAX_REPLACED]
        os.dup2(protocol.STREAMS_ASIDE[self.descriptor], self.descriptor)
        # It has no buffer after `detach`.
        if self.stream.buffer is None:
            self.stream = io.TextIOWrapper(self.file, self.encoding, self.errors, write_through=True)
            output.batch_when_busy(self.stream)
        elif (self.stream.encoding, self.stream.errors) != (self.encoding, self.errors):
            self.stream.reconfigure(encoding=self.encoding, errors=self.errors)
        vars(sys).update({self.name: self.stream, f"__{self.name}__": self.stream})


def read_from(path: str) -> None:
    """Makes the file standard input, for child processes too."""
    descriptor = os.open(path, os.O_RDONLY)
    if descriptor == 0:
        os.set_inheritable(0, True)
    else:
        os.dup2(descriptor, 0)
        os.close(descriptor)
    # A new object, since the last may have read ahead, or been closed by `exit()`.
    stream = _open(0, encoding="utf-8", errors="surrogateescape", closefd=False)
    vars(sys).update(stdin=stream, __stdin__=stream)


def flush(stream: object) -> None:
    """Never fails: the code may have closed a stream, or put anything in its place."""
    try:
        stream.flush()  # type: ignore[attr-defined]
    except Exception:
        return
