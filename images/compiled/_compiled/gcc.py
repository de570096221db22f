"""Builds C and C++ with GCC."""

import os
from typing import Literal

from . import gcc_output, protocol
from .protocol import WORKSPACE, Job
from .toolchain import BINARY, BUILD, HOME, BuildError, resolve, run

Language = Literal["c", "c++"]

_SOURCES: dict[str, Language] = {".c": "c", ".cc": "c++", ".cpp": "c++", ".cxx": "c++", ".c++": "c++"}
_HEADERS = (".h", ".hh", ".hpp", ".hxx")
# Tried in order. C23 made keywords of names that older programs define, such as `bool`.
_STANDARDS = {"c": ["gnu23", "gnu17"], "c++": ["gnu++23"]}
# With -g1 the linker can name a line. -H lists the headers that were read.
_COMPILE = ["-c", "-O2", "-g1", "-pipe", "-pthread", "-fopenmp", "-H", "-Wformat", "-fmax-errors=20"]
# The linker leaves out those that the program does not use.
_LIBRARIES = ["-pthread", "-fopenmp", "-Wl,--as-needed", "-lm", "-latomic", "-lcjson"]
_RUNTIME = {
    "c": [f"{HOME}/runtime/stdio.o"],
    "c++": [
        f"{HOME}/runtime/stdio.o",
        f"{HOME}/runtime/iostream.o",
        "-Wl,--wrap=_ZNSt8ios_base15sync_with_stdioEb",
        "-lstdc++exp",
    ],
}
_MAX_WARNINGS = 3


class Gcc:
    def __init__(self, language: Language) -> None:
        self._language = language
        self._objects: dict[str, str] = {}
        self._included: set[str] = set()
        self._output = ""

    def build(self, job: Job) -> list[str]:
        self._compile(job, job.entry, self._language)
        # A source that the program includes is already part of it.
        for source in job.files:
            if (language := _language_of(source)) and source not in self._included:
                self._compile(job, source, language)

        # The workspace may hold any number of other programs, so its sources are added only as needed.
        while error := self._link(job):
            companions = self._companions() if "undefined reference" in error.output else {}
            if not companions:
                raise error
            for source, language in companions.items():
                self._compile(job, source, language)

        for warning in gcc_output.warnings(self._output, job)[:_MAX_WARNINGS]:
            protocol.send(f"note Compiler warning, line {warning.line}: {warning.describe(job.entry)}")
        return [BINARY]

    def _compile(self, job: Job, source: str, language: Language) -> None:
        target = f"{BUILD}/{len(self._objects)}.o"
        # After the system's folders, so that a workspace file named `time.h` or `map` hides nothing.
        folders = [WORKSPACE, f"{WORKSPACE}/include", f"{WORKSPACE}/src"]
        folders += [os.path.dirname(file) for file in job.files if file.endswith(_HEADERS)]
        search = [f"-{kind}{folder}" for folder in dict.fromkeys(folders) for kind in ("iquote", "idirafter")]

        failures = []
        for standard in _STANDARDS[language]:
            flags = [*_COMPILE, *search, f"-std={standard}", "-x", language]
            succeeded, output = run("gcc", *flags, source, "-o", target)
            headers, output = gcc_output.split_headers(output)
            if succeeded:
                self._objects[source] = target
                self._included.update(resolve(path) for path in headers if not path.startswith("/usr/"))
                self._output += output
                return
            failures.append(output)
        raise BuildError(failures[0], gcc_output.errors(failures[0], job))

    def _link(self, job: Job) -> BuildError | None:
        has_cpp = self._language == "c++" or "c++" in map(_language_of, self._objects)
        driver, runtime = ("g++", _RUNTIME["c++"]) if has_cpp else ("gcc", _RUNTIME["c"])
        succeeded, output = run(driver, *self._objects.values(), *runtime, *_LIBRARIES, "-o", BINARY)
        return None if succeeded else BuildError(output, gcc_output.link_errors(output))

    def _companions(self) -> dict[str, Language]:
        """The sources, not yet compiled, that are named as an included header is: `list.c` for `list.h`."""
        found = {}
        for header in sorted(self._included):
            folder, name = os.path.split(os.path.splitext(header)[0])
            folders = [folder, f"{os.path.dirname(folder)}/src", f"{WORKSPACE}/src", WORKSPACE]
            candidates = (
                (f"{place}/{name}{end}", kind) for place in folders for end, kind in _SOURCES.items()
            )
            source, language = next(
                (it for it in candidates if os.path.isfile(it[0])), (None, self._language)
            )
            if source and source not in self._objects and source not in self._included:
                found[source] = language
        return found


def _language_of(path: str) -> Language | None:
    return _SOURCES.get(os.path.splitext(path)[1])
