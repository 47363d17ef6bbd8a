"""Make holes in a Polars, Arrow or pandas table."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from tabfill.tables.batches import Flags, emptying, unique_names
from tabfill.tables.frames import to_polars
lazy from tabfill.tables.arrow import edit_arrow


def empty_cells(frame: Any, cells: Mapping[str, Flags]) -> Any:
    """A copy. NumPy's integers and booleans cannot hold a hole, so in pandas they become the nullable types."""
    cells = {name: flags for name, flags in cells.items() if flags.any()}
    if isinstance(frame, pl.DataFrame):
        return emptying(cells, frame.schema).apply(frame)
    if not hasattr(frame, "iloc"):
        return edit_arrow(frame, emptying(cells, to_polars(frame).schema), frozenset(cells))
    result = frame.copy()
    for place, name in enumerate(unique_names(map(str, frame.columns))):
        if name in cells:
            column = frame.iloc[:, place]
            is_plain = column.dtype.kind in "iub" and not hasattr(column.dtype, "na_value")
            result.isetitem(place, (column.convert_dtypes() if is_plain else column).mask(cells[name]))
    return result
