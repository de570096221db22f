"""Has tables print whole. Without a terminal, the libraries assume a narrow one and leave out columns."""

import contextlib
import io
import os
import threading
from types import ModuleType
from typing import Any

_WIDTH = 200
_MAX_COLUMNS = 50
# Wider, since it never continues a table on further lines.
_DUCKDB_WIDTH = 400


def adapt_pandas(pandas: ModuleType) -> None:
    """Sets the options at import, so that the program's own settings come later and stand."""
    pandas.set_option("display.width", _WIDTH, "display.max_columns", _MAX_COLUMNS)


def adapt_polars(polars: ModuleType) -> None:
    """polars keeps its options in the environment, where the caller may have set them."""
    if "POLARS_FMT_MAX_COLS" not in os.environ:
        polars.Config.set_tbl_cols(_MAX_COLUMNS)
    if "POLARS_TABLE_WIDTH" not in os.environ:
        polars.Config.set_tbl_width_chars(_WIDTH)


def adapt_duckdb(duckdb: ModuleType) -> None:
    """DuckDB has no option for the width, and takes it only as an argument of `show`."""
    relation = duckdb.DuckDBPyRelation
    show, narrow_text = relation.show, relation.__str__

    def show_wide(self: object, **options: Any) -> None:
        show(self, **{"max_width": _DUCKDB_WIDTH, **options})

    def as_text(self: object) -> str:
        # Redirecting would also take what other threads print.
        if threading.active_count() > 1:
            return str(narrow_text(self))
        with contextlib.redirect_stdout(io.StringIO()) as text:
            show_wide(self)
        return text.getvalue().removesuffix("\n")

    relation.show = show_wide
    relation.__str__ = relation.__repr__ = as_text
