"""Runs the caller's code as the main module, and reports its errors as the interpreter would."""

import builtins
import os
import sys
from _frozen_importlib_external import SourceFileLoader

import _sandglass_site

from . import protocol

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import TracebackType
    from typing import Any

# What `run` returns for an uncaught KeyboardInterrupt, after which Python dies of SIGINT.
INTERRUPTED = -2

_SITE_FOLDER = os.path.dirname(_sandglass_site.__file__)
# Tracebacks leave out the launcher, its adapters, and IPython, which runs a session's magics.
_HIDDEN_FOLDERS = (os.path.dirname(__file__), _SITE_FOLDER, f"{os.path.dirname(_SITE_FOLDER)}/IPython/")
_WAYS_TO_THE_SCRIPT = (b"__file__", b"argv", b"inspect", b"co_filename")


def report_unparsed(error: Exception) -> None:
    """Says why the code did not compile."""
    if isinstance(error, SyntaxError):
        position = f"{error.lineno or 0} {max(error.offset or 0, 0)}"
        protocol.send(f"diagnostic {position} {type(error).__name__}: {error.msg}")
    else:
        protocol.send(f"diagnostic 0 0 the code is nested too deeply to compile: {error}")
    _print_uncaught(error)


def become_main(entry: str, variables: dict[str, object]) -> dict[str, object]:
    """Sets up what `python ENTRY` would, and returns the program's globals."""
    main = type(sys)("__main__")
    namespace = vars(main)
    namespace.update(
        __loader__=SourceFileLoader("__main__", entry),
        __annotations__={},
        __builtins__=builtins,
        __file__=entry,
        __cached__=None,
    )
    namespace.update(variables)
    sys.modules["__main__"] = main
    if "__mp_main__" in sys.modules:
        sys.modules["__mp_main__"] = main
    sys.argv[:] = [entry]
    sys.orig_argv[1:] = [entry]
    sys.path[0] = _sandglass_site.WORKSPACE
    # Last, so that the script can be imported by its name unless the workspace has a module of that name.
    sys.path.append(os.path.dirname(entry))
    vars(builtins)["display"] = display
    return namespace


def prepare_for(source: bytes) -> None:
    """Sets up the script's folder for code that may ask for it. Other code is spared the cost."""
    if any(word in source for word in _WAYS_TO_THE_SCRIPT):
        from _sandglass_site import script_folder

        script_folder.install()


def display(*values: object, **options: "Any") -> object:
    """Shows values as a notebook does."""
    if not options and all(type(value) in (int, float, bool, str, list, tuple, dict) for value in values):
        # The usual values need none of the imports below.
        for value in values:
            print(repr(value))
        return None
    from _sandglass_site.display import display as display_rich

    return display_rich(*values, **options)


def call(function: "Callable[..., object]", *arguments: object) -> int:
    """Calls into the program, prints what it does not catch, and returns its exit code."""
    try:
        try:
            function(*arguments)
        except SystemExit:
            raise
        except BaseException as error:
            uncaught = error
        else:
            return 0
        # Outside the handler, so that the program's own hook is not seen as handling the error.
        _print_uncaught(uncaught)
        return INTERRUPTED if isinstance(uncaught, KeyboardInterrupt) else 1
    except SystemExit as request:
        return _exit_code(request.code)


def _exit_code(code: object) -> int:
    if code is None:
        return 0
    if isinstance(code, int):
        return code & 0xFF
    print(code, file=sys.stderr)
    return 1


def _print_uncaught(error: BaseException) -> None:
    error.__traceback__ = _without_launcher(error.__traceback__)
    sys.last_exc = error
    try:
        sys.excepthook(type(error), error, error.__traceback__)
    except Exception as failure:
        failure.__traceback__ = _without_launcher(failure.__traceback__)
        print("Error in sys.excepthook:", file=sys.stderr)
        sys.__excepthook__(type(failure), failure, failure.__traceback__)
        print("\nOriginal exception was:", file=sys.stderr)
        sys.__excepthook__(type(error), error, error.__traceback__)


def _without_launcher(traceback: "TracebackType | None") -> "TracebackType | None":
    """Unlinks the launcher's frames: the outermost, and its wrappers around libraries and output."""
    kept = []
    while traceback is not None:
        if not traceback.tb_frame.f_code.co_filename.startswith(_HIDDEN_FOLDERS):
            kept.append(traceback)
        traceback = traceback.tb_next
    for outer in reversed(kept):
        outer.tb_next = traceback
        traceback = outer
    return traceback
