"""Finds an installed font for a desktop font's name, or for a character that another font lacks."""

import functools
import os
import re
import unicodedata
from collections.abc import Callable

_FOLDER = "/usr/share/fonts"
_CJK = "WenQuanYi Micro Hei"
_EMOJI = "Symbola"

# Each installed family, and the fonts that it stands in for. The first five have the metrics of the first
# font in their list.
SUBSTITUTES = {
    "Liberation Sans": ("Arial", "Helvetica", "Helvetica Neue", "Arial Narrow", "Arial Black", "FreeSans"),
    "Liberation Serif": (
        "Times New Roman",
        "Times",
        "Garamond",
        "Palatino",
        "Palatino Linotype",
        "FreeSerif",
    ),
    "Liberation Mono": ("Courier New", "Courier", "Consolas", "FreeMono"),
    "Carlito": ("Calibri", "Calibri Light", "Aptos", "Candara", "Lato", "Gill Sans"),
    "Caladea": ("Cambria", "Georgia", "Book Antiqua"),
    "DejaVu Sans": (
        *("Verdana", "Tahoma", "Trebuchet MS", "Lucida Grande", "Comic Sans MS", "Impact"),
        # Programs set these for whole labels. The emoji in them come from the fallback.
        *("Segoe UI Emoji", "Segoe UI Symbol", "Apple Color Emoji", "Noto Color Emoji", "Noto Emoji"),
    ),
    "DejaVu Sans Mono": ("Menlo", "Monaco", "Lucida Console"),
    "Noto Sans": ("Segoe UI", "Open Sans", "Roboto", "Inter", "Ubuntu", "Century Gothic", "Futura", "Avenir"),
    "Noto Sans Devanagari": ("Mangal", "Nirmala UI", "Lohit Devanagari"),
    "Noto Sans Bengali": ("Vrinda", "Lohit Bengali"),
    "Noto Sans Tamil": ("Latha", "Lohit Tamil"),
    "Noto Sans Thai": ("Leelawadee UI", "TH Sarabun New", "Sarabun", "Thonburi", "Loma", "Garuda"),
    "Noto Naskh Arabic": ("Amiri", "Traditional Arabic", "Geeza Pro"),
    _EMOJI: (),
    _CJK: (
        *("SimHei", "SimSun", "KaiTi", "FangSong", "Microsoft YaHei", "Microsoft JhengHei", "PingFang SC"),
        *("PingFang TC", "Heiti SC", "Heiti TC", "STHeiti", "Songti SC", "STSong", "Arial Unicode MS"),
        *("WenQuanYi Zen Hei", "Source Han Sans SC", "Noto Sans CJK", "Noto Serif CJK", "Noto Sans CJK SC"),
        *("Noto Sans CJK TC", "Noto Sans CJK JP", "Noto Sans CJK KR", "Noto Sans SC", "Noto Sans TC"),
        *("Noto Sans JP", "Noto Sans KR", "IPAexGothic", "IPAGothic", "MS Gothic", "MS Mincho", "Meiryo"),
        *("Yu Gothic", "Hiragino Sans", "Malgun Gothic", "NanumGothic", "AppleGothic"),
    ),
}
# Files whose names do not begin with their family's.
_FILE_NAMES = {
    "wqymicrohei": _CJK,
    "symbolahint": _EMOJI,
    "arialuni": "Arial Unicode MS",
    "comic": "Comic Sans MS",
    "consola": "Consolas",
    "cour": "Courier New",
    "malgun": "Malgun Gothic",
    "msjh": "Microsoft JhengHei",
    "msyh": "Microsoft YaHei",
    "nirmala": "Nirmala UI",
    "pingfang": "PingFang SC",
    "seguiemj": "Segoe UI Emoji",
    "simkai": "KaiTi",
    "trebuc": "Trebuchet MS",
    "wqyzenhei": "WenQuanYi Zen Hei",
}
# How a file's name ends for each style, in full and as Windows shortens it.
_STYLES = {
    "regular": ("", "regular", "book", "light", "medium"),
    "bold": ("bold", "bd", "b", "semibold"),
    "italic": ("italic", "oblique", "i"),
    "bolditalic": ("bolditalic", "boldoblique", "bi", "z"),
}
# Where to look for a character whose script has no Noto font of its own.
_GENERAL = (
    "DejaVu Sans",
    _CJK,
    _EMOJI,
    "Noto Sans",
    "Noto Sans Symbols",
    "Noto Sans Symbols2",
    "Noto Sans Math",
)


def substitute(requested: str) -> str | None:
    """The installed file to use for a font's name, or for a font file that is not where the program says."""
    wanted = _key(re.sub(r"(?i)\.(ttf|ttc|otf)$", "", re.split(r"[\\/]", requested)[-1]))
    families = {_key(name): family for family, names in SUBSTITUTES.items() for name in (family, *names)}
    families |= {short: families[_key(name)] for short, name in _FILE_NAMES.items()}
    for style, endings in _STYLES.items():
        for name in (wanted.removesuffix(ending) for ending in endings if wanted.endswith(ending)):
            if path := _file(families.get(name, name), style):
                return path
    return None


def fallback(character: str, has: Callable[[str, str], bool], bold: bool = False) -> str | None:
    """The file of a font with `character`. `has` says whether the font in a file has a character."""
    # A letter's name begins with its script's, as does the name of the Noto font: THAI CHARACTER KO KAI.
    words = unicodedata.name(character, "").split()
    scripts = ("".join(words[:count]) for count in (1, 2) if words)
    noto = [f"Noto {kind} {script}" for script in scripts for kind in ("Sans", "Serif")]
    paths = (_file(family, "bold" if bold else "regular") for family in (*noto, *_GENERAL))
    return next((path for path in paths if path and has(path, character)), None)


def runs(text: str, has: Callable[[str | None, str], bool], bold: bool) -> list[tuple[str | None, str]]:
    """Splits text for a library that draws with one font at a time. None stands for the program's font."""
    found: list[tuple[str | None, str]] = []
    for character in text:
        current = found[-1][0] if found else None
        is_invisible = unicodedata.category(character) == "Cf" or "\ufe00" <= character <= "\ufe0f"
        # Marks and spaces stay with the letters before them, so that a phrase is shaped as a whole.
        stays = unicodedata.category(character)[0] in "MZ" and has(current, character)
        if stays or is_invisible or (character.isspace() and current is None):
            path = current
        else:
            path = None if has(None, character) else fallback(character, has, bold)
        if found and path == current:
            found[-1] = (path, found[-1][1] + character)
        else:
            found.append((path, character))
    return found


def _file(family: str, style: str) -> str | None:
    name = next((short for short, it in _FILE_NAMES.items() if it == family), _key(family))
    endings = (style, style.replace("italic", "oblique"), "regular", "")
    return next((_files()[name + ending] for ending in endings if name + ending in _files()), None)


@functools.cache
def _files() -> dict[str, str]:
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(_FOLDER) for name in names)
    stems = ((os.path.splitext(os.path.basename(path)), path) for path in paths)
    return {_key(stem): path for (stem, suffix), path in stems if suffix in (".ttf", ".ttc")}


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
