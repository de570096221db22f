"""Keeps loaded modules out of sight, with what their import did, until the program imports them."""

import _warnings
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType


class Surroundings:
    """What an import may add to besides `sys.modules`, as it is now."""

    def __init__(self) -> None:
        self.filters = list(_filters())
        self.variables = set(os.environ)


class Library:
    """The top-level packages that importing one library brought, and what else that changed."""

    def __init__(self, packages: set[str]) -> None:
        # The standard library stays in sight: the launcher itself uses some of it.
        self.packages = {it for it in packages - sys.stdlib_module_names if not it.startswith("__")}
        self.modules: dict[str, ModuleType] = {}
        self.filters: list[object] = []
        self.variables: dict[str, str] = {}

    def note_changes(self, before: Surroundings) -> None:
        """Takes all that has been added since `before` for this library's doing."""
        self.filters[:0] = [it for it in _filters() if it not in before.filters]
        self.variables.update({key: os.environ[key] for key in os.environ.keys() - before.variables})

    def hide(self) -> None:
        """Leaves the interpreter as if it had not been imported."""
        names = [name for name in sys.modules if name.partition(".")[0] in self.packages]
        self.modules = {name: sys.modules.pop(name) for name in names}
        _set_filters([it for it in _filters() if it not in self.filters])
        for key in self.variables:
            del os.environ[key]

    def reveal(self) -> None:
        """Does what its import would. What the program has set meanwhile stays."""
        sys.modules.update({key: value for key, value in self.modules.items() if key not in sys.modules})
        os.environ.update({key: value for key, value in self.variables.items() if key not in os.environ})
        _set_filters([*self.filters, *(it for it in _filters() if it not in self.filters)])


class Finder:
    """Finds and loads hidden modules. A library may use those loaded before it, so they appear too."""

    def __init__(self, libraries: list[Library]) -> None:
        self.libraries = libraries

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        """The import system's question to each entry of `sys.meta_path`."""
        module = next((it.modules[name] for it in self.libraries if name in it.modules), None)
        if module is None or module.__spec__ is None:
            return None
        # The program may have made a module of that name since.
        found = PathFinder.find_spec(name, path)
        if found is not None and found.origin != module.__spec__.origin:
            return None
        spec = ModuleSpec(name, self, origin=module.__spec__.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = module.__spec__.submodule_search_locations
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Has the import system make an empty one."""

    def exec_module(self, module: "ModuleType") -> None:
        """An import gives whatever is in `sys.modules` afterwards, and so not this empty module."""
        name = module.__name__
        while self.libraries and sys.modules[name] is module:
            library = self.libraries.pop(0)
            if name in library.modules:
                del sys.modules[name]
            library.reveal()


def _filters() -> list[object]:
    """`warnings.catch_warnings` replaces the list. Importing `warnings` here would cost every Pod time."""
    filters: list[object] = vars(sys.modules.get("warnings", _warnings))["filters"]
    return filters


def _set_filters(filters: list[object]) -> None:
    _filters()[:] = filters
    _warnings._filters_mutated()  # type: ignore[attr-defined]
