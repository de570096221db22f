"""The launcher's side of the contract in docs/launchers.md."""

import os
from typing import NamedTuple

WORKSPACE = "/data"
_JOB = "/sandglass/job"
_WAKE, _EVENTS = 3, 4
_MAX_EVENT_CHARACTERS = 1000


class Job(NamedTuple):
    mode: str
    entry: str
    files: list[str]
    """The additional files, as absolute paths."""
    environment: dict[str, str]


def wait_for_job() -> Job:
    """Joins the pool, and returns when a job is in place."""
    for descriptor in (_WAKE, _EVENTS):
        os.set_inheritable(descriptor, False)
    send(f"ready {round(sum(os.times()[:4]) * 1000)} features=check")
    if not os.read(_WAKE, 1):
        raise SystemExit

    fields: dict[str, list[str]] = {"file": [], "env": []}
    with open(_JOB, "rb") as file:
        for field in os.fsdecode(file.read()).split("\0"):
            key, _, value = field.partition("=")
            fields.setdefault(key, []).append(value)
    return Job(
        mode=fields["mode"][0],
        entry=fields["entry"][0],
        files=[f"{WORKSPACE}/{name}" for name in fields["file"]],
        environment=dict(variable.split("=", 1) for variable in fields["env"]),
    )


def send(event: str) -> None:
    line = event[:_MAX_EVENT_CHARACTERS].replace("\n", " ")
    os.write(_EVENTS, f"{line}\n".encode(errors="replace"))
