"""Makes the workspace the script's folder, for code that derives that folder from the script's path.

The script lives outside the workspace, and `__file__` must open it. So the functions that lead from a file to
its folder or a sibling treat the script as if it were in the workspace, but only when the caller's own code
calls them: pytest, `multiprocessing` and `inspect` need the real folder to find the script again.
"""

import os
import posixpath
import sys

from . import CODE_FOLDER, WORKSPACE, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

# How the file names of the script, a session's calls, timed cells and the workspace's modules begin.
_OWN_CODE = (f"{CODE_FOLDER}/", "<call ", "<timed ", f"{WORKSPACE}/")

_is_installed = False


def install() -> None:
    """Wraps the functions of `os.path` and `pathlib`. A second call does nothing."""
    global _is_installed
    if _is_installed:
        return
    _is_installed = True
    for name in ("dirname", "split"):
        setattr(posixpath, name, _wrap(getattr(posixpath, name), _is_script))
    for name in ("abspath", "normpath", "realpath"):
        setattr(posixpath, name, _wrap(getattr(posixpath, name), _climbs_from_script))
    when_imported("pathlib", _adapt_pathlib)


def _adapt_pathlib(pathlib: "ModuleType") -> None:
    pure = pathlib.PurePath
    for name in ("parent", "parents"):
        setattr(pure, name, property(_wrap(getattr(pure, name).fget, _is_script)))
    for name in ("with_name", "with_stem", "with_suffix"):
        setattr(pure, name, _wrap(getattr(pure, name), _is_script))
    pathlib.Path.resolve = _wrap(pathlib.Path.resolve, _climbs_from_script)


def _is_script(name: str) -> bool:
    return "/" not in name


def _climbs_from_script(name: str) -> bool:
    """As in `abspath(join(__file__, ".."))`."""
    return name.split("/")[1:2] == [".."]


def _wrap(function: "Callable[..., Any]", applies: "Callable[[str], bool]") -> "Callable[..., Any]":
    """`applies` is given the part of the path that follows the script's real folder."""

    def wrapper(*args: "Any", **kwargs: "Any") -> "Any":
        path = os.fspath(args[0]) if args else None
        if isinstance(path, str) and path.startswith(f"{CODE_FOLDER}/"):
            name = path.removeprefix(f"{CODE_FOLDER}/")
            caller = sys._getframe(1).f_code.co_filename
            if applies(name) and caller.startswith(_OWN_CODE) and "/site-packages/" not in caller:
                moved = f"{WORKSPACE}/{name}"
                is_pathlib = hasattr(args[0], "with_segments")
                args = (args[0].with_segments(moved) if is_pathlib else moved, *args[1:])
        return function(*args, **kwargs)

    # As `functools.wraps` does, whose import takes longer than most programs. Pickling needs the names.
    for attribute in ("__name__", "__qualname__", "__doc__"):
        setattr(wrapper, attribute, getattr(function, attribute))
    is_method = "." in function.__qualname__
    wrapper.__module__ = function.__module__ if is_method else posixpath.__name__
    return wrapper
