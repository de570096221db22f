"""Recognises what only a notebook takes. It looks only at code that did not compile."""

import os

from . import protocol

# Lines that set up a notebook to do what a sandbox does anyway.
_SETTINGS = (b"%matplotlib", b"%config InlineBackend", b"%load_ext autoreload", b"%autoreload")
# A magic or a command, with or without its prefix, a request for help, or a pasted prompt.
_PREFIXES = ("%", "!", "?", "pip ", "pip3 ", "ls ", "cd ", "cat ", ">>> ", "In [")


def without_setting(source: bytes, error: SyntaxError) -> bytes | None:
    """The code without the line of the error, if that is a setting such as `%matplotlib inline`."""
    lines = source.splitlines(keepends=True)
    index = (error.lineno or 0) - 1
    if not 0 <= index < len(lines) or not lines[index].lstrip().startswith(_SETTINGS):
        return None
    # A comment could leave a block empty, and a statement could come before a `__future__` import.
    indent = lines[index].partition(b"%")[0]
    lines[index] = indent + b"pass\n" if indent else b"\n"
    return b"".join(lines)


def is_in(source: bytes) -> bool:
    """Whether IPython might make Python of the code."""
    lines = [line for line in source.decode(errors="replace").splitlines() if line.strip()]
    return any(map(_is_special, lines)) or any(line[0].isspace() for line in lines[:1])


def explain(source: bytes, error: SyntaxError) -> None:
    """Sends a note if the error is in something that a notebook would have taken."""
    lines = source.splitlines()[(error.lineno or 0) - 1 :]
    if error.lineno and lines and _is_special(lines[0].decode(errors="replace")):
        has_mirror = "SANDGLASS_PYPI" in os.environ
        about_pip = (
            "To install a package, name it in `packages`."
            if has_mirror
            else "Installed packages need no pip."
        )
        protocol.note(
            f"Line {error.lineno} is notebook syntax, and this code ran as a plain script. Magics and ! "
            "commands need a session with IPython (keep_state, where offered). In a script, use "
            f"subprocess.run for a command and time.perf_counter for timing. {about_pip}"
        )
    elif error.msg.endswith(("'await' outside function", "outside async function")):
        protocol.note(
            "A script has no top-level await. Put it in `async def main()`, and call asyncio.run(main())."
        )


def _is_special(line: str) -> bool:
    text = line.strip()
    is_assigned = text.partition("=")[2].lstrip().startswith(("!", "%"))
    asks_for_help = text.endswith("?") and text.rstrip("?").replace(".", "").isidentifier()
    # A line of an expression can begin with an operator.
    has_prefix = text.startswith(_PREFIXES) and not text.startswith(("% ", "%(", "!="))
    return has_prefix or is_assigned or asks_for_help
