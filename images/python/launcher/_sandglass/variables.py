"""Turns the caller's JSON into Python values. It is only ever read as data."""

from . import protocol


class _JsonOptions:
    """What the C scanner asks of a `json.JSONDecoder`."""

    strict = True
    object_hook = None
    object_pairs_hook = None
    parse_int = int
    parse_float = float
    parse_constant = float


def load(path: str) -> dict[str, object]:
    """The variables in the file at `path`, by name. Integers keep all their digits."""
    # Not `json`: it takes longer to import than most programs take to run, and it would then
    # hide a workspace module of the same name.
    from _json import make_scanner

    text = protocol.read(path).decode().lstrip()
    try:
        variables: dict[str, object] = make_scanner(_JsonOptions())(text, 0)[0]  # type: ignore[arg-type]
    except (ValueError, RecursionError) as error:
        raise protocol.RejectedError(f"the variables cannot be read in Python: {error}") from None
    for name in variables:
        if problem := _problem_with(name):
            raise protocol.RejectedError(f"{name[:100]!r} cannot be a variable in Python: {problem}")
    return variables


def _problem_with(name: str) -> str | None:
    if not name.isidentifier():
        return "use letters, digits and underscores, and do not start with a digit"
    if name.startswith("__") and name.endswith("__"):
        return "such names belong to the interpreter"
    # The compiler knows the keywords, and the spelling that it gives to a name. An identifier cannot
    # be anything but an assignment's target here, and the result is never run.
    try:
        (spelling,) = compile(f"{name} = 0", "", "exec").co_names
    except SyntaxError:
        return "it is a keyword"
    return None if spelling == name else f"Python reads it as {spelling!r}"
