"""Puts the conversation's packages and the Runner's ahead of the image's, and notices when they change.

The conversation's arrive after the launcher has started, and again whenever the program runs pip. Looking for
a change takes one system call, and only an import from outside the standard library pays it.
"""

import os
import site
import sys
from _frozen_importlib_external import FileFinder, _get_supported_file_loaders  # type: ignore[attr-defined]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

_IMAGE = os.path.dirname(os.path.dirname(__file__))


class _Finder(FileFinder):
    """Finds modules in a folder that may not exist yet."""

    def __init__(self, path: str) -> None:
        super().__init__(path, *_get_supported_file_loaders())
        self.replaced: set[str] = set()
        self._stamp: tuple[int, int] | None = None
        self._names: set[str] = set()

    def find_spec(self, fullname: str, target: "ModuleType | None" = None) -> "ModuleSpec | None":
        self.refresh()
        return super().find_spec(fullname, target) if self._names else None

    def refresh(self) -> None:
        """Takes in what was installed or removed since the last time."""
        try:
            status = os.stat(self.path)
            stamp = status.st_mtime_ns, status.st_ctime_ns
        except OSError:
            stamp = None
        if stamp == self._stamp:
            return
        before, self._stamp = self._names, stamp
        self._names = set(os.listdir(self.path)) if stamp else set()
        self.invalidate_caches()
        self._record_replaced(before)
        # Last, as a .pth file may import, which leads back here.
        for name in sorted(self._names - before):
            if name.endswith(".pth") and not name.startswith("."):
                site.addpackage(self.path, name, None)

    def _record_replaced(self, before: set[str]) -> None:
        loaded = {name for name in map(_module_name, self._names | before) if _is_loaded(name)}
        if not loaded:
            return
        touched = set(map(_module_name, self._names ^ before))
        # A new version has the folders of the old one, and shows only in its .dist-info.
        for name in self._names - before:
            if name.endswith(".dist-info"):
                touched |= _modules_in(f"{self.path}/{name}/RECORD")
        self.replaced |= loaded & touched


_conversation = _Finder(f"{os.environ['SANDGLASS_PACKAGES']}/python")


def install() -> None:
    """Adds the folders to the search path."""
    finders = [_conversation]
    # The Runner's packages are installed before any interpreter that uses them starts.
    if (runner := os.environ.get("SANDGLASS_RUNNER_PACKAGES")) and os.path.isdir(f"{runner}/python"):
        finders.append(_Finder(f"{runner}/python"))
    at = sys.path.index(_IMAGE) if _IMAGE in sys.path else len(sys.path)
    sys.path[at:at] = [finder.path for finder in finders]
    sys.path_importer_cache.update({finder.path: finder for finder in finders})
    for finder in finders:
        finder.refresh()


def take_replaced() -> list[str]:
    """Returns and forgets the modules that were imported before their package changed."""
    _conversation.refresh()
    replaced, _conversation.replaced = _conversation.replaced, set()
    return sorted(replaced)


def _module_name(path: str) -> str:
    return path.partition("/")[0].partition(".")[0]


def _is_loaded(name: str) -> bool:
    # The standard library comes first whatever is installed, and a namespace package has no code.
    module = sys.modules.get(name)
    return name not in sys.stdlib_module_names and getattr(module, "__file__", None) is not None


def _modules_in(record: str) -> set[str]:
    try:
        with open(record, encoding="utf-8", errors="replace") as file:
            return set(map(_module_name, file))
    except OSError:
        return set()
