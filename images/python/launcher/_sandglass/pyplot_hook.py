"""Sets up `figures` when pyplot is imported, so that other programs never pay for matplotlib."""

import sys
from _frozen_importlib_external import PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class _Loader(SourceFileLoader):
    def exec_module(self, module: "ModuleType") -> None:
        super().exec_module(module)
        from . import figures

        figures.install(module)


class _Finder:
    def find_spec(
        self, name: str, path: "Sequence[str] | None", target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name != "matplotlib.pyplot":
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and spec.origin is not None:
            spec.loader = _Loader(name, spec.origin)
        return spec


def install() -> None:
    """Starts watching for the import."""
    sys.meta_path.insert(0, _Finder())


def save_open_figures() -> None:
    """Saves the figures that the program left open, if it used pyplot."""
    if figures := sys.modules.get(f"{__package__}.figures"):
        figures.save_open()
