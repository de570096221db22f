"""Shows a value as a notebook would, within what a result can carry: text and image files."""

import itertools
import os
import sys

# Without a terminal pandas fits a table to 80 characters, by leaving out most of its columns.
_TABLE_OPTIONS = {"display.width": 200, "display.max_columns": 40}


def display(*values: object) -> None:
    """Prints each value, or saves it as an image if it is one."""
    for value in values:
        if _is_a(value, "matplotlib.figure", "Figure"):
            # Importing pyplot is what sets up the saving of figures.
            __import__("matplotlib.pyplot")
            value.show()  # type: ignore[attr-defined]
        elif _is_a(value, "pandas", "DataFrame"):
            print(_table(value))
        elif png := _png(value):
            paths = (f"/data/figure-{number}.png" for number in itertools.count(1))
            with open(next(path for path in paths if not os.path.lexists(path)), "wb") as file:
                file.write(png)
        else:
            print(repr(value))


def finish_figures() -> None:
    """Saves and closes the open figures, so that the next call draws on a new one."""
    if figures := sys.modules.get(f"{__package__}.figures"):
        figures.save_open()
        figures.start_over()


def _is_a(value: object, module: str, kind: str) -> bool:
    """Never imports the module: if it is not loaded, the value is not of it."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def _table(frame: object) -> str:
    pandas = sys.modules["pandas"]
    # An option that the caller has set stands.
    defaults = {"display.width": (80,), "display.max_columns": (0, 20)}
    options = [pair for pair in _TABLE_OPTIONS.items() if pandas.get_option(pair[0]) in defaults[pair[0]]]
    if not options:
        return repr(frame)
    with pandas.option_context(*itertools.chain(*options)):
        return repr(frame)


def _png(value: object) -> bytes | None:
    """Asks in the way that Jupyter does, which Pillow's images answer."""
    method = getattr(type(value), "_repr_png_", None)
    png = method(value) if method else None
    return png if isinstance(png, bytes) else None
