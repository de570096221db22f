"""Tells whether a job might change what importing a library does, after that library was loaded."""

import os

from _sandglass_site import WORKSPACE

from . import protocol

# Code with one of these before an import may be changing what the import does.
_WORDS = (
    *(b"environ", b"putenv", b"load_dotenv"),
    *(b"sys.path", b"sys.modules", b"meta_path"),
    *(b"pip ", b'pip"', b"pip'"),
)
# How the variables start that preloaded libraries read when they are imported, besides environment.py's.
_SETTINGS = (
    *("JOBLIB_", "KMP_", "LOKY_", "NETWORKX_", "OPENCV_", "OPENPYXL_"),
    *("PILLOW_", "PLOTLY_", "RL_", "SCIPY_", "SK", "SYMPY_"),
)


def by_files(loaded: set[str], missing: set[str]) -> bool:
    """`missing` has the modules that the `loaded` ones looked for in vain, as optional dependencies."""
    packages = f"{os.environ.get('SANDGLASS_PACKAGES')}/python"
    for name in os.listdir(packages) if os.path.isdir(packages) else []:
        module = name.partition(".")[0]
        if name.endswith(".pth") or module in loaded or module in missing:
            return True
        if name.endswith(".dist-info") and _is_plugin(f"{packages}/{name}/entry_points.txt", loaded):
            return True
    return bool(missing) and any(name.removesuffix(".py") in missing for name in os.listdir(WORKSPACE))


def by_job(job: protocol.Job) -> bool:
    """Looks at its environment, its code, and the workspace's modules that this imports."""
    if any(name.startswith(_SETTINGS) for name in job.environment):
        return True
    source = protocol.read(job.entry)
    before_last_import = source[: max(source.rfind(b"import"), 0)]
    # One of the caller's own modules could do anything before it, or the script, imports a library.
    paths = (f"{WORKSPACE}/{name}{end}" for name in _imported(source) for end in (".py", "/__init__.py"))
    own = [protocol.read(path) for path in paths if os.path.isfile(path)]
    return any(word in code for code in (before_last_import, *own) for word in _WORDS)


def _is_plugin(entry_points: str, libraries: set[str]) -> bool:
    """A library's plugins are in groups such as `[networkx.backends]` or `[pandas_plotting_backends]`."""
    lines = (
        protocol.read(entry_points).decode(errors="replace").split() if os.path.isfile(entry_points) else []
    )
    groups = [line[1:] for line in lines if line.startswith("[")]
    return any(group.replace("_", ".").partition(".")[0] in libraries for group in groups)


def _imported(source: bytes) -> set[str]:
    lines = " ".join(line for line in source.decode(errors="replace").splitlines() if "import " in line)
    words = lines.replace(".", " ").replace(",", " ").replace(";", " ").split()
    return {word for word in words if word.isidentifier()} - {"import", "from", "as"}
