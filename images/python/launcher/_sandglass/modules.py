"""Keeps a session from running the old code of a module whose file has changed.

The next `import` of any of the caller's modules loads the changed ones again. Reloading unasked would run
code that the call never named, so a call without such an import gets a note instead.
"""

import os
import sys

from _sandglass_site import CODE_FOLDER, WORKSPACE

from . import protocol

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_OWN_FOLDERS = (f"{WORKSPACE}/", f"{CODE_FOLDER}/", "/mnt/data/", "/tmp/")


class _Loaded:
    """One of the caller's modules, and what its file held when it was loaded."""

    def __init__(self, module: "ModuleType", path: str) -> None:
        self.module = module
        # A reload by the program gives the module a new one.
        self.spec = module.__spec__
        self.path = path
        self.stamp = _stamp(path)
        self.source = _read(path) or b""
        self.is_changed = False

    def check(self) -> bool:
        """Whether the file has changed since the last check, and differs from what was loaded."""
        before, self.stamp = self.stamp, _stamp(self.path)
        if self.stamp == before:
            return False
        # A file that is sent to the sandbox again has a new time, and the same content.
        self.is_changed = _read(self.path) not in (None, self.source)
        return self.is_changed


# By name, in the order in which they finished loading, so each follows what it imports.
_loaded: dict[str, _Loaded] = {}
_seen: set[str] = set()


def record() -> None:
    """Looks at the modules that were imported, reloaded or dropped since the last time."""
    for name, loaded in list(_loaded.items()):
        if sys.modules.get(name) is not loaded.module or loaded.module.__spec__ is not loaded.spec:
            del _loaded[name]
            _seen.discard(name)
    if _seen.issuperset(sys.modules):
        return
    for name, module in list(sys.modules.items()):
        if name not in _seen and (path := _own_file(module)) and name not in ("__main__", "__mp_main__"):
            _loaded[name] = _Loaded(module, path)
    _seen.update(sys.modules)


def reload_for(*imported: str) -> None:
    """Called before import statements. Reloads the changed modules, and those that import one."""
    record()
    if not {name.partition(".")[0] for name in _loaded}.intersection(imported):
        return
    reloaded: list[str] = []
    for name, loaded in list(_loaded.items()):
        loaded.check()
        if loaded.is_changed or (reloaded and loaded.stamp and _imports_any(loaded.source, reloaded)):
            _reload(name, loaded)
            reloaded.append(name.rpartition(".")[2])


def finish_call(entry: str) -> None:
    """Names the modules that the call left stale, and forgets the script if it was imported by its name."""
    record()
    for name, loaded in _loaded.items():
        if loaded.path == entry:
            del sys.modules[name]
    if stale := [name for name, loaded in _loaded.items() if loaded.path != entry and loaded.check()]:
        protocol.note(
            f"This session still has the old code of {', '.join(stale)}, whose file has changed. "
            "Import it again to reload it."
        )


def _reload(name: str, loaded: _Loaded) -> None:
    """Runs the file in the same module. `importlib.reload` would search a path that may have changed."""
    source = protocol.read(loaded.path)
    exec(compile(source, loaded.path, "exec", dont_inherit=True), vars(loaded.module))
    _loaded[name] = _Loaded(loaded.module, loaded.path)


def _imports_any(source: bytes, names: list[str]) -> bool:
    lines = (line for line in source.decode(errors="replace").splitlines() if "import " in line)
    words = (word for line in lines for word in line.replace(".", " ").replace(",", " ").split())
    return not set(names).isdisjoint(words)


def _own_file(module: object) -> str | None:
    # Asking a lazy module for an attribute would load it.
    is_plain = type(module) is type(sys)
    path = vars(module).get("__file__") if is_plain else None
    is_own = isinstance(path, str) and path.startswith(_OWN_FOLDERS) and "/site-packages/" not in path
    return path if path and is_own and path.endswith(".py") else None


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _read(path: str) -> bytes | None:
    try:
        return protocol.read(path)
    except OSError:
        return None
