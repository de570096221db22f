"""Loads the libraries that a conversation has used before its next job, and hides them until that job imports them.

Only the image's own libraries are loaded, and no file or package of the caller's is there yet. A job that could
tell the difference gets a new interpreter.
"""

import _warnings
import gc
import os
import sys
from _frozen_importlib import ModuleSpec
from _frozen_importlib_external import PathFinder

from _sandglass_site import WORKSPACE

from . import protocol

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from types import ModuleType

# Libraries that are slow to import, and whose public modules start nothing and open nothing when imported.
_LIBRARIES = frozenset(
    "PIL bs4 cv2 docx fpdf imageio lxml matplotlib mpl_toolkits networkx numpy openpyxl pandas pdfplumber plotly "
    "pptx pyarrow pypdf reportlab scipy seaborn skimage sklearn statsmodels sympy xgboost xlsxwriter".split()
)
# Backends are chosen by the program, and experimental modules change their library just by being imported.
_UNSAFE_PARTS = frozenset(("backends", "conftest", "experimental", "pylab", "testing", "tests"))
# Code with one of these before an import may be changing what the import does.
_STEERING = (b"environ", b"putenv", b"load_dotenv", b"sys.path", b"sys.modules", b"meta_path", b"pip ", b'pip"', b"pip'")
# How the variables start that these libraries read when they are imported, besides those of environment.py.
_SETTINGS = ("JOBLIB_", "KMP_", "LOKY_", "NETWORKX_", "OPENCV_", "OPENPYXL_", "PILLOW_", "PLOTLY_", "RL_", "SCIPY_", "SK", "SYMPY_")
_MAX_MODULES = 512
_NAMES_PER_EVENT = 16


class _Step:
    """The top-level packages that importing one library brought, and what else that changed."""

    def __init__(self, packages: set[str]) -> None:
        # The standard library stays in sight: the launcher itself uses some of it.
        self.packages = {it for it in packages if it not in sys.stdlib_module_names and not it.startswith("__")}
        self.modules: dict[str, ModuleType] = {}
        self.filters: list[object] = []
        self.variables: dict[str, str] = {}

    def note_changes(self, filters: list[object], variables: set[str]) -> None:
        """Takes the warning filters and the names in the environment as they were before."""
        self.filters[:0] = [it for it in _filters() if it not in filters]
        self.variables.update({key: os.environ[key] for key in os.environ.keys() - variables})


class _Hidden:
    """Finds and loads the hidden modules. A library may use any that was loaded before it, so those appear with it."""

    def __init__(self) -> None:
        self.steps: list[_Step] = []

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        module = next((step.modules[name] for step in self.steps if name in step.modules), None)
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
        return None

    def exec_module(self, module: "ModuleType") -> None:
        """An import gives whatever is in `sys.modules` afterwards, and so not this empty module."""
        name = module.__name__
        while self.steps and sys.modules[name] is module:
            step = self.steps.pop(0)
            if name in step.modules:
                del sys.modules[name]
            sys.modules.update({key: value for key, value in step.modules.items() if key not in sys.modules})
            os.environ.update({key: value for key, value in step.variables.items() if key not in os.environ})
            if step.filters:
                _set_filters([*step.filters, *(it for it in _filters() if it not in step.filters)])


_hidden = _Hidden()
# What the pool's own warm-up loaded, which is not worth reporting.
_usual: set[str] = set()
_is_spoilt = False
# As they are before any library is loaded.
_first_filters: list[object] = list(_warnings.filters)
_first_variables = set(os.environ)


def remember_usual() -> None:
    """Call it when the warm-up is over."""
    _usual.update(sys.modules)


def load(names: list[str], warmed_up: set[str]) -> set[str]:
    """Loads `names`, and hides them and the packages `warmed_up`. Returns the top-level modules that are new."""
    before = _top_level(sys.modules)
    steps = [_Step(warmed_up)]
    if warmed_up:
        steps[0].note_changes(_first_filters, _first_variables)
    if wanted := [name for name in names if _is_worth_loading(name)]:
        _import_all(wanted, steps)
    _set_filters([it for it in _filters() if not any(it in step.filters for step in steps)])
    for step in steps:
        for key in step.variables:
            del os.environ[key]
    new = _top_level(sys.modules) - before
    for step in steps:
        step.modules = {it: sys.modules.pop(it) for it in list(sys.modules) if it.partition(".")[0] in step.packages}
    _hidden.steps = [step for step in steps if step.modules]
    if _hidden.steps:
        sys.meta_path.insert(0, _hidden)
    gc.freeze()
    return new


def _import_all(names: list[str], steps: list[_Step]) -> None:
    """Adds to `steps`."""
    import warnings

    # Imports make little garbage, and looking for it is a tenth of their time.
    gc.disable()
    show, warnings.showwarning = warnings.showwarning, _spoil
    for name in names:
        if name in sys.modules:
            continue
        known, filters, variables = _top_level(sys.modules), _filters(), set(os.environ)
        try:
            __import__(name)
        except Exception:
            _spoil()
        step = _Step(_top_level(sys.modules) - known)
        if step.packages:
            steps.append(step)
        next((it for it in steps if name.partition(".")[0] in it.packages), step).note_changes(filters, variables)
    warnings.showwarning = show
    gc.enable()


def _spoil(*_: object, **__: object) -> None:
    """An import has failed or warned, which the job must see for itself."""
    global _is_spoilt
    _is_spoilt = True


def would_differ(job: protocol.Job) -> bool:
    """Whether the job might not get the hidden modules as they are, if it imported them itself."""
    hidden = {name for step in _hidden.steps for name in step.packages}
    if not hidden:
        return False
    packages = f"{os.environ.get('SANDGLASS_PACKAGES')}/python"
    if os.path.isdir(packages) and any(
        name.endswith(".pth") or name.partition(".")[0] in hidden for name in os.listdir(packages)
    ):
        return True
    if job.mode == "session":
        # The operator gives a session only a Pod that has loaded no more than the pool which it would have had.
        return False
    if _is_spoilt or any(name.startswith(_SETTINGS) for name in job.environment):
        return True
    source = protocol.read(job.entry)
    imported = _imported_words(source)
    # One of the caller's own modules could do anything before it imports a library, or before the script does.
    own = [path for word in imported for path in _own_sources(word)]
    return _steers(source) or any(word in protocol.read(path) for path in own for word in _STEERING)


def report() -> None:
    """Names the libraries that the program loaded, for the conversation's next Pod."""
    if not _LIBRARIES.intersection(sys.modules):
        return
    names = [name for name in list(sys.modules) if name not in _usual and _is_worth_loading(name)][:_MAX_MODULES]
    batches = [names[start : start + _NAMES_PER_EVENT] for start in range(0, len(names), _NAMES_PER_EVENT)]
    if batches:
        protocol.offer(*(f"modules {','.join(batch)}" for batch in batches))


def _is_worth_loading(name: str) -> bool:
    """A library, its public modules, and their `api` modules. The rest come with those."""
    parts = name.split(".")
    return (
        parts[0] in _LIBRARIES
        and (len(parts) <= 2 or (len(parts) == 3 and parts[2] == "api"))
        and not any(part.startswith("_") or part in _UNSAFE_PARTS or not part.isidentifier() for part in parts)
    )


def _steers(source: bytes) -> bool:
    before_last_import = source[: max(source.rfind(b"import"), 0)]
    return any(word in before_last_import for word in _STEERING)


def _imported_words(source: bytes) -> set[str]:
    lines = (line for line in source.decode(errors="replace").splitlines() if "import " in line)
    words = (word for line in lines for word in line.replace(".", " ").replace(",", " ").replace(";", " ").split())
    return {word for word in words if word.isidentifier()} - {"import", "from", "as"}


def _own_sources(name: str) -> list[str]:
    return [path for path in (f"{WORKSPACE}/{name}.py", f"{WORKSPACE}/{name}/__init__.py") if os.path.isfile(path)]


def _top_level(names: "Iterable[str]") -> set[str]:
    return {name.partition(".")[0] for name in names}


def _filters() -> list[object]:
    return list(_filters_in_use())


def _set_filters(filters: list[object]) -> None:
    _filters_in_use()[:] = filters
    _warnings._filters_mutated()  # type: ignore[attr-defined]


def _filters_in_use() -> list[object]:
    """`warnings.catch_warnings` replaces the list. Importing `warnings` here would cost every Pod time."""
    filters: list[object] = vars(sys.modules.get("warnings", _warnings))["filters"]
    return filters
