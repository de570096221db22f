"""Makes matplotlib's labels render in any script, whichever font a program asks for.

Listing fallback fonts in matplotlibrc would not do: seaborn's themes replace that list, programs name fonts
from a desktop, and each listed font slows every plot. So a fallback is added once a label needs it.
Some of the wrapped functions are private. The version is pinned, and tests draw with each.
"""

import copy
import dataclasses
import functools
import logging
import os
import unicodedata
from collections.abc import Callable
from types import ModuleType
from typing import Any

from matplotlib import _text_helpers, font_manager, get_data_path
from matplotlib.font_manager import FontPath, FontProperties, fontManager

from . import font_catalog, matplotlib_font_files, note

_BOLD = 600

# The regular and the bold file of each fallback that some label has needed.
_fallbacks: dict[str, str] = {}


def adapt_font_manager(_: ModuleType) -> None:
    """Adds the desktop names, and puts the fallbacks behind every choice of fonts."""
    matplotlib_font_files.install()
    installed = {font.name for font in fontManager.ttflist}
    fontManager.ttflist += [
        dataclasses.replace(font, name=name)
        for font in fontManager.ttflist
        for name in font_catalog.SUBSTITUTES.get(font.name, ())
        if name not in installed
    ]
    # It has what most other fonts lack, such as the minus sign.
    default = fontManager.findfont(FontProperties(family=["DejaVu Sans"], style="normal", weight="normal"))
    find = fontManager._find_fonts_by_props

    # Every renderer gets its fonts from this method.
    def find_with_fallbacks(prop: Any, fontext: Any = "ttf", *args: Any, **kwargs: Any) -> list[FontPath]:
        if fontext != "ttf" or args or kwargs:
            return find(prop, fontext, *args, **kwargs)
        try:
            found = find(prop, fallback_to_default=False)
        except ValueError:
            _note_unknown(_families(FontProperties._from_any(prop))[0])  # type: ignore[attr-defined]
            found = find(prop)
        paths = _fallbacks.values() if _fallbacks and _is_bold(prop) else _fallbacks
        behind = (default, *(FontPath(path, 0) for path in paths))
        return found + [font for font in behind if font not in found]

    vars(fontManager).update(_find_fonts_by_props=find_with_fallbacks, _findfont_cached=_find_font)
    vars(fontManager)["addfont"] = lambda path: type(fontManager).addfont(fontManager, _or_substitute(path))
    logging.getLogger(font_manager.__name__).addFilter(_is_worth_a_warning)
    vars(_text_helpers)["warn_on_missing_glyph"] = lambda codepoint, _: _note_missing(chr(codepoint))


def adapt_text(module: ModuleType) -> None:
    """Looks at each label as it is set, and as it is laid out, which is all that a `TextPath` does."""

    def watching(method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def watch(self: object, s: object) -> Any:
            if s is not None and not (text := str(s)).isascii():
                for character in text:
                    _fallback_for(character)
            return method(self, s)

        return watch

    module.Text.set_text = watching(module.Text.set_text)
    module.Text._preprocess_math = watching(module.Text._preprocess_math)


def adapt_mathtext(module: ModuleType) -> None:
    """A label with a formula in it is drawn by another engine, which knows nothing of fallbacks."""

    def with_fallbacks(get_glyph: Callable[..., Any]) -> Callable[..., Any]:
        def get(self: object, fontname: str, font_class: str, sym: str) -> Any:
            # The engine's own fonts have the mathematical symbols.
            is_text = len(sym) == 1 and not sym.isascii() and unicodedata.category(sym) != "Sm"
            if is_text and (path := _fallback_for(sym)):
                return font_manager.get_font(path), ord(sym), False
            return get_glyph(self, fontname, font_class, sym)

        return get

    for fonts in (module.UnicodeFonts, module.BakomaFonts):
        fonts._get_glyph = with_fallbacks(fonts._get_glyph)


@functools.cache
def _fallback_for(character: str) -> str | None:
    """Adds a font with `character` to the fallbacks, unless matplotlib's default has it."""
    default = f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf"
    if character.isascii() or _has(default, character):
        return None
    path = font_catalog.fallback(character, _has)
    if path is not None and path not in _fallbacks:
        _fallbacks[path] = font_catalog.fallback(character, _has, bold=True) or path
    return path


def _has(path: str, character: str) -> bool:
    return font_manager.get_font(path).get_char_index(ord(character)) != 0


def _is_bold(prop: Any) -> bool:
    weight = FontProperties._from_any(prop).get_weight()  # type: ignore[attr-defined]
    return bool(font_manager.weight_dict.get(weight, weight) >= _BOLD)


def _or_substitute(file: Any) -> Any:
    return file if os.path.exists(file) else font_catalog.substitute(os.fsdecode(file)) or file


@functools.lru_cache(1024)
def _find_font(prop: Any, *args: Any) -> Any:
    """Scores only the fonts of the wanted families. Scoring hundreds would slow every new size and weight."""
    prop = FontProperties._from_any(prop)  # type: ignore[attr-defined]
    if file := prop.get_file():
        return _or_substitute(file)
    wanted = {family.lower() for family in _families(prop)}
    manager = copy.copy(fontManager)
    manager.ttflist = [font for font in fontManager.ttflist if font.name.lower() in wanted]
    return type(manager)._findfont_cached.__wrapped__(manager, prop, *args)  # type: ignore[attr-defined]


def _families(prop: FontProperties) -> list[str]:
    """The families that are asked for, with a generic one such as "serif" replaced by those it stands for."""
    expand = fontManager._expand_aliases  # type: ignore[attr-defined]
    return [
        name
        for family in prop.get_family()
        for name in (family.lower() in font_manager.font_family_aliases and expand(family.lower()))
        or [family]
    ]


@functools.cache
def _note_unknown(family: str) -> None:
    note(f"The font {family} is not installed, so matplotlib used its default.")


@functools.cache
def _note_missing(character: str) -> None:
    """Stands in for a warning that lists every font, each time that the label is drawn."""
    note(f"No font that matplotlib can use has {character!r}, so the figure shows a box. Leave it out.")


def _is_worth_a_warning(record: logging.LogRecord) -> bool:
    """matplotlib warns of a missing font for each label, and of each weight that it has to approximate."""
    return record.levelno != logging.WARNING or not str(record.msg).startswith("findfont:")
