"""Read a Parquet file in batches, and write it back with its schema, metadata and compression."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tabfill.errors import TabfillError
from tabfill.files.arrow import edit_arrow, frame_from_arrow
from tabfill.table import Edits, Positions, Rows, batch_rows, check_width, unique_names

_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "LZO": "SNAPPY"}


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
        return self._all_rows if chosen is None else replace(self._all_rows, frame=self._all_rows.frame[chosen])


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


class ParquetInput:
    format = "parquet"
    padding = 0

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self.notes: list[str] = []
        self._name = name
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

    def batches(self) -> Iterator[ParquetBatch]:
        start = 0
        try:
            # Asked for all row groups at once, Arrow keeps the memory of each until the end.
            for group in range(self.file.num_row_groups):
                for table in self.file.iter_batches(batch_rows(len(self.names)), row_groups=[group], use_threads=False):
                    table.validate(full=True)
                    yield ParquetBatch(table, self._empty_columns, start)
                    start += table.num_rows
        except (pa.ArrowException, OSError, ValueError) as problem:
            raise self._damaged(problem) from None
        if not start:
            yield ParquetBatch(pa.RecordBatch.from_pylist([], self.file.schema_arrow), self._empty_columns, 0)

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
        return TabfillError(
            f"{self._name} is a damaged or cut-off Parquet file: {str(problem).strip().partition(chr(10))[0][:200]}"
        )


class ParquetCopy:
    def __init__(self, table: ParquetInput, stream: IO[bytes], nullable: frozenset[str] = frozenset()) -> None:
        self._file, self._stream, self._nullable = table.file, stream, nullable
        self._writer: Any = None

    def write(self, batch: ParquetBatch, edits: Edits) -> None:
        edited = edit_arrow(batch.table, edits, self._nullable)
        self._writer = self._writer or self._open(edited.schema)
        self._writer.write_batch(edited)

    def finish(self) -> None:
        self._writer.close()

    def _open(self, schema: pa.Schema) -> Any:
        metadata = self._file.metadata
        leaves = [metadata.schema.column(leaf) for leaf in range(metadata.num_columns)]
        codec = metadata.row_group(0).column(0).compression if metadata.num_row_groups else "SNAPPY"
        writer = pq.ParquetWriter(
            self._stream,
            schema,
            compression=_CODECS.get(codec, codec),
            use_deprecated_int96_timestamps=any(leaf.physical_type == "INT96" for leaf in leaves),
            store_decimal_as_integer=any(
                leaf.logical_type.type == "DECIMAL" and leaf.physical_type.startswith("INT") for leaf in leaves
            ),
            use_compliant_nested_type=not any(leaf.path.endswith(".list.item") for leaf in leaves),
        )
        writer.add_key_value_metadata(
            {key: value for key, value in (metadata.metadata or {}).items() if key != b"ARROW:schema"}
        )
        return writer
