"""Runs uv on a folder's staging area."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence

from packaging.requirements import Requirement

from . import refusals
from .folder import Folder

PROGRAM = "/usr/local/bin/uv"
# Made by record-python.sh. It tells uv to install for, and build with, the image's Python.
_PYTHON = "/opt/sandglass/installer/python"
_POLL_SECONDS = 0.5


class Uv:
    """`uv pip install`, with the options that a shell's `pip` was given."""

    def __init__(self, folder: Folder, options: Sequence[str], shows_errors: bool) -> None:
        self._folder = folder
        self._options = options
        self._shows_errors = shows_errors

    def stage(self, wanted: Iterable[Requirement], excluded: Iterable[str], binary: Iterable[str]) -> None:
        """Installs all but the excluded packages, about which the mirror is not even asked."""
        lines = [*(f"--only-binary {name}" for name in binary), *map(str, wanted)]
        self._run([self._in_file("excludes", excluded), self._in_file("requirements", lines)])

    def stage_alone(self, source: str, is_editable: bool) -> None:
        """Installs a path or an address without its dependencies."""
        self._run(["--no-deps", *([f"--editable={source}"] if is_editable else ["--", source])])

    def latest(self, wanted: Iterable[Requirement]) -> dict[str, str]:
        """The newest versions that the mirror has, by name."""
        requirements = self._in_file("requirements", map(str, wanted))
        plan = json.loads(self._run(["--dry-run", "--no-deps", "--output-format=json", requirements]))
        return {change["name"]: change["version"] for change in plan["changes"]}

    def _in_file(self, option: str, lines: Iterable[str]) -> str:
        """The option with a file of the lines, so that no package's name is on a command line."""
        path = f"{self._folder.work}/{option}.txt"
        with open(path, "w", encoding="utf-8") as file:
            file.write("\n".join(lines))
        return f"--{option}={path}"

    def _run(self, arguments: list[str]) -> str:
        command = [
            *(PROGRAM, "pip", "install", "--no-config", "--no-progress", "--color=never"),
            *(f"--python={_PYTHON}", f"--target={self._folder.stage}"),
            # With the cache on the same file system, each file is written once and takes its room once.
            *(f"--cache-dir={self._folder.work}/cache", "--link-mode=hardlink"),
            *(option for option in self._options if option not in arguments),
            *arguments,
        ]
        # A build that ran this installer again would wait for the folder's lock for ever.
        environment = {name: value for name, value in os.environ.items() if name != "SANDGLASS_PACKAGES"}
        environment["UV_NO_WRAP"] = "1"
        # These are from earlier commands.
        refusals.take()
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdout=pipe, stderr=pipe, env=environment, errors="replace"
        ) as process:
            try:
                return self._watch(process)
            finally:
                process.kill()

    def _watch(self, process: "subprocess.Popen[str]") -> str:
        """Returns uv's standard output, unless it fails or is refused a package.

        When a dependency is refused, uv tries each older version of the package that needs it. That can take
        minutes and end in a release from years ago, so it is stopped.
        """
        # A package that the mirror refuses may still be in a folder of the caller's.
        has_other_source = any(option.startswith("--find-links") for option in self._options)
        refused: list[refusals.Refusal] = []
        while True:
            try:
                output, errors = process.communicate(timeout=_POLL_SECONDS)
            except subprocess.TimeoutExpired:
                output = errors = ""
            refused += refusals.take()
            is_refused = refusals.are_final(refused) and not has_other_source
            if process.returncode == 0 and not is_refused:
                return output
            if process.returncode is not None or is_refused:
                from . import failures

                if self._shows_errors and not is_refused:
                    print(errors, end="", file=sys.stderr)
                raise failures.explain(errors, refused)
