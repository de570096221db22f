"""IPython, for a session's magics and `!` commands. It is imported by the first call that has one.

IPython only rewrites such a call into Python and carries out the magics. The launcher still runs the call.
"""

import re
import shlex
import subprocess
import sys
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from . import cell

_LEADING_COMMENTS = re.compile(r"(?:[ \t]*(?:#.*)?\n)*")


class _Shell(InteractiveShell):  # type: ignore[misc]
    def init_virtualenv(self) -> None:
        """Leaves `sys.path` alone."""

    def init_prompts(self) -> None:
        """Sets no `sys.ps1`, from which libraries conclude that a person is typing."""

    def init_user_ns(self) -> None:
        """Adds only what rewritten code and `%cd` need. IPython would also replace `open` and `exit`."""
        names = {"get_ipython": self.get_ipython, "_dh": self.history_manager.dir_hist}
        self.user_ns.update(names)
        self.user_ns_hidden.update(names)

    def system(self, cmd: str) -> None:
        """Runs a `!` command without a terminal, which would add colours and carriage returns."""
        self.run_command(self.var_expand(cmd, depth=1))

    def run_command(self, command: str) -> None:
        """As in a notebook, a command that fails does not stop the call."""
        # `%%capture` replaces the streams, which a child does not write to.
        pipe = None if sys.stdout is sys.__stdout__ else subprocess.PIPE
        sys.stdout.flush()
        done = subprocess.run(["bash", "-c", command], stdout=pipe, stderr=pipe, errors="replace")
        print(done.stdout or "", end="")
        print(done.stderr or "", end="", file=sys.stderr)
        self.user_ns["_exit_code"] = done.returncode

    def run_cell(self, raw_cell: str, *_: object, **__: object) -> None:
        """Runs the body of a magic such as `%%capture`, and lets its error fail the call."""
        cell.execute(cell.compile_text(self.transform_cell(raw_cell), cell.name("magic")), self.user_ns)

    def showtraceback(self, *_: object, **__: object) -> None:
        """Fails the call, where `%run` would print the error and carry on."""
        raise


def start() -> Any:
    """The session's shell."""
    if not _Shell.initialized():
        config = Config({"HistoryManager": {"enabled": False}})
        shell = _Shell.instance(config=config, user_module=sys.modules["__main__"], colors="nocolor")
        shell.set_hook("show_in_pager", _print_page)

        def pip(line: str) -> None:
            shell.run_command(f"{shlex.quote(sys.executable)} -m pip {line}")

        # IPython's own would advise a restart, and look for a window system.
        shell.register_magic_function(pip, magic_name="pip")
        shell.register_magic_function(lambda line: None, magic_name="matplotlib")
    return _Shell.instance()


def to_python(text: str) -> str:
    """The code as plain Python, with its lines where they were."""
    # IPython drops leading blank lines, and takes a cell magic only on the first line.
    comments = _LEADING_COMMENTS.match(text)
    head = comments[0] if comments else ""
    return head + str(start().transform_cell(text.removeprefix(head)))


def _print_page(_: object, data: str | dict[str, str], **__: object) -> None:
    print(data["text/plain"] if isinstance(data, dict) else data)
