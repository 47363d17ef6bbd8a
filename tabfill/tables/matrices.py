"""Between two-dimensional NumPy arrays and frames."""

import sys
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabfill.tables.batches import frame_of
from tabfill.tables.frames import to_polars


def frame_from_matrix(matrix: NDArray[Any]) -> pl.DataFrame:
    return frame_of(
        (_from_objects(cells) if matrix.dtype == object else pl.Series(cells)).rename(str(place))
        for place, cells in enumerate(matrix.T)
    )


def _from_objects(column: NDArray[Any]) -> pl.Series:
    pandas_hole = getattr(sys.modules.get("pandas"), "NA", None)
    cells = [None if cell is pandas_hole or cell != cell else cell for cell in column]
    kinds = {type(cell) for cell in cells if cell is not None}
    if len(kinds) == 1 and issubclass(kinds.pop(), bool | date):
        return pl.Series(cells)
    if all(isinstance(cell, Real | None) for cell in cells):
        return pl.Series([None if cell is None else float(cell) for cell in cells], dtype=pl.Float64)
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def edit_matrix(matrix: NDArray[Any], before: pl.DataFrame, after: pl.DataFrame) -> NDArray[Any]:
    """A copy, with the cells that changed in the frame that was made from it."""
    result = matrix.astype(matrix.dtype if _holds_numbers(before) and _holds_numbers(after) else object)
    for place, (old, new) in enumerate(zip(before, after, strict=True)):
        changed = old.ne_missing(new) if old.dtype == new.dtype else old.is_null()
        result[changed.to_numpy(), place] = new.filter(changed).to_list()
    return result


def _holds_numbers(table: pl.DataFrame) -> bool:
    return all(dtype.is_numeric() or dtype == pl.Boolean for dtype in table.dtypes)


def matrix_from_frame(frame: Any) -> NDArray[Any]:
    """Of numbers if every column is, and otherwise of objects."""
    table = to_polars(frame)
    if _holds_numbers(table):
        return table.cast(pl.Float32 if set(table.dtypes) == {pl.Float32} else pl.Float64).to_numpy(writable=True)
    if frame is not table:
        return frame.to_numpy(object)
    return np.column_stack([np.fromiter(column.to_list(), object) for column in table])
