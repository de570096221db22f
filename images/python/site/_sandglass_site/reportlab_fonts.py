"""Lets reportlab open a desktop's fonts by name, and draw the characters that a font lacks.

Its built-in fonts have little more than Western European letters, and it draws the rest as boxes in silence.
"""

import functools
import os
import unicodedata
from collections.abc import Callable
from types import ModuleType
from typing import Any

from reportlab.pdfbase import pdfmetrics

from . import font_catalog, note

# From Hebrew to Sinhala, then Tibetan and Myanmar, then Khmer: letters that join, reorder or run leftwards.
_SHAPED_SCRIPTS = (("\u0590", "\u0dff"), ("\u0f00", "\u109f"), ("\u1780", "\u17ff"))


def adapt_files(ttfonts: ModuleType) -> None:
    """Wraps the function that opens a font's file, and the one that measures text in it."""
    open_file = ttfonts.TTFOpenFile

    @functools.wraps(open_file)
    def open_or_substitute(fn: Any) -> Any:
        try:
            return open_file(fn)
        except ttfonts.TTFError:
            if not (path := font_catalog.substitute(os.fspath(fn))):
                raise
        return open_file(path)

    vars(ttfonts)["TTFOpenFile"] = open_or_substitute
    ttfonts.TTFont.stringWidth = _measuring_runs(ttfonts.TTFont.stringWidth)


def adapt_text(textobject: ModuleType) -> None:
    """Wraps the private method through which all text is drawn. The version is pinned, and a test draws."""
    format_text = textobject.PDFTextObject._formatText

    def format_runs(self: Any, text: Any) -> Any:
        chosen = self._fontname
        runs = _split(pdfmetrics.getFont(chosen), text)
        if runs is None:
            return format_text(self, text)
        # `setFont` appends its operator to `_code`, and it must come between the runs.
        before, self._code = self._code, []
        try:
            for font, run in runs:
                self.setFont(font.fontName, self._fontsize, self._leading)
                self._code.append(format_text(self, run))
            self.setFont(chosen, self._fontsize, self._leading)
            return " ".join(self._code)
        finally:
            self._code = before

    textobject.PDFTextObject._formatText = format_runs
    pdfmetrics.Font.stringWidth = _measuring_runs(pdfmetrics.Font.stringWidth)


def _measuring_runs(measure: Callable[..., float]) -> Callable[..., float]:
    @functools.wraps(measure)
    def string_width(font: Any, text: Any, size: float, encoding: str = "utf8") -> float:
        runs = _split(font, text)
        if runs is None:
            return measure(font, text, size, encoding)
        return float(sum(run_font.stringWidth(run, size) for run_font, run in runs))

    return string_width


def _split(font: Any, text: object) -> list[tuple[Any, str]] | None:
    """Each run's font and text, or None if the font draws the text as well as any could."""
    # Text that reportlab has shaped is of a subclass, and a CID font is drawn by the reader's own fonts.
    is_cid = font._multiByte and not font._dynamicFont
    if type(text) is not str or is_cid or (text.isascii() and not font._dynamicFont):
        return None
    if not text.isascii() and any(low <= it <= high for it in text for low, high in _SHAPED_SCRIPTS):
        _warn_of_shaping()
    if all(_has(font, character) for character in text):
        return None

    def load(path: str | None) -> Any:
        return font if path is None else _load(path)

    # Joiners and variation selectors only guide shaping, and would be drawn as boxes.
    visible = "".join(
        it for it in text if unicodedata.category(it) != "Cf" and not "\ufe00" <= it <= "\ufe0f"
    )
    runs = font_catalog.runs(visible, lambda path, it: _has(load(path), it), "Bold" in font.fontName)
    if visible == text and all(path is None for path, _ in runs):
        return None
    return [(load(path), run) for path, run in runs]


@functools.cache
def _warn_of_shaping() -> None:
    note(
        "reportlab does not join or reorder letters, so Arabic, Hebrew and Indic text comes out wrong. "
        "Write a .docx or .html file, and convert it with `soffice --headless --convert-to pdf`."
    )


@functools.cache
def _load(path: str) -> Any:
    from reportlab.pdfbase.ttfonts import TTFont

    pdfmetrics.registerFont(TTFont(path, path))
    return pdfmetrics.getFont(path)


def _has(font: Any, character: str) -> bool:
    if font._dynamicFont:
        return ord(character) in font.face.charToGlyph
    # reportlab's own substitutes, Symbol and ZapfDingbats, are not embedded, and not every reader has them.
    return bool(character.encode(font.encName, "ignore"))
