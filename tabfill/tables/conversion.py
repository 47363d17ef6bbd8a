"""Write a table in another format than it was read in."""

import io
import tempfile
from collections.abc import Callable
from typing import IO, Any

import polars as pl
lazy import pyarrow.parquet as pq

from tabfill.errors import TabfillError, quoted
from tabfill.tables.batches import Batch, Edits, Rows, frame_of
from tabfill.tables.csv.batch import CsvBatch
from tabfill.tables.source import SPOOL_IN_MEMORY

Typing = Callable[[Rows], tuple[pl.DataFrame, pl.DataFrame]]
"""Gives CSV rows with nulls for their holes: as text, and in the best types that lose nothing."""
LARGEST_EXACT_FLOAT = 2**53


def _edited_frame(batch: Batch, edits: Edits) -> pl.DataFrame:
    if isinstance(batch, CsvBatch):
        # Draws stand one under another, and a line that may be no row belongs to none of them.
        return batch.edited_frame(edits, with_doubtful=not edits.before)
    return edits.apply(batch.rows().frame)


def write_frame(stream: IO[bytes], kind: str, frame: pl.DataFrame) -> None:
    buffer = io.BytesIO()
    if kind == "parquet":
        frame.write_parquet(buffer)
    else:
        frame.write_csv(buffer, separator="\t" if kind == "tsv" else ",")
    stream.write(buffer.getbuffer())


class ToCsv:
    def __init__(self, stream: IO[bytes], delimiter: str, zoned: list[str]) -> None:
        """The `zoned` columns hold moments in UTC, and are written with that offset."""
        self._stream, self._delimiter, self._started = stream, delimiter, False
        self._zoned = zoned

    def write(self, batch: Batch, edits: Edits) -> None:
        frame = _edited_frame(batch, edits)
        for column in frame:
            if (
                column.dtype in (pl.Date, pl.Datetime)
                and column.rename("").dt.year().null_count() > column.null_count()
            ):
                raise TabfillError(f"CSV cannot hold the infinite dates of {quoted(column.name)}; write Parquet")
            if column.dtype == pl.Binary:
                raise TabfillError(
                    f"CSV cannot hold the column {quoted(column.name)}, whose type passes through; write Parquet"
                )
        frame = frame_of(
            column.dt.replace_time_zone("UTC") if column.name in self._zoned else column for column in frame
        )
        quoting: Any = "always" if frame.width == 1 else "necessary"
        self._stream.write(
            frame.write_csv(include_header=not self._started, separator=self._delimiter, quote_style=quoting).encode()
        )
        self._stream.flush()
        self._started = True

    def finish(self) -> None:
        """Nothing is held back."""


class ToParquet:
    """A column's type is known only after its last cell, so the rows wait in a temporary file."""

    def __init__(self, stream: IO[bytes], typing: Typing) -> None:
        self._stream, self._typing = stream, typing
        self._waiting = tempfile.SpooledTemporaryFile(SPOOL_IN_MEMORY)  # noqa: SIM115
        self._sizes: list[tuple[int, ...]] = []
        self._types: dict[str, set[pl.DataType]] = {}
        self._too_long_for_floats: set[str] = set()

    def write(self, batch: CsvBatch, edits: Edits) -> None:
        frame = _edited_frame(batch, edits)
        if self._sizes and frame.is_empty():
            return
        lines = batch.lines if len(batch) == frame.height else None
        text, typed = self._typing(Rows(frame, from_text=True, start=batch.start, lines=lines))
        for column in typed:
            self._types.setdefault(column.name, set()).update([column.dtype] if column.count() else [])
            if column.dtype.is_integer() and not column.is_between(-LARGEST_EXACT_FLOAT, LARGEST_EXACT_FLOAT).all():
                self._too_long_for_floats.add(column.name)
        parts = (part.write_ipc(None, compression="lz4").getvalue() for part in (text, typed))
        self._sizes.append(tuple(map(self._waiting.write, parts)))

    def finish(self) -> None:
        writer, types = None, dict[str, pl.DataType]()
        with self._waiting:
            self._waiting.seek(0)
            for sizes in self._sizes:
                text, typed = (pl.read_ipc(self._waiting.read(size)) for size in sizes)
                types = types or {column.name: self._common_type(column) for column in typed}
                columns = ((text if dtype == pl.String else typed)[name].cast(dtype) for name, dtype in types.items())
                table = frame_of(columns).to_arrow(compat_level=pl.CompatLevel.oldest())
                writer = writer or pq.ParquetWriter(self._stream, table.schema, compression="zstd")
                writer.write_table(table)
        if writer:
            writer.close()

    def _common_type(self, first: pl.Series) -> pl.DataType:
        seen = self._types[first.name] or {first.dtype}
        if len(seen) == 1:
            return next(iter(seen))
        if all(dtype.is_integer() for dtype in seen):
            return pl.Int64()
        are_floats = all(dtype.is_numeric() and dtype != pl.Float32 for dtype in seen)
        return pl.Float64() if are_floats and first.name not in self._too_long_for_floats else pl.String()
