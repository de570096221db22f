"""Loads the libraries that a conversation has used before its next job, and hides them until it imports them.

Only the image's own libraries are loaded, and no file or package of the caller's is there yet. A job that
could tell the difference gets a new interpreter.
"""

import gc
import sys

from . import hiding, protocol, steering

# Libraries that are slow to import, and whose public modules start nothing and open nothing when imported.
_LIBRARIES = {
    *("numpy", "pandas", "pyarrow", "scipy", "sklearn", "statsmodels", "sympy", "networkx", "xgboost"),
    *("matplotlib", "mpl_toolkits", "plotly", "seaborn", "PIL", "cv2", "imageio", "skimage"),
    *("bs4", "docx", "fpdf", "lxml", "openpyxl", "pdfplumber", "pptx", "pypdf", "reportlab", "xlsxwriter"),
}
# Backends are chosen by the program, and experimental modules change their library just by being imported.
_UNSAFE_PARTS = {"backends", "conftest", "experimental", "pylab", "testing", "tests"}
_MAX_MODULES = 512
_NAMES_PER_EVENT = 16

_at_start = hiding.Surroundings()
# What the pool's own warm-up loaded, which is not worth reporting.
_usual: set[str] = set()
# The top-level modules that are hidden, and those that they looked for in vain.
_hidden: set[str] = set()
_missing: set[str] = set()
_is_spoilt = False


class _LastFinder:
    """At the end of `sys.meta_path`, it is asked only for modules that do not exist."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        _missing.add(name)


def remember_usual() -> None:
    """Call it when the warm-up is over."""
    _usual.update(sys.modules)


def load(names: list[str], warmed_up: set[str]) -> set[str]:
    """Loads `names`, and hides them and the packages `warmed_up`. Returns the new top-level modules."""
    before = _top_level()
    libraries = [hiding.Library(warmed_up)]
    if warmed_up:
        libraries[0].note_changes(_at_start)
    if wanted := [name for name in names if _is_worth_loading(name)]:
        _import_all(wanted, libraries)
    new = _top_level() - before
    if libraries := [library for library in libraries if library.packages]:
        for library in libraries:
            library.hide()
            _hidden.update(library.packages)
        sys.meta_path.insert(0, hiding.Finder(libraries))
    gc.freeze()
    return new


def would_differ(job: protocol.Job) -> bool:
    """Whether the job might not get the hidden modules as they are, if it imported them itself."""
    # The operator gives a session only a Pod that has loaded no more than the pool which it would have had.
    if not _hidden or job.mode == "session":
        return False
    return _is_spoilt or steering.by_files(_hidden, _missing) or steering.by_job(job)


def report() -> None:
    """Names the libraries that the program loaded, for the conversation's next Pod."""
    if not _LIBRARIES.intersection(sys.modules):
        return
    names = [name for name in list(sys.modules) if name not in _usual and _is_worth_loading(name)]
    starts = range(0, min(len(names), _MAX_MODULES), _NAMES_PER_EVENT)
    if names:
        protocol.offer(*(f"modules {','.join(names[start : start + _NAMES_PER_EVENT])}" for start in starts))


def _import_all(names: list[str], libraries: list[hiding.Library]) -> None:
    """Adds to `libraries`."""
    import warnings

    # Imports make little garbage, and looking for it is a tenth of their time.
    gc.disable()
    show, warnings.showwarning = warnings.showwarning, _spoil
    sys.meta_path.append(last := _LastFinder())
    for name in names:
        if name in sys.modules:
            continue
        known, before = _top_level(), hiding.Surroundings()
        try:
            __import__(name)
        except Exception:
            _spoil()
        library = hiding.Library(_top_level() - known)
        if library.packages:
            libraries.append(library)
        next((it for it in libraries if name.partition(".")[0] in it.packages), library).note_changes(before)
    sys.meta_path.remove(last)
    warnings.showwarning = show
    gc.enable()


def _spoil(*_: object, **__: object) -> None:
    """An import has failed or warned, which the job must see for itself."""
    global _is_spoilt
    _is_spoilt = True


def _is_worth_loading(name: str) -> bool:
    """A library, its public modules, and their `api` modules. The rest come with those."""
    parts = name.split(".")
    return (
        parts[0] in _LIBRARIES
        and parts[2:] in ([], ["api"])
        and all(it.isidentifier() and not it.startswith("_") and it not in _UNSAFE_PARTS for it in parts)
    )


def _top_level() -> set[str]:
    return {name.partition(".")[0] for name in sys.modules}
