"""Lets fpdf2 open a desktop's fonts by the names of their files."""

import functools
import os
from types import ModuleType
from typing import Any

from . import font_catalog


def adapt(fpdf: ModuleType) -> None:
    """Wraps the method that adds a font."""
    add_font = fpdf.FPDF.add_font

    @functools.wraps(add_font)
    def add_or_substitute(
        self: Any, family: Any = None, style: str = "", fname: Any = None, **kwargs: Any
    ) -> Any:
        if fname and not os.path.exists(fname) and (path := font_catalog.substitute(os.fspath(fname))):
            # Without a family, the font goes by its file's name.
            family, fname = family or os.path.splitext(os.path.basename(fname))[0], path
        return add_font(self, family, style, fname, **kwargs)

    fpdf.FPDF.add_font = add_or_substitute
