"""The launcher's side of docs/launchers.md."""

import os
import resource
import sys

# Forgotten, so that a workspace's own resource.py is found as it would be by a new interpreter.
del sys.modules["resource"]

JOB = "/sandglass/job"
_WAKE = 3
_EVENTS = 4
# High descriptors that every sandbox may use, so that the program's first file is number 3, as it expects.
_EVENTS_ASIDE = 255
_WAKE_ASIDE = 254
# Where a session keeps standard output and error, by descriptor.
STREAMS_ASIDE = {1: 252, 2: 253}
# At four bytes a character, this fits an event.
_MAX_EVENT_CHARACTERS = 1000
# The program, or a ring, may replace the one in `os`.
_write = os.write


class RejectedError(Exception):
    """The job cannot be run as given."""


class Job:
    """What the supervisor asks for."""

    def __init__(self, fields: bytes) -> None:
        self.mode = "run"
        self.entry = ""
        self.stdin = ""
        self.variables = ""
        self.events: list[str] = []
        self.modules: list[str] = []
        self.environment: dict[str, str] = {}
        for field in os.fsdecode(fields).split("\0"):
            key, _, value = field.partition("=")
            if key == "mode":
                self.mode = value
            elif key == "stdin":
                self.stdin = value
            elif key == "entry":
                self.entry = value
            elif key == "variables":
                self.variables = value
            elif key == "events":
                self.events = value.split(",")
            elif key == "module":
                self.modules.append(value)
            elif key == "env":
                name, _, value = value.partition("=")
                self.environment[name] = value


def read(path: str) -> bytes:
    """A whole file, in half the system calls that `open` makes."""
    descriptor = os.open(path, os.O_RDONLY)
    chunks = [os.read(descriptor, 65536)]
    while len(chunks[-1]) == 65536:
        chunks.append(os.read(descriptor, 65536))
    os.close(descriptor)
    return b"".join(chunks)


def hide_events() -> None:
    """Moves the event pipe out of the program's way, and keeps it from the program's children."""
    os.dup2(_EVENTS, _EVENTS_ASIDE, inheritable=False)
    os.close(_EVENTS)


def pass_events_on() -> None:
    """Undoes `hide_events`, for a launcher that is about to replace this one."""
    os.dup2(_EVENTS_ASIDE, _EVENTS)


def send(*events: str) -> None:
    """Sends events, each cut to fit its line."""
    lines = "".join(event[:_MAX_EVENT_CHARACTERS].replace("\n", " ") + "\n" for event in events)
    _write(_EVENTS_ASIDE, lines.encode(errors="replace"))


def offer(*events: str) -> bool:
    """Sends events that the run can do without. False if the program has closed the event pipe."""
    try:
        send(*events)
    except OSError:
        return False
    return True


def note(message: str) -> None:
    """Sends one line of advice for the model."""
    offer(f"note {message}")


def send_exit(code: int) -> None:
    """Ends the run, as far as the caller is concerned."""
    cpu_ms, peak_bytes = _usage()
    send(f"exit {code} {cpu_ms} {peak_bytes}")


def had_children() -> bool:
    """Whether this process has a child, or has waited for one."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss > 0
    return True


def _usage() -> tuple[int, int]:
    both = (resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN))
    seconds = sum(used.ru_utime + used.ru_stime for used in both)
    return round(seconds * 1000), max(used.ru_maxrss for used in both) * 1024


def wait_for_job() -> Job:
    """Joins the pool, and returns the job when that is in place."""
    send(f"ready {_usage()[0]} features=check,session,preload")
    if not os.read(_WAKE, 1):
        raise SystemExit("the supervisor left without giving a job")
    return Job(read(JOB))


def close_wake() -> None:
    """Closes the pipe that announces jobs, when there will be no other."""
    os.close(_WAKE)


def hide_wake() -> None:
    """Keeps that pipe for a session, out of the program's way."""
    os.dup2(_WAKE, _WAKE_ASIDE, inheritable=False)
    os.close(_WAKE)


def next_job() -> Job:
    """Waits for a session's next job."""
    if not os.read(_WAKE_ASIDE, 1):
        os._exit(0)
    return Job(read(JOB))
