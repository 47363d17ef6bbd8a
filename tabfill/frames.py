"""Polars, Arrow and pandas tables: read any as Polars, and give edits back in the table's own kind."""

import sys
from typing import Any

import polars as pl

from tabfill.table import Edits, frame_of, unique_names


def _is_pandas(frame: Any) -> bool:
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def to_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame
    import pyarrow as pa

    from tabfill.files.arrow import column_from_arrow, frame_from_arrow

    if isinstance(frame, pa.Table | pa.RecordBatch):
        return frame_from_arrow(frame)
    if not _is_pandas(frame):
        raise TypeError(
            f"tabfill takes a Polars or pandas DataFrame, or an Arrow table or batch, not {type(frame).__name__}"
        )

    def convert(name: str, column: Any) -> pl.Series:
        try:
            return column_from_arrow(name, pa.array(column))
        except (pa.ArrowException, TypeError, OverflowError):
            return column_from_arrow(name, pa.array(column.isna().map({False: b"", True: None}), pa.binary()))

    return frame_of(
        convert(name, frame.iloc[:, place]) for place, name in enumerate(unique_names(map(str, frame.columns)))
    )


def edit_frame(frame: Any, edits: Edits) -> Any:
    if isinstance(frame, pl.DataFrame):
        return edits.apply(frame)
    if _is_pandas(frame):
        return _edit_pandas(frame, edits)
    from tabfill.files.arrow import edit_arrow

    return edit_arrow(frame, edits)


def _edit_pandas(frame: Any, edits: Edits) -> Any:
    result, places = frame.copy(), {name: place for place, name in enumerate(unique_names(map(str, frame.columns)))}
    for name, (rows, cells) in edits.cells.items():
        if not len(rows):
            continue
        column, values = (
            frame.iloc[:, places[name]].copy(),
            cells.to_list() if cells.dtype.is_temporal() else cells.to_numpy(),
        )
        if len(rows) == len(frame) and column.dtype.kind == "f" and not cells.dtype.is_float():
            column = column.astype(object)
        if column.dtype == "category":
            column = column.cat.add_categories(
                [value for value in cells.unique().sort() if value not in column.cat.categories]
            )
        column.iloc[rows] = values
        result.isetitem(
            places[name], column.infer_objects() if column.dtype != frame.dtypes.iloc[places[name]] else column
        )
    added = [column.to_pandas().set_axis(frame.index) for column in edits.after]
    return sys.modules["pandas"].concat([result, *added], axis=1) if added else result
