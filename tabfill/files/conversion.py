"""Write a table in another format than it was read in."""

import io
import tempfile
from collections.abc import Callable
from typing import IO, Any

import polars as pl

from tabfill.errors import TabfillError, quoted
from tabfill.files.source import SPOOL_IN_MEMORY
from tabfill.table import Batch, Edits, frame_of

Typing = Callable[[pl.Series, bool], pl.Series]
"""Gives a CSV column with nulls for its holes: as text if so asked, and else in the best type that loses nothing."""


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
        frame = edits.apply(batch.rows().frame)
        for column in frame:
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
        self._sizes: list[int] = []
        self._types: dict[str, list[pl.DataType]] = {}

    def write(self, batch: Batch, edits: Edits) -> None:
        frame = edits.apply(batch.rows().frame)
        for column in frame:
            if len(column) or column.name not in self._types:
                self._types.setdefault(column.name, []).append(self._typed(column, False).dtype)
        self._sizes.append(self._waiting.write(frame.write_ipc(None, compression="lz4").getvalue()))

    def finish(self) -> None:
        import pyarrow.parquet as pq

        types = {
            name: seen[0]
            if len(set(seen)) == 1
            else pl.Float64()
            if all(one.is_numeric() for one in seen)
            else pl.String()
            for name, seen in self._types.items()
        }
        writer = None
        with self._waiting:
            self._waiting.seek(0)
            for size in self._sizes:
                frame = pl.read_ipc(self._waiting.read(size))
                table = frame_of(
                    self._typed(column, types[column.name] == pl.String).cast(types[column.name]) for column in frame
                ).to_arrow(compat_level=pl.CompatLevel.oldest())
                writer = writer or pq.ParquetWriter(self._stream, table.schema, compression="zstd")
                writer.write_table(table)
        if writer:
            writer.close()

    def _typed(self, column: pl.Series, as_text: bool) -> pl.Series:
        return self._typing(column, as_text).rename(column.name) if column.dtype == pl.String else column
