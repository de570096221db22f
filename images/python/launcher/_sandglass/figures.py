"""Saves the figures that a program shows or leaves open, since a sandbox has no screen.

`plt.show()` acts as if a person had looked at the windows and closed them. A figure becomes one image:
never a blank one, and never a copy of one that the program saves itself, before or after showing it.
"""

import contextlib
import functools
import itertools
import os
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from matplotlib._pylab_helpers import Gcf
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from . import font_files, fonts

_WORKSPACE = "/data"
_MAX_FIGURES = 20
_IMAGE_SUFFIXES = ("", ".png", ".jpg", ".jpeg")


@dataclass
class _Saved:
    """The last time that a figure was saved."""

    # Tells whether it has been drawn on since. `Figure.stale` cannot: saving sets it.
    artists: WeakSet[Artist]
    # Whether the caller gets an image of it, which a PDF or a buffer does not give.
    returned: bool
    # The file, if this module chose it.
    automatic: str | None = None


_savefig = Figure.savefig
_saved: WeakKeyDictionary[Figure, _Saved] = WeakKeyDictionary()
_attempts = itertools.count(1)


def install(pyplot: ModuleType) -> None:
    """Wraps the functions that show and save. That holds whichever backend the program selects."""
    font_files.install()
    fonts.install()
    last_shown: Figure | None = None

    @functools.wraps(pyplot.show)
    def show(*_: object, block: bool | None = None) -> None:
        nonlocal last_shown
        for figure in _open_figures():
            _show(figure)
        if block is not False and Gcf.figs:
            last_shown = pyplot.gcf()
            pyplot.close("all")

    @functools.wraps(pyplot.savefig)
    def savefig(*args: Any, **kwargs: Any) -> None:
        # On a desktop, saving after `show` writes an empty figure, which no program means.
        figure = last_shown if last_shown is not None and not Gcf.figs else pyplot.gcf()
        # pyplot's own function would then draw it all a second time, for a window.
        figure.savefig(*args, **kwargs)

    vars(pyplot).update(show=show, savefig=savefig)
    Figure.savefig = _save_for_program  # type: ignore[method-assign,assignment]
    Figure.show = _show  # type: ignore[method-assign,assignment]


def save_open() -> None:
    """Saves the open figures that the program has not. A failure leaves the program's verdict alone."""
    for figure in _open_figures():
        try:
            if _unchanged_since_saved(figure) is None:
                _save_automatically(figure)
        except Exception as error:
            print(f"A figure that was left open could not be saved: {error}", file=sys.stderr)


def start_over() -> None:
    """Closes the figures and forgets what was saved, between the calls of a session."""
    global _attempts
    Gcf.destroy_all()
    _saved.clear()
    _attempts = itertools.count(1)


def _show(figure: Figure, warn: bool = True) -> None:
    saved = _unchanged_since_saved(figure)
    if saved is None or not saved.returned:
        _save_automatically(figure)


@functools.wraps(_savefig)
def _save_for_program(figure: Figure, fname: Any, **kwargs: Any) -> None:
    before = _unchanged_since_saved(figure)
    _savefig(figure, fname, **kwargs)
    path = _returned_image(fname)
    if before is None:
        _saved[figure] = _Saved(WeakSet(_artists(figure)), returned=path is not None)
    elif path is not None:
        if before.automatic not in (None, path):
            with contextlib.suppress(OSError):
                os.remove(str(before.automatic))
        before.returned, before.automatic = True, None


def _returned_image(target: object) -> str | None:
    """The real path of a `savefig` target, if it is an image that the caller gets."""
    name = target if isinstance(target, str | os.PathLike) else getattr(target, "name", None)
    if not isinstance(name, str | os.PathLike):
        return None
    path = os.path.realpath(name)
    kept = path.startswith((f"{_WORKSPACE}/", "/sandglass/code/"))
    return path if kept and os.path.splitext(path)[1].lower() in _IMAGE_SUFFIXES else None


def _save_automatically(figure: Figure) -> None:
    if _is_blank(figure):
        return
    attempt = next(_attempts)
    if attempt > _MAX_FIGURES:
        if attempt == _MAX_FIGURES + 1:
            print(f"Only the first {_MAX_FIGURES} figures were saved. Use savefig for more.", file=sys.stderr)
        return
    paths = (f"{_WORKSPACE}/figure-{number}.png" for number in itertools.count(1))
    path = next(path for path in paths if not os.path.lexists(path))
    _savefig(figure, path)
    _saved[figure] = _Saved(WeakSet(_artists(figure)), returned=True, automatic=path)


def _open_figures() -> list[Figure]:
    return [manager.canvas.figure for _, manager in sorted(Gcf.figs.items())]


def _unchanged_since_saved(figure: Figure) -> _Saved | None:
    saved = _saved.get(figure)
    return saved if saved is not None and set(saved.artists) == _artists(figure) else None


def _artists(figure: Figure) -> set[Artist]:
    return {*figure.get_children(), *(child for axes in figure.axes for child in axes.get_children())}


def _is_blank(figure: Figure) -> bool:
    """Empty axes count as blank: a stray `plt.xlabel` after `show` makes some."""
    drawn = (figure.texts, figure.images, figure.lines, figure.patches, figure.artists, figure.legends)
    return not any(drawn) and not any(
        axes.has_data() or axes.texts or axes.tables or axes.artists or axes.get_title()
        for axes in figure.axes
    )
