"""Lets Pillow open a desktop's fonts by name, and draw the characters that a font lacks.

Pillow draws a line with one font. A line that needs others is split into runs, which share a baseline.
"""

import functools
import inspect
import io
import os
import re
import unicodedata
from collections.abc import Callable
from types import ModuleType
from typing import Any

from PIL import Image, ImageChops, ImageFont

from . import font_catalog

type _Box = tuple[float, float, float, float]
# Each run's font and text, from left to right.
type _Runs = list[tuple[ImageFont.FreeTypeFont, str]]

# No font has this character, so it draws as the font's box.
_ABSENT = "\uffff"

_truetype = ImageFont.truetype
_getlength = ImageFont.FreeTypeFont.getlength
_getbbox = ImageFont.FreeTypeFont.getbbox
_getmask2 = ImageFont.FreeTypeFont.getmask2


def adapt(module: ModuleType) -> None:
    """Wraps the function that opens a font, and the three through which all text is measured and drawn."""
    vars(module)["truetype"] = _open_or_substitute
    module.FreeTypeFont.getlength = _by_runs(_getlength, _length)
    module.FreeTypeFont.getbbox = _by_runs(_getbbox, _box)
    module.FreeTypeFont.getmask2 = _by_runs(_getmask2, _mask)


@functools.wraps(_truetype)
def _open_or_substitute(font: Any, size: float = 10, index: int = 0, *args: Any, **kwargs: Any) -> Any:
    try:
        return _truetype(font, size, index, *args, **kwargs)
    except OSError:
        is_absent = isinstance(font, str | os.PathLike) and not os.path.exists(font)
        if not is_absent or not (path := font_catalog.substitute(os.fspath(font))):
            raise
    return _truetype(path, size, 0, *args, **kwargs)


def _by_runs(method: Callable[..., Any], combine: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(font: ImageFont.FreeTypeFont, text: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(text, str) and (runs := _split(font, text)):
            options = inspect.signature(method).bind(font, text, *args, **kwargs).arguments
            if options.get("direction") != "ttb":
                return combine(font, runs, options)
        return method(font, text, *args, **kwargs)

    return wrapper


def _split(font: ImageFont.FreeTypeFont, text: str) -> _Runs | None:
    """None if the font draws the text as well as any could."""
    # A font for one script may lack even the Latin letters.
    if text.isascii() and _has(font, "a") and _has(font, "%"):
        return None

    def load(path: str | None) -> ImageFont.FreeTypeFont:
        return font if path is None else _load(path, font.size)

    is_bold = "Bold" in (font.getname()[1] or "")
    runs = font_catalog.runs(text, lambda path, character: _has(load(path), character), is_bold)
    if all(path is None for path, _ in runs):
        return None
    # Spaces at the ends of a run are set apart, or a right-to-left run would move them to its other end.
    runs = [(path, part) for path, run in runs for part in re.split(r"(^\s+|\s+$)", run) if part]
    directions = (it for it in map(unicodedata.bidirectional, text) if it in ("L", "R", "AL"))
    if next(directions, "L") != "L":
        runs.reverse()
    return [(load(path), run) for path, run in runs]


@functools.lru_cache(64)
def _load(path: str, size: float) -> ImageFont.FreeTypeFont:
    return _truetype(path, size)


def _has(font: ImageFont.FreeTypeFont, character: str) -> bool:
    """Pillow cannot look a character up, so this compares its picture with the font's box."""
    return character.isspace() or _picture(font, character) != _picture(font, _ABSENT)


@functools.lru_cache(4096)
def _picture(font: ImageFont.FreeTypeFont, character: str) -> tuple[tuple[int, int], bytes]:
    mask = _getmask2(_unshaped(font), character, "L")[0]
    return mask.size, Image.Image()._new(mask).tobytes()


@functools.lru_cache(64)
def _unshaped(font: ImageFont.FreeTypeFont) -> ImageFont.FreeTypeFont:
    """Shaping would put a dotted circle before a lone mark, which would then not look like the box."""
    source = io.BytesIO(font.font_bytes) if hasattr(font, "font_bytes") else font.path
    return ImageFont.FreeTypeFont(source, font.size, font.index, font.encoding, ImageFont.Layout.BASIC)


def _length(_: object, runs: _Runs, options: dict[str, Any]) -> float:
    return sum(_getlength(font, text, options.get("mode", "")) for font, text in runs)


def _place(font: ImageFont.FreeTypeFont, runs: _Runs, options: dict[str, Any]) -> tuple[list[int], int, _Box]:
    """Where each run starts, the baseline, and the box around all, relative to the line's anchor."""
    mode, stroke = options.get("mode", ""), options.get("stroke_width", 0)
    starts, boxes, length = [], [], 0.0
    for run_font, text in runs:
        starts.append(round(length))
        boxes.append(_getbbox(run_font, text, mode, stroke_width=stroke, anchor="ls"))
        length += _getlength(run_font, text, mode)
    left = min(start + box[0] for start, box in zip(starts, boxes, strict=True))
    right = max(start + box[2] for start, box in zip(starts, boxes, strict=True))
    top, bottom = min(box[1] for box in boxes), max(box[3] for box in boxes)

    ascent, descent = font.getmetrics()
    anchor = options.get("anchor") or "la"
    across = {"l": 0, "m": -length / 2, "r": -length}
    down = {"a": ascent, "t": -top, "m": (ascent - descent) / 2, "s": 0, "b": -bottom, "d": -descent}
    if len(anchor) != 2 or anchor[0] not in across or anchor[1] not in down:
        raise ValueError(f"bad anchor specified: {anchor}")
    x, y = round(across[anchor[0]]), round(down[anchor[1]])
    return [start + x for start in starts], y, (left + x, top + y, right + x, bottom + y)


def _box(font: ImageFont.FreeTypeFont, runs: _Runs, options: dict[str, Any]) -> _Box:
    return _place(font, runs, options)[2]


def _mask(font: ImageFont.FreeTypeFont, runs: _Runs, options: dict[str, Any]) -> tuple[Any, tuple[int, int]]:
    starts, baseline, box = _place(font, runs, options)
    left, top, right, bottom = map(round, box)
    mode = options.get("mode", "")
    line = Image.new("RGBA" if mode == "RGBA" else "L", (right - left, bottom - top))
    style = {name: options[name] for name in ("stroke_width", "ink") if name in options}
    for (run_font, text), start in zip(runs, starts, strict=True):
        mask, (x, y) = _getmask2(run_font, text, mode, anchor="ls", **style, **options.get("kwargs", {}))
        layer = Image.new(line.mode, line.size)
        layer.paste(line._new(mask), (start + x - left, baseline + y - top))
        line = ImageChops.lighter(line, layer)
    return line.im, (left, top)
