"""Adapts the libraries that look for a function's code in a file, since a session's calls have none."""

import linecache
import sys

import _sandglass_site

from . import cell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

# Runs in the worker. It is text because the worker cannot import the launcher.
_DEFINE = """
import pickle, sys
sys.path[:] = search_path
vars(sys.modules["__main__"]).update(pickle.loads(definitions))
"""


def install() -> None:
    """Starts watching for the libraries."""
    _sandglass_site.when_imported("inspect", _adapt_inspect)
    _sandglass_site.when_imported("multiprocessing.spawn", _adapt_spawn)
    _sandglass_site.when_imported("numba.core.dispatcher", _adapt_numba)


def _adapt_inspect(inspect: "ModuleType") -> None:
    """A class knows its line but not its file, and `getsource` would quote that line of the current call."""
    getfile = inspect.getfile

    def get_call_or_file(object: "Any") -> "Any":
        if isinstance(object, type) and object.__module__ == "__main__":
            calls = [name for name in linecache.cache if name.startswith(cell.NAME_START)]
            for name in reversed(calls):
                lines = linecache.getlines(name)[getattr(object, "__firstlineno__", 1) - 1 :]
                header = next((line for line in lines if not line.lstrip().startswith("@")), "")
                if header.lstrip().startswith(f"class {object.__name__}"):
                    return name
        return getfile(object)

    vars(inspect)["getfile"] = get_call_or_file


def _adapt_spawn(spawn: "ModuleType") -> None:
    """A spawned worker would run the current call again, and lack what earlier ones defined."""
    import cloudpickle

    prepare = spawn.get_preparation_data

    def get_preparation_data(name: str) -> "Any":
        data = prepare(name)
        data.pop("init_main_from_path", None)
        return {**data, "definitions": _Definitions(cloudpickle)}

    vars(spawn)["get_preparation_data"] = get_preparation_data


class _Definitions:
    """When unpickled, defines the session's functions and classes, with the globals that they use."""

    def __init__(self, cloudpickle: "ModuleType") -> None:
        self.dumps = cloudpickle.dumps

    def __reduce__(self) -> "tuple[Any, ...]":
        defined = {
            name: value
            for name, value in vars(sys.modules["__main__"]).items()
            if callable(value) and getattr(value, "__module__", None) == "__main__"
        }
        pickled = self._pickle(defined)
        if pickled is None:
            # Such as a function that uses an open connection. The worker may not need it.
            pickled = self._pickle({name: it for name, it in defined.items() if self._pickle(it)})
        return exec, (_DEFINE, {"definitions": pickled, "search_path": sys.path})

    def _pickle(self, value: object) -> bytes | None:
        try:
            return bytes(self.dumps(value))
        except Exception:
            return None


def _adapt_numba(dispatcher: "ModuleType") -> None:
    """`cache=True` fails for a function without a file. The session keeps the compiled code anyway."""
    enable = dispatcher.Dispatcher.enable_caching

    def enable_caching(self: "Any") -> None:
        if not self.py_func.__code__.co_filename.startswith(cell.NAME_START):
            enable(self)

    dispatcher.Dispatcher.enable_caching = enable_caching
