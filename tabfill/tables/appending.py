"""Write a table of tabfill's own beside the rows, frame by frame, in the format that its name asks for."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import polars as pl
lazy import pyarrow.parquet as pq

from tabfill.tables.formats import named_format, refuse_other_format
from tabfill.tables.output import naming_failures, whole_or_absent


@contextmanager
def appending(path: str, together: ExitStack) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Gives a way to append frames of one schema. The file is CSV unless its name says otherwise."""
    refuse_other_format(path)
    kind, packing = named_format(path)
    with whole_or_absent(path, together=together) as stream:
        packed = packing.writer(stream) if packing else stream
        writer = _Parquet(packed) if kind == "parquet" else _Csv(packed, "\t" if kind == "tsv" else ",")

        def append(frame: pl.DataFrame) -> None:
            with naming_failures(path):
                try:
                    writer.append(frame)
                    packed.flush()
                except BrokenPipeError:
                    # A reader that has seen enough of this table, as head soon has, must not cost the rows.
                    with open(os.devnull, "wb") as nowhere:
                        os.dup2(nowhere.fileno(), stream.fileno())

        yield append
        writer.finish()
        if packing:
            packed.close()


class _Csv:
    def __init__(self, stream: IO[bytes], delimiter: str) -> None:
        self._stream, self._delimiter, self._started = stream, delimiter, False

    def append(self, frame: pl.DataFrame) -> None:
        self._stream.write(frame.write_csv(include_header=not self._started, separator=self._delimiter).encode())
        self._started = True

    def finish(self) -> None:
        """Nothing is held back."""


class _Parquet:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._writer: Any = None

    def append(self, frame: pl.DataFrame) -> None:
        table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
        self._writer = self._writer or pq.ParquetWriter(self._stream, table.schema, compression="zstd")
        self._writer.write_table(table)

    def finish(self) -> None:
        if self._writer:
            self._writer.close()
