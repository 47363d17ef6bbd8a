"""Read a Parquet file in batches of a bounded size, whatever its row groups."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tabfill.errors import TabfillError
from tabfill.tables.arrow import frame_from_arrow
from tabfill.tables.batches import Positions, Rows, batch_rows, check_width, unique_names
from tabfill.tables.copied import CopiedLines

BYTES_PER_BATCH = 16 << 20
ROWS_TO_MEASURE = 256


@dataclass
class ParquetBatch:
    table: pa.RecordBatch
    empty_columns: frozenset[str]
    start: int

    def __len__(self) -> int:
        return int(self.table.num_rows)

    @cached_property
    def _all_rows(self) -> Rows:
        return Rows(frame_from_arrow(self.table), empty_columns=self.empty_columns, start=self.start)

    def rows(self, chosen: Positions | None = None) -> Rows:
        return self._all_rows if chosen is None else self._all_rows.take(chosen)


def _open_without_loss(stream: IO[bytes]) -> Any:
    """Spark's INT96 timestamps span more years than nanoseconds can, and are finer than microseconds."""
    options = {"pre_buffer": False, "buffer_size": 1 << 18, "page_checksum_verification": True}
    fine = pq.ParquetFile(stream, **options)
    paths = [leaf.path for leaf in fine.schema if leaf.physical_type == "INT96"]
    if not paths:
        return fine
    wide = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", **options)
    for own, other in ((fine, wide), (wide, fine)):
        pairs = zip(own.iter_batches(columns=paths), other.iter_batches(columns=paths), strict=True)
        if all(ours.cast(theirs.schema, safe=False).equals(theirs) for ours, theirs in pairs):
            return own
    raise ValueError("its INT96 timestamps need both nanoseconds and far dates, which Arrow cannot hold together")


def _joined(tables: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """As one, unless together their dictionaries overflow their type."""
    with suppress(pa.ArrowInvalid):
        return [pa.concat_batches(tables)] if len(tables) > 1 else tables
    return tables


class ParquetInput:
    format = "parquet"

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.notes: list[str] = []
        self.name, self.copied, self._stream = name, CopiedLines(), stream
        try:
            self.file = _open_without_loss(stream)
            self.names = unique_names(self.file.schema_arrow.names)
            check_width(len(self.names))
            self._empty_columns = self._find_empty_columns()
        except (pa.ArrowException, OSError, ValueError) as problem:
            raise self._damaged(problem) from None
        if not self.names:
            raise TabfillError(f"{name} has no columns")

    @property
    def zoned(self) -> list[str]:
        return [
            name
            for name, field in zip(self.names, self.file.schema_arrow, strict=True)
            if getattr(field.type, "tz", None)
        ]

    def read_at(self, offset: int, count: int) -> bytes:
        self._stream.seek(offset)
        return self._stream.read(count)

    def batches(self) -> Iterator[ParquetBatch]:
        start = 0
        try:
            for table in self._tables():
                table.validate(full=True)
                yield ParquetBatch(table, self._empty_columns, start)
                start += table.num_rows
        except (pa.ArrowException, OSError, ValueError) as problem:
            raise self._damaged(problem) from None
        if not start:
            yield ParquetBatch(pa.RecordBatch.from_pylist([], self.file.schema_arrow), self._empty_columns, 0)

    def _tables(self) -> Iterator[pa.RecordBatch]:
        """Small row groups are joined, and large ones cut up."""
        first = next(self.file.iter_batches(ROWS_TO_MEASURE, use_threads=False), None)
        row_bytes = first.nbytes / max(1, first.num_rows) if first else 1
        most_rows, rows, size = batch_rows(len(self.names)), 0, 0
        waiting: list[pa.RecordBatch] = []
        # Asked for all row groups at once, Arrow keeps the memory of each until the end.
        for index in range(self.file.num_row_groups):
            group = self.file.metadata.row_group(index)
            affordable = BYTES_PER_BATCH / max(row_bytes, group.total_byte_size / max(1, group.num_rows), 1)
            count = max(1, min(most_rows, int(affordable)))
            for table in self.file.iter_batches(count, row_groups=[index], use_threads=False):
                if rows + table.num_rows > most_rows or size + table.get_total_buffer_size() > BYTES_PER_BATCH:
                    yield from _joined(waiting)
                    waiting, rows, size = [], 0, 0
                waiting.append(table)
                rows, size = rows + table.num_rows, size + table.get_total_buffer_size()
        yield from _joined(waiting)

    def _find_empty_columns(self) -> frozenset[str]:
        metadata, schema = self.file.metadata, self.file.schema_arrow
        empty = {name for name, field in zip(self.names, schema, strict=True) if pa.types.is_null(field.type)}

        @cache
        def checked_group(group: int) -> Any:
            # Damaged statistics make Arrow's reader raise, but abort the process if they are asked for directly.
            next(self.file.iter_batches(1, row_groups=[group], use_threads=False), None)
            return metadata.row_group(group)

        for leaf in range(metadata.num_columns if metadata.num_rows else 0):
            groups = map(checked_group, range(metadata.num_row_groups))
            if all(
                (counts := group.column(leaf).statistics) is not None and counts.null_count == group.num_rows
                for group in groups
            ):
                empty.add(metadata.schema.column(leaf).path)
        return frozenset(empty)

    def _damaged(self, problem: Exception) -> TabfillError:
        cause = str(problem).strip().partition("\n")[0][:200]
        return TabfillError(f"{self.name} is a damaged or cut-off Parquet file, or one that Arrow cannot read: {cause}")
