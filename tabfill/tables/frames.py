"""Polars, Arrow and pandas tables: read any as Polars, and give edits back in the table's own kind."""

import sys
from numbers import Number
from typing import Any

import polars as pl
lazy import pyarrow as pa

from tabfill.tables.batches import Edits, frame_of, unique_names
lazy from tabfill.tables.arrow import column_from_arrow, edit_arrow, frame_from_arrow


def _is_pandas(frame: Any) -> bool:
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def to_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    if _is_pandas(frame):
        return frame_of(_from_pandas(name, frame.iloc[:, place]) for name, place in _places(frame).items())
    if not isinstance(frame, pa.Table | pa.RecordBatch):
        raise TypeError(
            f"tabfill takes a Polars or pandas DataFrame, or an Arrow table or batch, not {type(frame).__name__}"
        )
    return frame_from_arrow(frame)


def index_levels(frame: Any) -> list[pl.Series]:
    """The levels of a pandas index that have a name or hold times, unless a column has that name."""
    levels, taken = [], set(_places(frame)) if _is_pandas(frame) else set()
    for place, name in enumerate(frame.index.names if _is_pandas(frame) else ()):
        level = frame.index.get_level_values(place)
        level = level.to_timestamp() if isinstance(level, sys.modules["pandas"].PeriodIndex) else level
        name = "index" if name is None and level.dtype.kind == "M" else name
        if name is not None and str(name) not in taken:
            taken.add(str(name))
            levels.append(_from_pandas(str(name), level.to_series()))
    return levels


def edit_frame(frame: Any, edits: Edits) -> Any:
    if isinstance(frame, pl.DataFrame):
        return edits.apply(frame)
    if _is_pandas(frame):
        return _edit_pandas(frame, edits)
    return edit_arrow(frame, edits)


def in_kind_of(frame: Any, table: pl.DataFrame) -> Any:
    """A table of tabfill's own, in the library of the user's frame."""
    if isinstance(frame, pl.DataFrame):
        return table
    return table.to_pandas() if _is_pandas(frame) else table.to_arrow(compat_level=pl.CompatLevel.oldest())


def stack_frames(frames: list[Any]) -> Any:
    if isinstance(frames[0], pl.DataFrame):
        return pl.concat(frames)
    if _is_pandas(frames[0]):
        return sys.modules["pandas"].concat(frames)
    return pa.concat_tables(frames) if isinstance(frames[0], pa.Table) else pa.concat_batches(frames)


def _places(frame: Any) -> dict[str, int]:
    return {name: place for place, name in enumerate(unique_names(map(str, frame.columns)))}


def _from_pandas(name: str, column: Any) -> pl.Series:
    try:
        return column_from_arrow(name, pa.array(column))
    except pa.ArrowException, TypeError, OverflowError:
        cells = [None if is_hole else cell for cell, is_hole in zip(column, column.isna(), strict=True)]
    # Words among numbers, as spreadsheets give them, are read as a CSV file's would be.
    if column.dtype == object and all(isinstance(cell, str | Number | None) for cell in cells):
        return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
    return pl.Series(name, [None if cell is None else b"" for cell in cells], pl.Binary)


def _edit_pandas(frame: Any, edits: Edits) -> Any:
    result, places = frame.copy(), _places(frame)
    for name, (rows, cells) in edits.cells.items():
        if len(rows) > cells.null_count():
            result.isetitem(places[name], _edit_pandas_column(frame.iloc[:, places[name]], rows, cells))
    before, after = (
        [column.to_pandas().set_axis(frame.index) for column in side] for side in (edits.before, edits.after)
    )
    return sys.modules["pandas"].concat([*before, result, *after], axis=1) if before or after else result


def _edit_pandas_column(column: Any, rows: Any, cells: pl.Series) -> Any:
    is_retyped = len(rows) == len(column) and column.dtype.kind == "f" and not cells.dtype.is_float()
    edited = column.astype(object) if is_retyped else column.copy()
    if (
        cells.dtype == pl.String
        and column.dtype == object
        and not all(isinstance(cell, str) for cell in column.dropna())
    ):
        numbers = cells.cast(pl.Float64, strict=False)
        cells = cells if numbers.null_count() else numbers
    if column.dtype == "category":
        edited = edited.cat.add_categories(
            [value for value in cells.unique().sort() if value not in column.cat.categories]
        )
    if cells.dtype == pl.Datetime and getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None):
        cells = cells.dt.replace_time_zone("UTC")
    edited.iloc[rows] = cells.to_list() if cells.dtype.is_temporal() else cells.to_numpy()
    return edited.infer_objects() if is_retyped else edited
