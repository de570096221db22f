#!/usr/bin/python3
"""Stands in for `pip` and `python -m pip`, so that a model learns at once what it can use instead."""

import sys

if __name__ == "__main__":
    with open("/opt/sandglass/requirements.txt", encoding="utf-8") as requirements:
        installed = requirements.read()
    if sys.argv[1:2] in (["list"], ["freeze"]):
        print(installed, end="")
    else:
        sys.exit(f"Packages cannot be installed in this sandbox. Installed: {', '.join(installed.split())}")
