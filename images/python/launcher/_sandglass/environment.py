"""Applies a job's environment to an interpreter that is already running."""

import os
import sys
import time

from . import protocol

# Read once, when the interpreter or a preloaded library starts.
_START_UP_SETTINGS = (
    *("PYTHON", "LD_", "LANG", "LC_", "TZ", "HOME", "TMPDIR", "XDG_"),
    *("OMP_", "OPENBLAS_", "NPY_", "NUMPY_", "PANDAS_", "ARROW_", "MPL", "MATPLOTLIB"),
)
# Those of them that a session can take later: `update` applies them, or they are read again at each use.
_LATER_SETTINGS = ("PYTHONPATH", "LANG", "LC_", "TZ", "HOME", "TMPDIR", "XDG_")


def is_read_at_start(name: str) -> bool:
    """Whether only a new interpreter is sure to heed the variable."""
    return name.startswith(_START_UP_SETTINGS)


def update(given: dict[str, str]) -> None:
    """Sets the variables for a session's call, and names in a note those that come too late."""
    changed = {name: value for name, value in given.items() if os.environ.get(name) != value}
    os.environ.update(changed)
    if "TZ" in changed:
        time.tzset()
    if "PYTHONPATH" in changed:
        sys.path[1:1] = [os.path.abspath(path) for path in changed["PYTHONPATH"].split(":")]
    if "TMPDIR" in changed and (tempfile := sys.modules.get("tempfile")):
        vars(tempfile)["tempdir"] = None
    if late := [name for name in changed if is_read_at_start(name) and not name.startswith(_LATER_SETTINGS)]:
        protocol.note(
            f"{', '.join(late)}: read at start-up, so this session may not heed the new value, though its "
            "child processes do. Send it with reset_state to start over."
        )
