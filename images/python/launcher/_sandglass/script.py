"""Compiles and runs the code of a one-shot run, and says so when it was written for a notebook."""

import _ast

from . import output, program, protocol

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    # The statements, and the final expression if the program may have meant to show its value.
    Script = tuple[CodeType, CodeType | None]

# Calls that are made for their effect, and return only a count or a name.
_EFFECTS = ("write", "copy", "move", "make_archive", "execute", "save", "dump")


def parse(source: bytes, entry: str) -> "Script | None":
    """The compiled code, or None once the reason has been reported."""
    while True:
        try:
            return _compile(source, entry)
        except SyntaxError as error:
            from . import notebook_syntax

            if (mended := notebook_syntax.without_setting(source, error)) is None:
                notebook_syntax.explain(source, error)
                program.report_unparsed(error)
                return None
            source = mended
            # Workers that `multiprocessing` spawns compile the file again.
            with open(entry, "wb") as file:
                file.write(source)
        except (RecursionError, MemoryError) as error:
            program.report_unparsed(error)
            return None


def _compile(source: bytes, entry: str) -> "Script":
    try:
        tree = compile(source, entry, "exec", _ast.PyCF_ONLY_AST, dont_inherit=True)
        assert isinstance(tree, _ast.Module)
        last = tree.body[-1] if tree.body else None
        if not isinstance(last, _ast.Expr) or _is_for_effect(last.value):
            return compile(tree, entry, "exec", dont_inherit=True), None
        tree.body.pop()
        statements = compile(tree, entry, "exec", dont_inherit=True)
        return statements, compile(_ast.Expression(last.value), entry, "eval", dont_inherit=True)
    except RecursionError:
        # The compiler takes deeper nesting from text than from a tree.
        return compile(source, entry, "exec", dont_inherit=True), None


def _is_for_effect(expression: _ast.expr) -> bool:
    if isinstance(expression, _ast.Call) and isinstance(expression.func, _ast.Attribute):
        return expression.func.attr.startswith(_EFFECTS)
    # A string on its own is a comment.
    return isinstance(expression, _ast.Constant) and isinstance(expression.value, str)


def run(script: "Script", namespace: dict[str, object]) -> int:
    """Runs the program's main thread, and returns its exit code."""
    statements, final = script

    def execute() -> None:
        exec(statements, namespace)
        if final is not None and _is_meant_to_be_seen(eval(final, namespace)):
            protocol.note("The last line's value was not shown, since the code ran as a script. Use print().")

    return program.call(execute)


def _is_meant_to_be_seen(value: object) -> bool:
    if value is None:
        return False
    first = value[0] if type(value) in (list, tuple) and value else value  # type: ignore[index]
    library = str(type(first).__module__).partition(".")[0]
    if library in ("pandas", "polars"):
        return True
    # A plot comes back as an image, and a child's output does not pass through this process.
    return library not in ("matplotlib", "seaborn") and not output.is_used and not protocol.had_children()
