"""Compiles and runs one call of a session, with the compiler's own support for top-level `await`."""

import _ast
import builtins
import linecache
from _frozen_importlib_external import decode_source

from . import display, program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Coroutine
    from types import CodeType

    # The statements, and the final expression if its value is to be shown.
    Cell = tuple[CodeType, CodeType | None]

_NAME_START = "<call "
_FLAGS = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
# `inspect.CO_COROUTINE`, without the import.
_COROUTINE = 0x80

# One for the whole session, so that connections and tasks last. It turns only while a call awaits.
_loop: "AbstractEventLoop | None" = None


def name(number: int) -> str:
    """What tracebacks call the code. Each call has its own, since its functions outlive it."""
    return f"{_NAME_START}{number}>"


def parse(source: bytes, filename: str) -> "Cell | None":
    """The compiled code, or None once the reason has been reported."""
    try:
        tree = compile(source, filename, "exec", _FLAGS | _ast.PyCF_ONLY_AST, dont_inherit=True)
        text = decode_source(source)
        lines = [f"{line}\n" for line in text.split("\n")]
        linecache.cache[filename] = (len(text), None, lines, filename)
        last, final = tree.body[-1] if tree.body else None, None
        # As in a notebook, a semicolon hides the value.
        if isinstance(last, _ast.Expr) and not text.rstrip().endswith(";"):
            tree.body.pop()
            final = compile(_ast.Expression(last.value), filename, "eval", _FLAGS, dont_inherit=True)
        return compile(tree, filename, "exec", _FLAGS, dont_inherit=True), final
    except (SyntaxError, RecursionError, MemoryError) as error:
        program.report_unparsed(error)
        return None


def run(cell: "Cell", namespace: dict[str, object]) -> int:
    """Runs the cell and shows its value. Returns the exit code, which `sys.exit` sets without ending more."""
    statements, final = cell

    def execute() -> None:
        _evaluate(statements, namespace)
        if final is not None and (value := _evaluate(final, namespace)) is not None:
            vars(builtins)["_"] = value
            display.display(value)

    return program.call(execute)


def _evaluate(code: "CodeType", namespace: dict[str, object]) -> object:
    result = eval(code, namespace)
    return _await(result) if code.co_flags & _COROUTINE else result


def _await(coroutine: "Coroutine[object, object, object]") -> object:
    import asyncio

    global _loop
    if _loop is None or _loop.is_closed():
        _loop = asyncio.new_event_loop()
    asyncio.set_event_loop(_loop)
    task = _loop.create_task(coroutine)
    try:
        return _loop.run_until_complete(task)
    except BaseException as error:
        # An interrupted call must not go on during a later one.
        task.cancel()
        frames = error.__traceback__
        while frames is not None and not frames.tb_frame.f_code.co_filename.startswith(_NAME_START):
            frames = frames.tb_next
        error.__traceback__ = frames
        raise
