"""Shows a value as a notebook would, within what a result can carry: text and files."""

import binascii
import os
import sys
from types import ModuleType
from typing import Any

from . import gallery, note

# The methods by which Jupyter asks an object for each form, best first.
_IMAGES = {"image/png": "_repr_png_", "image/jpeg": "_repr_jpeg_"}
_TEXTS = {
    "image/svg+xml": "_repr_svg_",
    "text/markdown": "_repr_markdown_",
    "text/latex": "_repr_latex_",
    "text/html": "_repr_html_",
    "application/json": "_repr_json_",
}
# Longer HTML is a page for a person, such as an animation, and becomes a file.
_MAX_PRINTED_HTML = 4000


def display(*values: Any, raw: bool = False, display_id: object = None, **_: object) -> object:
    """Prints each value, or saves it as a file if it is a picture. It takes the arguments of IPython's."""
    for value in values:
        if raw:
            _show_forms(value)
        else:
            _show(value)
    functions = sys.modules.get("IPython.core.display_functions")
    return functions.DisplayHandle() if display_id and functions else None


def adapt_ipython(functions: ModuleType) -> None:
    """IPython's own `display` prints only an object's name, outside a notebook."""
    vars(functions).update(display=display, clear_output=lambda wait=False: None)


def adapt_tqdm(notebook: ModuleType) -> None:
    """A notebook's progress bar is a widget, so the plain one takes its place."""
    plain = sys.modules["tqdm.std"]
    vars(notebook).update(
        tqdm=plain.tqdm, tqdm_notebook=plain.tqdm, trange=plain.trange, tnrange=plain.trange
    )


def _show(value: Any) -> None:
    if _is_a(value, "matplotlib.figure", "Figure"):
        # Importing pyplot is what sets up the saving of figures.
        __import__("matplotlib.pyplot")
        value.show()
    elif _is_a(value, "PIL.Image", "Image") or _is_a(value, "plotly.basedatatypes", "BaseFigure"):
        value.show()
    elif _is_a(value, "pandas.io.formats.style", "Styler"):
        print(value.to_string(delimiter="  "), end="")
    elif _is_a(value, "IPython.core.display", "Image") and isinstance(value.data, bytes):
        gallery.show(None, lambda: value.data, f".{value.format}")
    elif _is_a(value, "IPython.core.display", "Pretty") or _is_a(value, "IPython.lib.display", "Code"):
        print(value.data)
    else:
        # An object's own `repr` is shorter than its HTML, and says as much.
        kind: Any = type(value)
        is_opaque = kind.__repr__ is object.__repr__ or kind.__module__.startswith("IPython.")
        _show_forms(_best_form(value, _IMAGES | _TEXTS if is_opaque else _IMAGES))


def _is_a(value: object, module: str, kind: str) -> bool:
    """Never imports the module: if it is not loaded, the value is not of it."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


def _best_form(value: object, methods: dict[str, str]) -> dict[str, Any]:
    for kind, name in methods.items():
        method = getattr(type(value), name, None)
        form = method(value) if method else None
        # It may come with metadata.
        form = form[0] if isinstance(form, tuple) else form
        if form is not None:
            return {kind: form}
    return {"text/plain": repr(value)}


def _show_forms(forms: dict[str, Any]) -> None:
    """Shows the best of a value's forms, which are keyed by media type."""
    kind = next((kind for kind in (*_IMAGES, *_TEXTS, "text/plain") if kind in forms), None)
    if kind is None:
        return
    form = forms[kind]
    if kind in _IMAGES:
        suffix = "." + kind.removeprefix("image/")
        gallery.show(None, lambda: binascii.a2b_base64(form) if isinstance(form, str) else form, suffix)
    elif kind == "image/svg+xml" or (kind == "text/html" and len(form) > _MAX_PRINTED_HTML):
        if path := gallery.add(form.encode, ".html" if kind == "text/html" else ".svg"):
            note(f"What was displayed is saved as {os.path.basename(path)}.")
    else:
        print(form)
