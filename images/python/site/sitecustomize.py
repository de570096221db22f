"""Gives the caller's variables to workers that `multiprocessing` spawns, which import the program anew."""

import os
import sys

if "SANDGLASS_VARIABLES" in os.environ and any(
    argument.startswith(("from multiprocessing.spawn ", "from multiprocessing.forkserver "))
    for argument in sys.orig_argv
):
    import builtins
    import json

    with open(os.environ["SANDGLASS_VARIABLES"], encoding="utf-8") as file:
        # As built-ins, the one scope that exists before the program does. Python's own must keep working.
        for name, value in json.load(file).items():
            vars(builtins).setdefault(name, value)
