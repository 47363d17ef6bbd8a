"""Read Arrow columns as Polars ones, and edit them in place of a round trip that would change their types."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray
lazy import pyarrow.compute as pc

from tabfill.tables.batches import Edits, Positions, frame_of, unique_names


def take(array: pa.Array, rows: Positions, valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Handing Arrow a NumPy array would make it import pandas, which takes longer than most files."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return array.take(
        pa.Array.from_buffers(pa.int64(), len(rows), [validity, pa.py_buffer(rows.astype(np.int64, copy=False))])
    )


def _plain_type(kind: pa.DataType) -> pa.DataType | None:
    """The type to read a column as, or None for one that only passes through."""
    types = pa.types
    if types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return pa.large_string()
    if types.is_timestamp(kind):
        return pa.timestamp(kind.unit)
    if types.is_date(kind):
        return pa.date32()
    simple = (types.is_integer, types.is_floating, types.is_boolean, types.is_time, types.is_null)
    if types.is_decimal(kind) and kind.precision <= 38:
        return pa.decimal128(kind.precision, kind.scale)
    return kind if any(test(kind) for test in simple) else None


def column_from_arrow(name: str, column: Any) -> pl.Series:
    plain = _plain_type(column.type)
    if plain is None:
        # Only the holes of such a column matter.
        return pl.Series([b"", None]).gather(np.asarray(column.is_null(), np.intp)).rename(name)
    return pl.Series(column if column.type == plain else column.cast(plain)).rename(name)


def frame_from_arrow(table: Any) -> pl.DataFrame:
    return frame_of(map(column_from_arrow, unique_names(table.schema.names), table.columns, strict=True))


def _to_arrow(cells: pl.Series) -> pa.Array:
    return cells.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def with_room(kind: pa.DataType, size: int) -> pa.DataType:
    """A dictionary type whose indices can count so many values."""
    is_full = size > np.iinfo(str(kind.index_type)).max
    return pa.dictionary(pa.int32(), kind.value_type, kind.ordered) if is_full else kind


def _edit_column(column: Any, rows: Positions, cells: pl.Series) -> Any:
    if column.null_count == len(column) and column_from_arrow("", column[:0]).dtype != cells.dtype:
        column = pa.nulls(len(column), _to_arrow(cells).type)
    if not len(rows):
        return column
    column, values = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column, _to_arrow(cells)
    if pa.types.is_dictionary(column.type):
        # Keeping the dictionary keeps the order of a pandas categorical, and its unused categories.
        values = values.cast(column.type.value_type)
        new = pc.unique(values.drop_null()).filter(
            pc.invert(pc.is_in(pc.unique(values.drop_null()), column.dictionary))
        )
        dictionary = pa.concat_arrays([column.dictionary, new])
        index_type = with_room(column.type, len(dictionary)).index_type
        indices = _replace(column.indices.cast(index_type), rows, pc.index_in(values, dictionary).cast(index_type))
        return pa.DictionaryArray.from_arrays(indices, dictionary, ordered=column.type.ordered)
    if pa.types.is_string_view(column.type):
        return _replace(column.cast(values.type), rows, values).cast(column.type)
    return _replace(column, rows, values.cast(column.type, safe=False))


def _replace(column: pa.Array, rows: Positions, values: pa.Array) -> pa.Array:
    sources = np.arange(len(column))
    sources[rows] = len(column) + np.arange(len(rows))
    return take(pa.concat_arrays([column, values]), sources)


def edit_arrow(table: Any, edits: Edits, nullable: frozenset[str] = frozenset()) -> Any:
    """An edited Table or RecordBatch, with the same fields and metadata. Columns in `nullable` may get holes."""
    entries = [
        (pa.field(column.name, _to_arrow(column).type), _to_arrow(column)) for column in (*edits.before, *edits.after)
    ]
    own = []
    for name, field, column in zip(unique_names(table.schema.names), table.schema, table.columns, strict=True):
        edited = _edit_column(column, *edits.cells[name]) if name in edits.cells else column
        own.append((field.with_type(edited.type).with_nullable(field.nullable or name in nullable), edited))
    fields, columns = zip(*entries[: len(edits.before)], *own, *entries[len(edits.before) :], strict=True)
    return type(table).from_arrays(list(columns), schema=pa.schema(fields, table.schema.metadata))
