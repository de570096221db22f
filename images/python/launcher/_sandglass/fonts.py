"""Makes Chinese, Japanese and Korean labels render, whichever font a program asks for.

DejaVu Sans, matplotlib's own, has Cyrillic and Greek. Listing a second font in matplotlibrc would not do for
the rest: seaborn's themes replace that list, and programs often name a font from a desktop.
"""

import dataclasses
from typing import Any

from matplotlib.font_manager import FontPath, FontProperties, fontManager

_FALLBACK = "WenQuanYi Micro Hei"
_DESKTOP_FONTS = (
    *("SimHei", "SimSun", "Microsoft YaHei", "PingFang SC", "Arial Unicode MS", "WenQuanYi Zen Hei"),
    *("Noto Sans CJK SC", "Noto Sans CJK TC", "Noto Sans CJK JP", "Noto Sans CJK KR"),
    *("IPAexGothic", "MS Gothic", "Meiryo", "Malgun Gothic", "NanumGothic"),
)


def install() -> None:
    """Lets the fallback font answer to the desktop names, and puts it behind every choice of fonts."""
    entry = next(font for font in fontManager.ttflist if font.name == _FALLBACK)
    # It has one weight. Listing it as bold too spares each bold title a warning.
    fontManager.ttflist += [
        dataclasses.replace(entry, name=name, weight=weight)
        for name in _DESKTOP_FONTS
        for weight in (400, 700)
    ]
    # The second font has what the first lacks, such as the minus sign, when the first is the one chosen.
    fallbacks = [
        fontManager.findfont(FontProperties(family=[name], style="normal", weight="normal"))
        for name in ("DejaVu Sans", _FALLBACK)
    ]
    # Every renderer gets its fonts from this private method. The version is pinned, and a test draws with it.
    find = fontManager._find_fonts_by_props

    def find_with_fallbacks(*args: Any, **kwargs: Any) -> list[FontPath]:
        found = find(*args, **kwargs)
        return found + [font for font in fallbacks if font not in found]

    vars(fontManager)["_find_fonts_by_props"] = find_with_fallbacks
