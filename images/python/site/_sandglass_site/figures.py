"""Saves the matplotlib figures that a program shows or leaves open, since a sandbox has no screen.

`plt.show()` acts as if a person had looked at the windows and closed them. A figure becomes one image:
never a blank one, and never a copy of one that the program saves itself, before or after showing it.
"""

import atexit
import contextlib
import functools
import io
import os
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from matplotlib._pylab_helpers import Gcf
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from . import finish_images, gallery, note


@dataclass(eq=False)
class _Saved:
    """The last time that a figure was saved."""

    # Tells whether it has been drawn on since. `Figure.stale` cannot: saving sets it.
    artists: WeakSet[Artist]
    # Whether the caller gets an image of it, which a PDF or a buffer does not give.
    returned: bool = False
    # The file, if this module chose it.
    automatic: str | None = None


_savefig = Figure.savefig
_saved: WeakKeyDictionary[Figure, _Saved] = WeakKeyDictionary()
# The figure that was current when `show`, or the end of a session's call, closed them all.
_last_closed: Figure | None = None


def adapt(pyplot: ModuleType) -> None:
    """Wraps the functions that show and save. That holds whichever backend the program selects."""
    close_figures = pyplot.close

    @functools.wraps(pyplot.show)
    def show(*_: object, block: bool | None = None) -> None:
        for figure in _open_figures() or filter(None, [_last_closed]):
            _show(figure)
        if block is not False:
            _close_all()

    @functools.wraps(pyplot.savefig)
    def savefig(*args: Any, **kwargs: Any) -> None:
        # pyplot's own function would then draw it all a second time, for a window.
        (_closed_figure_to_save() or pyplot.gcf()).savefig(*args, **kwargs)

    @functools.wraps(close_figures)
    def close(*args: Any, **kwargs: Any) -> None:
        global _last_closed
        # The program has drawn something newer, so a later `savefig` does not mean the older figure.
        if Gcf.figs:
            _last_closed = None
        close_figures(*args, **kwargs)

    vars(pyplot).update(show=show, savefig=savefig, close=close)
    Figure.savefig = _save_for_program  # type: ignore[method-assign,assignment]
    Figure.show = _show  # type: ignore[method-assign,assignment]
    atexit.register(finish)
    os.register_at_fork(after_in_child=_leave_to_parent)


def finish() -> None:
    """Saves the open figures that the program has not. A failure leaves the program's verdict alone."""
    for figure in _open_figures():
        try:
            if _unchanged_since_saved(figure) is None:
                _save_automatically(figure)
        except Exception as error:
            print(f"A figure that was left open could not be saved: {error}", file=sys.stderr)
            _record(figure)


def start_over() -> None:
    """Closes the figures and forgets what was saved, between the calls of a session."""
    _close_all()
    _saved.clear()


def _close_all() -> None:
    global _last_closed
    if (current := Gcf.get_active()) and not _is_blank(current.canvas.figure):
        _last_closed = current.canvas.figure
    Gcf.destroy_all()


def _leave_to_parent() -> None:
    """Has a forked child save only the figures that it draws."""
    for figure in _open_figures():
        _record(figure)
    # `multiprocessing` drops the exit handlers that a child inherits, and then calls these.
    if util := sys.modules.get("multiprocessing.util"):
        util.register_after_fork(finish_images, atexit.register)


def _closed_figure_to_save() -> Figure | None:
    """On a desktop, saving after `show` writes an empty figure, which no program means."""
    current = Gcf.get_active()
    if _last_closed is None or (current and not _is_blank(current.canvas.figure)):
        return None
    if current and current.canvas.figure.axes:
        note("plt.savefig saved the last figure without the later plt calls, which came after it was closed.")
    return _last_closed


def _show(figure: Figure, warn: bool = True) -> None:
    saved = _unchanged_since_saved(figure)
    if saved is None or not saved.returned:
        _save_automatically(figure)


@functools.wraps(_savefig)
def _save_for_program(figure: Figure, fname: Any, **kwargs: Any) -> None:
    before = _unchanged_since_saved(figure)
    _savefig(figure, fname, **kwargs)
    saved = before or _record(figure)
    path = gallery.record_save(saved, fname, lambda: _png(figure))
    if path is not None:
        if saved.automatic not in (None, path):
            with contextlib.suppress(OSError):
                os.remove(str(saved.automatic))
        saved.returned, saved.automatic = True, None
    if _last_closed not in (None, figure) and not _has_content(figure):
        note(
            "The saved figure has nothing plotted. plt.show() and the end of a call close a figure, so draw "
            "and save in one call, or keep the figure in a variable and use fig.savefig."
        )


def _save_automatically(figure: Figure) -> None:
    before = _unchanged_since_saved(figure)
    if not _is_blank(figure) and (path := gallery.add(lambda: _png(figure))):
        saved = before or _record(figure)
        saved.returned, saved.automatic = True, path
        gallery.record_returned(saved)
    else:
        _record(figure)


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    _savefig(figure, buffer, format="png")
    return buffer.getvalue()


def _record(figure: Figure) -> _Saved:
    _saved[figure] = _Saved(WeakSet(_artists(figure)))
    return _saved[figure]


def _open_figures() -> list[Figure]:
    return [manager.canvas.figure for _, manager in sorted(Gcf.figs.items())]


def _unchanged_since_saved(figure: Figure) -> _Saved | None:
    saved = _saved.get(figure)
    return saved if saved is not None and set(saved.artists) == _artists(figure) else None


def _artists(figure: Figure) -> set[Artist]:
    return {*figure.get_children(), *(child for axes in figure.axes for child in axes.get_children())}


def _has_content(figure: Figure) -> bool:
    drawn = (figure.texts, figure.images, figure.lines, figure.patches, figure.artists, figure.legends)
    return any(drawn) or any(
        axes.has_data() or axes.texts or axes.tables or axes.artists for axes in figure.axes
    )


def _is_blank(figure: Figure) -> bool:
    """Empty axes count as blank: a stray `plt.xlabel` after `show` makes some."""
    return not _has_content(figure) and not any(axes.get_title() for axes in figure.axes)
