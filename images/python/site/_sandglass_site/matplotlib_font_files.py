"""Has matplotlib read its fonts from memory.

FreeType seeks and reads for every glyph. Under gVisor, those system calls take a third of a chart's time.
"""

import functools
import io
from typing import Any

from matplotlib import font_manager

_SUFFIXES = (".ttf", ".ttc", ".otf")
_open = io.open


def install() -> None:
    """Wraps the private function that opens fonts. The version is pinned, and tests draw with it."""
    get_font = font_manager._get_font  # type: ignore[attr-defined]

    # It could be given file objects, but then a font's `fname` is not the path that PDF output needs.
    @functools.wraps(get_font)
    def get_font_from_memory(*args: Any, **kwargs: Any) -> Any:
        vars(io)["open"] = _open_font
        try:
            return get_font(*args, **kwargs)
        finally:
            vars(io)["open"] = _open

    vars(get_font_from_memory).update(cache_clear=get_font.cache_clear)
    vars(font_manager)["_get_font"] = get_font_from_memory


def _open_font(path: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    # Another thread may open something else meanwhile.
    if mode != "rb" or not str(path).endswith(_SUFFIXES):
        return _open(path, mode, *args, **kwargs)
    font = io.BytesIO(_content(str(path)))
    font.name = path
    return font


@functools.lru_cache(32)
def _content(path: str) -> bytes:
    with _open(path, "rb") as file:
        return file.read()
