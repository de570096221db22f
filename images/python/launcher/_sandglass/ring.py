"""Writes a busy stream into memory that the supervisor reads, with no system call. See docs/launchers.md.

Whatever else could write to the stream's descriptor, or change what that leads to, first empties the ring
and goes back to the pipe. That keeps the order of the output.
"""

import io
import mmap
import os
import sys
import time

from . import _ring_text, protocol

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_SIZE = 1 << 20
_HEADER = 16
_WRITTEN, _READ = 0, 1
# The supervisor looks every 10 ms, so one that takes this long has stopped reading.
_PATIENCE = 5.0
_NEW_PROCESS = frozenset(
    ("os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.system", "subprocess.Popen")
)
_OTHER_NAMES = (1, 2, "/dev/stdout", "/dev/stderr")

_sleep, _now = time.sleep, time.monotonic
# By descriptor: what takes the stream back to its pipe.
_in_use: "dict[int, Callable[[], None]]" = {}
_files: dict[int, memoryview] = {}


def enter(stream: io.TextIOWrapper, is_plain: bool, on_leaving: "Callable[[], None]") -> bool:
    """Sends the stream to its ring, if there can be one. `is_plain` says that it leaves ASCII as it is."""
    descriptor = stream.fileno()
    try:
        if not _files:
            _install_hooks()
        shared = _files[descriptor] = _files.get(descriptor) or _map(descriptor)
    except OSError:
        return False
    if not protocol.offer(f"ring {descriptor}"):
        return False
    is_open = [True]
    write_text = _ring_text.writer(shared, is_open, io.TextIOWrapper.write.__get__(stream))
    # An attribute of the instance hides the method. The program may have set one of its own.
    if is_plain:
        vars(stream).setdefault("write", write_text)
    vars(stream.buffer)["write"] = _bytes_writer(descriptor, is_open)

    def undo() -> None:
        is_open.clear()
        if vars(stream).get("write") is write_text:
            del vars(stream)["write"]
        on_leaving()

    _in_use[descriptor] = undo
    return True


def _bytes_writer(descriptor: int, is_open: list[bool]) -> "Callable[[bytes], int]":
    counts, ring = _counts(descriptor), _files[descriptor][_HEADER:]

    def write(data: bytes) -> int:
        if type(data) is not bytes:
            data = bytes(memoryview(data))
        if not is_open:
            return write_directly(data)
        # No call comes between reading the count and setting it, so no other thread or signal handler can.
        length = len(data)
        start = counts[_WRITTEN]
        at = start % _SIZE
        if at + length <= _SIZE and start + length - counts[_READ] <= _SIZE:
            ring[at : at + length] = data
            counts[_WRITTEN] = start + length
            return length
        if length > _SIZE:
            return write_directly(data)
        if at + length > _SIZE:
            return write(data[: _SIZE - at]) + write(data[_SIZE - at :])
        return write(data) if _wait_until_read(counts) else write_directly(data)

    def write_directly(data: bytes) -> int:
        leave(descriptor)
        with open(descriptor, "wb", closefd=False) as pipe:
            return pipe.write(data)

    return write


def leave(descriptor: int) -> None:
    """Takes the stream back to its pipe, once the supervisor has read the ring."""
    if undo := _in_use.pop(descriptor, None):
        undo()
        _wait_until_read(_counts(descriptor))


def leave_all() -> None:
    """The same for both streams."""
    for descriptor in list(_in_use):
        leave(descriptor)


def _map(descriptor: int) -> memoryview:
    file = os.open(f"/sandglass/ring-{descriptor}", os.O_RDWR | os.O_CREAT | os.O_TRUNC)
    try:
        # Written, so that a folder with no room fails here and not with a signal at some later print.
        if os.write(file, bytes(_HEADER + _SIZE)) < _HEADER + _SIZE:
            raise OSError
        return memoryview(mmap.mmap(file, _HEADER + _SIZE, trackfd=False))
    finally:
        os.close(file)


def _counts(descriptor: int) -> memoryview:
    return _files[descriptor][:_HEADER].cast("Q")


def _wait_until_read(counts: memoryview) -> bool:
    wanted, deadline = counts[_WRITTEN], _now() + _PATIENCE
    while counts[_READ] < wanted and _now() < deadline:
        _sleep(0.002)
    return counts[_READ] >= wanted


def _install_hooks() -> None:
    def on_audit(event: str, arguments: "tuple[Any, ...]") -> None:
        if _in_use and (event in _NEW_PROCESS or (event == "open" and arguments[0] in _OTHER_NAMES)):
            leave_all()

    sys.addaudithook(on_audit)
    for name, position in (("write", 0), ("close", 0), ("dup", 0), ("dup2", 1)):
        setattr(os, name, _leaving_first(getattr(os, name), position))


def _leaving_first(function: "Callable[..., Any]", position: int) -> "Callable[..., Any]":
    """`position` is that of the descriptor among the function's arguments."""

    def wrapper(*args: "Any", **kwargs: "Any") -> "Any":
        if len(args) > position and type(args[position]) is int:
            leave(args[position])
        return function(*args, **kwargs)

    return wrapper
