"""Prepares every interpreter in the image, whether a launcher, a shell or another program started it."""

import os
import sys

import _sandglass_site

_sandglass_site.install()

# A virtual environment has only its own packages.
if "SANDGLASS_PACKAGES" in os.environ and sys.prefix == sys.base_prefix:
    from _sandglass_site import packages

    packages.install()

_is_worker = any(
    argument.startswith(("from multiprocessing.spawn ", "from multiprocessing.forkserver "))
    for argument in sys.orig_argv
)
_runs_script = any(argument.startswith(f"{_sandglass_site.CODE_FOLDER}/") for argument in sys.orig_argv)

# Either runs the caller's script again, which must find the same folder as it did in the launcher.
if _is_worker or _runs_script:
    from _sandglass_site import script_folder

    script_folder.install()
# A worker gets its parent's search path instead.
if _runs_script:
    sys.path.insert(0, _sandglass_site.WORKSPACE)

# Workers that `multiprocessing` spawns import the program anew, and need the caller's variables.
if _is_worker and "SANDGLASS_VARIABLES" in os.environ:
    import builtins
    import json

    with open(os.environ["SANDGLASS_VARIABLES"], encoding="utf-8") as file:
        # As built-ins, the one scope that exists before the program does. Python's own must keep working.
        for name, value in json.load(file).items():
            vars(builtins).setdefault(name, value)
