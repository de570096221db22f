"""Builds Java with a compiler that started before the call. Build.java is the other side of its pipes."""

import glob

from .protocol import WORKSPACE, Job
from .toolchain import BUILD, HOME, BuildError, Diagnostic, start

# The heap is otherwise a quarter of the memory.
_JAVA = ["/usr/bin/java", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-XX:MaxRAMPercentage=70"]
_GSON = "/usr/share/java/gson.jar"


class Javac:
    def __init__(self) -> None:
        self._compiler = start(*_JAVA, "-XX:TieredStopAtLevel=1", f"{HOME}/Build.java")
        assert self._compiler.stdout
        if not self._compiler.stdout.readline():
            raise SystemExit(f"the Java compiler did not start: {self._compiler.communicate()[1]}")

    def build(self, job: Job) -> list[str]:
        jars = glob.glob(f"{WORKSPACE}/*.jar") + glob.glob(f"{WORKSPACE}/lib/*.jar")
        class_path = ":".join([BUILD, WORKSPACE, *sorted(jars), _GSON])
        sources = [job.entry, *(file for file in job.files if file.endswith(".java"))]
        answer, output = self._compiler.communicate("\0".join([BUILD, class_path, *sources]))
        if self._compiler.returncode == 0:
            # Preview features let a program be a bare `void main()`.
            return [*_JAVA, "--enable-preview", "-cp", class_path, answer]
        errors = (line.split("\0") for line in answer.split("\n") if line)
        diagnostics = [
            Diagnostic(text, path or None, int(row), int(column)) for path, row, column, text in errors
        ]
        raise BuildError(output, diagnostics)


def toolchain() -> Javac:
    return Javac()
