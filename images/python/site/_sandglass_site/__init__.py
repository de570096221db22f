"""Adapts libraries to a sandbox, which has no screen and few of a desktop's fonts.

Every interpreter imports this module at start-up, so it uses only what is already loaded. A library's adapter
is imported right after the library, and other programs never pay for it.
"""

import sys
from _frozen_importlib_external import PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

WORKSPACE = "/data"
# Holds the caller's script, and links to the top level of the workspace.
CODE_FOLDER = "/sandglass/code"

# A library's module, and the function in this package that adapts it.
_ADAPTERS = {
    "IPython.core.display_functions": "display.adapt_ipython",
    "PIL.Image": "viewers.adapt_pillow_save",
    "PIL.ImageFont": "pillow_fonts.adapt",
    "PIL.ImageShow": "viewers.adapt_pillow_show",
    "cv2": "viewers.adapt_opencv",
    "duckdb": "tables.adapt_duckdb",
    "fpdf.fpdf": "fpdf_fonts.adapt",
    "matplotlib._mathtext": "matplotlib_fonts.adapt_mathtext",
    "matplotlib.font_manager": "matplotlib_fonts.adapt_font_manager",
    "matplotlib.pyplot": "figures.adapt",
    "matplotlib.text": "matplotlib_fonts.adapt_text",
    "pandas": "tables.adapt_pandas",
    "plotly.io._kaleido": "viewers.adapt_plotly_export",
    "plotly.io._renderers": "viewers.adapt_plotly_show",
    "polars": "tables.adapt_polars",
    "reportlab.pdfbase.ttfonts": "reportlab_fonts.adapt_files",
    "reportlab.pdfgen.textobject": "reportlab_fonts.adapt_text",
    "tqdm.notebook": "display.adapt_tqdm",
}
_callbacks: "dict[str, Callable[[ModuleType], None]]" = {}


def install() -> None:
    """Starts watching imports. A second call does nothing."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)


def when_imported(name: str, callback: "Callable[[ModuleType], None]") -> None:
    """Calls `callback` with the module, now or as soon as it is imported."""
    if module := sys.modules.get(name):
        _adapt(module, callback)
    else:
        _callbacks[name] = callback


def replaced_modules() -> list[str]:
    """The imported libraries that have been installed in another version since this was last asked."""
    packages = sys.modules.get(f"{__name__}.packages")
    return packages.take_replaced() if packages else []


def finish_images() -> None:
    """Puts in the workspace the images that the caller would otherwise not get."""
    # An adapter that was never imported has nothing to finish.
    for name in ("figures", "gallery"):
        if module := sys.modules.get(f"{__name__}.{name}"):
            module.finish()


def note(message: str) -> None:
    """Gives the model one line of advice: through the launcher, or else on standard error."""
    if protocol := sys.modules.get("_sandglass.protocol"):
        protocol.note(message)
    else:
        print(f"Note: {message}", file=sys.stderr)


def _adapt(module: "ModuleType", adapter: "Callable[[ModuleType], None]") -> None:
    try:
        adapter(module)
    except (AttributeError, ImportError):
        # Not the module that the adapter was written for: a workspace's own, or another version in a venv.
        return


def _shipped_adapter(module: "ModuleType") -> None:
    name, _, function = _ADAPTERS[module.__name__].partition(".")
    getattr(__import__(f"{__name__}.{name}", fromlist=[function]), function)(module)


class _Loader(SourceFileLoader):
    def exec_module(self, module: "ModuleType") -> None:
        super().exec_module(module)
        _adapt(module, _callbacks.get(self.name, _shipped_adapter))


class _Finder:
    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if name not in _ADAPTERS and name not in _callbacks:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = _Loader(name, spec.loader.path)
        return spec


_finder = _Finder()
