"""Constants for the holes that a model leaves, where a later step can take none. Frames are of Polars or pandas."""

import sys
from numbers import Real
from typing import Any

import polars as pl

from tabfill.columns.base import is_text
from tabfill.errors import TabfillError, quoted
from tabfill.tables.batches import frame_of
from tabfill.tables.frames import to_polars

MISSING = "missing"
"""Ids and text are never invented."""


def learn_fallbacks(frame: Any) -> dict[str, Any]:
    """For each column, the median of its values, or a word if they are words, or 0 if it has none."""
    fallbacks: dict[str, Any] = {}
    for cells in to_polars(frame):
        column = frame[cells.name]
        # pandas holds words as objects, and also whatever else tabfill cannot read.
        if is_text(cells.dtype) or (cells.dtype in (pl.Null, pl.Binary) and str(column.dtype) == "object"):
            fallbacks[cells.name] = MISSING
        elif cells.null_count() == len(cells):
            fallbacks[cells.name] = 0
        elif isinstance(column, pl.Series):
            fallbacks[cells.name] = column.drop_nulls().sort()[cells.count() // 2]
        else:
            fallbacks[cells.name] = column.dropna().sort_values().iloc[cells.count() // 2]
    return fallbacks


def apply_fallbacks(frame: Any, fallbacks: dict[str, Any]) -> Any:
    if isinstance(frame, pl.DataFrame):
        return frame_of(_fill_polars(cells, fallbacks[cells.name]) if cells.has_nulls() else cells for cells in frame)
    result = frame.copy()
    for name in frame.columns[frame.isna().any()]:
        result[name] = _fill_pandas(frame[name], fallbacks[name])
    return result


def _fill_polars(cells: pl.Series, value: Any) -> pl.Series:
    if is_text(cells.dtype):
        return cells.cast(pl.String if cells.dtype == pl.Enum else cells.dtype).fill_null(MISSING)
    if cells.dtype == pl.Null or (isinstance(value, str) and not cells.count()):
        return pl.Series(cells.name, [value] * len(cells))
    fill = pl.Series([0 if isinstance(value, str) else value], dtype=cells.dtype, strict=False)
    if fill.has_nulls():
        raise TabfillError(f"{quoted(cells.name)} had no value of type {cells.dtype} at fit, to fill its holes with")
    return cells.fill_null(fill)


def _fill_pandas(column: Any, value: Any) -> Any:
    known = column.dropna()
    if len(known) and isinstance(known.iloc[0], str) != isinstance(value, str):
        # The column was empty at fit, so its type was a guess.
        value = 0 if isinstance(value, str) else MISSING
    if column.dtype == "category":
        return column.cat.add_categories([] if value in column.cat.categories else [value]).fillna(value)
    if column.dtype.kind in "mM" and isinstance(value, int):
        value = sys.modules["pandas"].array([value], column.dtype)[0]
    filled = column.astype(object).mask(column.isna(), value)
    # So is the type of a column that is empty now, unless it is a float that suits the value.
    keeps_type = len(known) or (column.dtype.kind == "f" and isinstance(value, Real))
    return filled.astype(column.dtype) if keeps_type else filled.infer_objects()
