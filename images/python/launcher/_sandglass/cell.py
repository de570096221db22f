"""Compiles and runs one call of a session, with the compiler's own support for top-level `await`."""

import _ast
import builtins
import linecache
from _frozen_importlib_external import decode_source

from . import modules, program

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Coroutine
    from types import CodeType, ModuleType
    from typing import Any

    # The statements, and the final expression if its value is to be shown.
    Cell = tuple[CodeType, CodeType | None]

NAME_START = "<call "
_RELOAD = "__reload_changed_modules__"
# `inspect.CO_COROUTINE` and `__future__.annotations.compiler_flag`, without the imports.
_COROUTINE = 0x80
_FUTURE_ANNOTATIONS = 0x1000000

# A `__future__` import holds for the later calls too.
_flags = _ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
# One for the whole session, so that connections and tasks last. It turns only while a call awaits.
_loop: "AbstractEventLoop | None" = None


def name(number: int | str) -> str:
    """What tracebacks call the code. Each call has its own, since its functions outlive it."""
    return f"{NAME_START}{number}>"


def parse(source: bytes, filename: str) -> "Cell | None":
    """The compiled code, or None once the reason has been reported."""
    try:
        return _compile_any(source, filename)
    except (SyntaxError, RecursionError, MemoryError) as error:
        program.report_unparsed(error)
        return None


def _compile_any(source: bytes, filename: str) -> "Cell":
    """Compiles plain Python, or else what IPython makes of it. Only code that needs IPython pays for it."""
    try:
        tree = _parse(source, filename)
    except SyntaxError as error:
        failure = error
    else:
        # An exported notebook has its magics as calls of `get_ipython`, and a few commands parse as Python.
        is_command = len(tree.body) == 1 and source.split()[0] in (b"ls", b"pwd", b"cd")
        if (is_command or b"get_ipython" in source) and (shell := _load_shell()):
            return compile_text(shell.to_python(decode_source(source)), filename)
        return _compile_tree(tree, decode_source(source), filename)

    from . import notebook_syntax

    if (mended := notebook_syntax.without_setting(source, failure)) is not None:
        return _compile_any(mended, filename)
    if notebook_syntax.is_in(source) and (shell := _load_shell()):
        return compile_text(shell.to_python(source.decode(errors="replace")), filename)
    notebook_syntax.explain(source, failure)
    raise failure


def _load_shell() -> "ModuleType | None":
    try:
        from . import shell

        shell.start()
    except (ImportError, AttributeError):
        # A slim image has no IPython, and a workspace module may hide one that it needs.
        return None
    return shell


def compile_text(text: str, filename: str) -> "Cell":
    """Compiles plain Python."""
    return _compile_tree(_parse(text, filename), text, filename)


def _parse(source: bytes | str, filename: str) -> _ast.Module:
    tree: _ast.Module = compile(source, filename, "exec", _flags | _ast.PyCF_ONLY_AST, dont_inherit=True)
    return tree


def _compile_tree(tree: _ast.Module, text: str, filename: str) -> "Cell":
    global _flags
    linecache.cache[filename] = (len(text), None, [f"{line}\n" for line in text.split("\n")], filename)
    tree.body = _watch_imports(tree.body)
    last, final = tree.body[-1] if tree.body else None, None
    if isinstance(last, _ast.Expr) and not _ends_in_semicolon(last, text):
        tree.body.pop()
        final = compile(_ast.Expression(last.value), filename, "eval", _flags, dont_inherit=True)
    statements = compile(tree, filename, "exec", _flags, dont_inherit=True)
    _flags |= statements.co_flags & _FUTURE_ANNOTATIONS
    return statements, final


def _ends_in_semicolon(last: _ast.Expr, text: str) -> bool:
    """As in a notebook, a semicolon hides the value, even before a comment."""
    lines = text.split("\n")[(last.end_lineno or 1) - 1 :]
    return any(line.encode()[last.end_col_offset :].lstrip().startswith(b";") for line in lines[:1])


def _watch_imports(statements: list[_ast.stmt]) -> list[_ast.stmt]:
    """Puts a call of `modules.reload_for` before each top-level import, and one without names after it."""
    watched: list[_ast.stmt] = []
    for statement in statements:
        if isinstance(statement, _ast.Import):
            names = [alias.name for alias in statement.names]
        elif isinstance(statement, _ast.ImportFrom) and statement.module not in (None, "__future__"):
            names = [str(statement.module)]
        else:
            watched.append(statement)
            continue
        packages = [name.partition(".")[0] for name in names]
        watched += [_call_reload(packages, statement), statement, _call_reload([], statement)]
    return watched


def _call_reload(names: list[str], at: _ast.stmt) -> _ast.stmt:
    place: dict[str, Any] = {name: getattr(at, name) for name in at._attributes}
    arguments: list[_ast.expr] = [_ast.Constant(name, **place) for name in names]
    return _ast.Expr(_ast.Call(_ast.Name(_RELOAD, _ast.Load(), **place), arguments, [], **place), **place)


def execute(cell: "Cell", namespace: dict[str, object]) -> None:
    """Runs the cell and shows its value."""
    statements, final = cell
    vars(builtins)[_RELOAD] = modules.reload_for
    _evaluate(statements, namespace)
    if final is not None and (value := _evaluate(final, namespace)) is not None:
        vars(builtins)["_"] = value
        program.display(value)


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
        while frames is not None and not frames.tb_frame.f_code.co_filename.startswith(NAME_START):
            frames = frames.tb_next
        error.__traceback__ = frames
        raise
